"""Write a model file."""

import json
import os
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np
import pyarrow as pa
from isal.isal_zlib import crc32

from streamclf.atomic import atomic_output
from streamclf.modelfile.layout import (
    ALIGNMENT,
    BLOCK_HEAD,
    DTYPES,
    LZ4,
    MAGIC,
    NUMBER,
    RAW,
    VERSION,
    ZEROS,
    ZSTD,
    batches,
    check_limits,
    codec_pool,
)


def write(
    path: str | os.PathLike[str],
    header: dict[str, Any],
    arrays: Mapping[str, np.ndarray],
    threads: int | None = 1,
    mappable: Collection[str] = (),
) -> None:
    """Save `header` and `arrays` atomically. The order of the header's keys is kept.

    The `mappable` arrays are stored as they are, for `read` to map, unless they are mostly zeros.
    """
    ordered = {name: np.asarray(arrays[name]) for name in sorted(arrays)}
    for name, array in ordered.items():
        if array.dtype.name not in DTYPES:
            raise TypeError(f"The array {name!r} holds {array.dtype}; a model file takes only numbers.")
    mapped = {name for name in mappable if not _is_sparse(ordered[name])}
    listing = {
        name: {"dtype": array.dtype.name, "shape": array.shape} | ({"mapped": True} if name in mapped else {})
        for name, array in ordered.items()
    }
    text = json.dumps({"header": header, "arrays": listing}, separators=(",", ":"), default=_plain).encode()
    check_limits(path, len(text), sum(array.nbytes for array in ordered.values()))
    opening = MAGIC + NUMBER.pack(VERSION) + NUMBER.pack(len(text)) + text
    checksum = crc32(opening)
    with atomic_output(path) as file, codec_pool(threads) as pool:
        file.write(opening + NUMBER.pack(checksum))
        for piece in _pieces(ordered, mapped, len(opening) + NUMBER.size, pool):
            file.write(piece)
            checksum = crc32(piece, checksum)
        file.write(NUMBER.pack(checksum))


def _plain(value: object) -> Any:
    if isinstance(value, np.bool_ | np.integer | np.floating):
        return value.item()
    raise TypeError(f"A model's header cannot hold {type(value).__name__}.")


def _is_sparse(array: np.ndarray) -> bool:
    return int(np.count_nonzero(array)) <= array.size // 4


def _pieces(arrays: Mapping[str, np.ndarray], mapped: set[str], offset: int, pool: Executor) -> Iterator[Any]:
    for name, array in arrays.items():
        stored = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        whole = bytes(-offset % ALIGNMENT), stored.reshape(-1).view(np.uint8)
        for piece in whole if name in mapped else _blocks(stored, pool):
            offset += len(piece)
            yield piece


def _blocks(array: np.ndarray, pool: Executor) -> Iterator[Any]:
    for blocks in batches(array):
        for encoding, stored in (pool.map if len(blocks) > 1 else map)(_pack, blocks):
            yield BLOCK_HEAD.pack(encoding, len(stored))
            yield stored


def _pack(block: np.ndarray) -> tuple[int, Any]:
    filled = np.count_nonzero(block)
    if not filled:
        return ZEROS, b""
    # On a sparse table zstd is as quick as LZ4 and up to three times smaller; on a full one it is slow.
    if filled < len(block) // 16:
        encoding, codec = ZSTD, pa.Codec("zstd", compression_level=-1)
    else:
        encoding, codec = LZ4, pa.Codec("lz4")
    stored = codec.compress(block)
    return (encoding, stored) if len(stored) < 0.9 * len(block) else (RAW, block)
