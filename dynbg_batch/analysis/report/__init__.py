"""The report: one HTML file that holds its data, pictures and script."""
