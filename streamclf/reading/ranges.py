"""Reading many short ranges of a file into one buffer."""

import io
import os
from typing import Any

import numpy as np
from numba.core import types

from streamclf.jit import kernel

_pread: Any = types.ExternalFunction(
    "pread", types.int64(types.int32, types.uint64, types.int64, types.int64)
)


def read_ranges(stream: Any, edges: np.ndarray, view: memoryview) -> int:
    """Fill `view` with the (start, stop) ranges in `edges`, end to end. Return how many bytes there were."""
    done = at = 0
    if hasattr(os, "pread") and isinstance(stream, io.BufferedReader):
        done, at = _read_ranges(stream.fileno(), edges, np.frombuffer(view, np.uint8))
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
        if (
            at + size > len(buffer)
            or _pread(descriptor, buffer[at:].ctypes.data, size, edges[done, 0]) != size
        ):
            return done, at
        at += size
    return len(edges), at
