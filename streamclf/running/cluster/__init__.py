"""The drivers on a dask.distributed cluster. Slow to import, so only a job that has a cluster does."""
