"""The Zarr store: its schema, commit records, index and leases. docs/format.md is the specification."""
