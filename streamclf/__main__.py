"""`python -m streamclf` is the `streamclf` command."""

from streamclf.cli import main

if __name__ == "__main__":
    main()
