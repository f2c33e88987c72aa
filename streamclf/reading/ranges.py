"""Reading many short ranges of a file into one buffer."""

import io
import os
from typing import Any

import numpy as np
from numba.core import types

from streamclf.jit import inlined, kernel

_pread: Any = types.ExternalFunction(
    "pread", types.int64(types.int32, types.uint64, types.int64, types.int64)
)
_memmove: Any = types.ExternalFunction("memmove", types.int64(types.int64, types.int64, types.int64))

IN_MEMORY = -1  # In the place of a file descriptor: the ranges are of addresses.


def descriptor_of(stream: Any) -> int | None:
    """The descriptor, if kernels can read this stream."""
    return stream.fileno() if hasattr(os, "pread") and isinstance(stream, io.BufferedReader) else None


@inlined
def fetch(descriptor: int, offset: int, buffer: np.ndarray) -> bool:
    """Fill `buffer` from a file or from memory, and return whether that worked."""
    address = np.int64(buffer.ctypes.data)
    if descriptor == IN_MEMORY:
        _memmove(address, offset, len(buffer))
        return True
    return _pread(descriptor, address, len(buffer), offset) == len(buffer)


def read_ranges(stream: Any, edges: np.ndarray, view: memoryview) -> int:
    """Fill `view` with the (start, stop) ranges in `edges`, end to end. Return how many bytes there were."""
    done = at = 0
    if (descriptor := descriptor_of(stream)) is not None:
        done, at = _read_ranges(descriptor, edges, np.frombuffer(view, np.uint8))
    for start, stop in edges[done:].tolist():  # A read that failed is made again here, for its error.
        stream.seek(start)
        at += stream.readinto(view[at : at + stop - start])
    return at


@kernel
def _read_ranges(descriptor: int, edges: np.ndarray, buffer: np.ndarray) -> tuple[int, int]:
    """From Python, each read would hand over the GIL, which takes longer than reading a row does."""
    at = 0
    for done in range(len(edges)):
        size = edges[done, 1] - edges[done, 0]
        if at + size > len(buffer) or not fetch(descriptor, edges[done, 0], buffer[at : at + size]):
            return done, at
        at += size
    return len(edges), at
