"""Vowpal Wabbit's own command line. With `--data`, its native parser reads the file on a second thread."""

import sys

from vowpalwabbit import Workspace

if __name__ == "__main__":
    Workspace(arg_list=sys.argv[1:]).finish()
