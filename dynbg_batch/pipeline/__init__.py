"""From a job to a filled store: the plan, the steps, and their execution on Dask. See docs/architecture.md."""
