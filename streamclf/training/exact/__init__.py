"""Fitting exact models on the reduction driver."""
