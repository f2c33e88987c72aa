"""Benchmarks of streamclf and its peers, as whole processes. docs/benchmarks.md gives the method."""
