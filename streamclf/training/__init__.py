"""The drivers that take a source through the learners, on Dask."""
