"""Out-of-core classification of click logs and other large tables."""

__version__ = "0.1.0"
