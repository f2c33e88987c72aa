"""The scikit-learn classes, and `read`."""
