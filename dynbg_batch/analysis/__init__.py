"""Reading results: the archive, events, evaluation and pictures."""
