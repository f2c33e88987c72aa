"""Exact statistical models. Each is fitted by reductions over all of the rows."""
