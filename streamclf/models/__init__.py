"""Learners. They know arrays, and nothing of files or Dask."""
