"""Forests on binned columns: one is grown per chunk, and they are bagged."""
