"""What saving and loading agree on."""

import os
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from streamclf.errors import StreamclfError

VERSION = 2
MAX_UNPACKED_BYTES = 8_000_000_000
MAX_JSON_BYTES = 256_000_000

MAGIC = b"\x89streamclf\r\n"
NUMBER = struct.Struct("<I")
BLOCK_HEAD = struct.Struct("<BI")  # Encoding, stored bytes.
BLOCK_BYTES = 1 << 20
ALIGNMENT = 64  # Of a mapped array in the file.
ZEROS, RAW, LZ4, ZSTD = range(4)
CODECS = {LZ4: "lz4", ZSTD: "zstd"}
DTYPES = {"bool", "float16", "float32", "float64"} | {
    f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)
}
_BLOCKS_AT_ONCE = 16
_MOST_THREADS = 8  # With more, the checksum and the disk set the pace.


def check_limits(path: str | os.PathLike[str], json_bytes: int, array_bytes: int) -> None:
    if json_bytes > MAX_JSON_BYTES:
        raise StreamclfError(f"{path}: the model's header is over the limit of {MAX_JSON_BYTES / 1e6:g} MB.")
    if array_bytes > MAX_UNPACKED_BYTES:
        raise StreamclfError(
            f"{path}: unpacked, the model is over the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB."
        )


def batches(array: np.ndarray) -> Iterator[list[np.ndarray]]:
    """The blocks of a contiguous array, as many at a time as are packed or unpacked together."""
    data = array.reshape(-1).view(np.uint8)
    blocks = [data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES)]
    return (blocks[first : first + _BLOCKS_AT_ONCE] for first in range(0, len(blocks), _BLOCKS_AT_ONCE))


def codec_pool(threads: int | None) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(threads or os.cpu_count() or 1, _MOST_THREADS))
