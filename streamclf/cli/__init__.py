"""The command line: it parses, calls the library and prints.

Every module here is imported to show `--help`, so each imports the library inside the function that uses it.
"""

from streamclf.cli.group import main

__all__ = ["main"]
