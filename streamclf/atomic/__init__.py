"""Outputs that are written whole or not at all."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import BinaryIO

from streamclf.atomic.local import check_local, local_output
from streamclf.atomic.urls import check_url, innermost, is_url, local_path, uploading


def atomic_output(path: str | os.PathLike[str]) -> AbstractContextManager[BinaryIO]:
    """Open a binary file whose content replaces `path` if the block ends without an error.

    Standard output (`-`), devices and pipes cannot be replaced, so they are written as the bytes come.
    A closed pipe raises `BrokenPipeError`; every other failure to write is a `StreamclfError`.
    """
    name = os.fspath(path)
    return uploading(name) if is_url(name) else local_output(local_path(name))


def check_output(path: str | os.PathLike[str], inputs: Sequence[str] = ()) -> None:
    """Refuse now an output that would fail after the work is done, or that would destroy an input."""
    name, stored = innermost(os.fspath(path)), list(map(innermost, inputs))
    if is_url(name):
        check_url(name, stored)
    else:
        check_local(local_path(name), [local_path(source) for source in stored if not is_url(source)])
