"""Read a model file, trusting nothing in it."""

import json
import math
import mmap
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from isal.isal_zlib import crc32

from streamclf.atomic.urls import is_url, local_path, remote, remote_errors
from streamclf.errors import StreamclfError
from streamclf.modelfile.arrays import damaged
from streamclf.modelfile.layout import (
    ALIGNMENT,
    BLOCK_HEAD,
    CODECS,
    DTYPES,
    MAGIC,
    MAX_JSON_BYTES,
    NUMBER,
    RAW,
    VERSION,
    ZEROS,
    batches,
    check_limits,
    codec_pool,
)
from streamclf.modelfile.migration import migrate

_Declared = tuple[str, list[int], bool]  # An array's type and shape, and whether it is stored to be mapped.


Mapper = Callable[[BinaryIO], memoryview]


def map_file(file: BinaryIO) -> memoryview:
    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def read(
    path: str | os.PathLike[str], threads: int | None = 1, mapper: Mapper = map_file
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Load the header and the arrays, in today's format. Arrays are aligned and contiguous.

    They are writable, except those that were saved to be mapped. Those lie in the bytes of the whole file,
    which `mapper` gives.
    """
    name = os.fspath(path)
    with _opened(name) as file, codec_pool(threads) as pool:
        reader = _Reader(file, name, mapper)
        version, header, listing = reader.contents()
        arrays = {key: reader.array(*declared, pool) for key, declared in listing.items()}
        reader.verify()
        if file.read(1):
            raise reader.damaged("it goes on past its end")
    if version < VERSION:
        try:
            migrate(header, arrays)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise reader.damaged("its description is incomplete") from error
    return header, arrays


@contextmanager
def _opened(name: str) -> Iterator[Any]:
    if is_url(name):
        filesystem, target = remote(name)
        with remote_errors(name, "read"), filesystem.open(target, "rb") as file:
            yield file
        return
    try:
        with open(local_path(name), "rb") as file:
            yield file
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise StreamclfError(f"{name}: cannot read the model: {cause}.") from error


class _Reader:
    """Reads a model file from front to back, keeping the checksum of what has gone by."""

    def __init__(self, file: Any, name: str, mapper: Mapper) -> None:
        self._file = file
        self._name = name
        self._mapper = mapper
        self._checksum = self._offset = 0

    def damaged(self, why: str) -> StreamclfError:
        return StreamclfError(f"{self._name}: {damaged(why)}")

    def verify(self) -> None:
        expected = self._checksum
        if self._number() != expected:
            raise self.damaged("its checksum does not match")
        self._checksum = expected  # A CRC that takes in its own value forgets all that came before.

    def contents(self) -> tuple[int, dict[str, Any], dict[str, _Declared]]:
        """The format version, the header, and what is declared of each array."""
        if self._file.read(len(MAGIC)) != MAGIC:
            raise StreamclfError(f"{self._name}: not a streamclf model file. `streamclf train` makes one.")
        self._count(MAGIC, len(MAGIC))
        if (version := self._number()) > VERSION:
            raise StreamclfError(
                f"{self._name}: the model has format version {version}, newer than the {VERSION} "
                "that this streamclf reads. Upgrade streamclf."
            )
        length = self._number()
        if version < 1 or length > MAX_JSON_BYTES:
            raise self.damaged("its first bytes make no sense")
        text = self._bytes(length)
        self.verify()  # Before trusting the sizes that the text declares.
        try:
            contents = json.loads(text)
            header = {**contents["header"]}
            listing = {name: _declared(**entry) for name, entry in contents["arrays"].items()}
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise self.damaged("its list of contents makes no sense") from error
        sizes = (np.dtype(dtype).itemsize * math.prod(shape) for dtype, shape, _ in listing.values())
        check_limits(self._name, length, sum(sizes))
        return version, header, listing

    def array(self, dtype: str, shape: list[int], mapped: bool, pool: Executor) -> np.ndarray:
        stored = np.dtype(dtype).newbyteorder("<")
        data = self._mapped(stored.itemsize * math.prod(shape)) if mapped else None
        try:
            array = np.zeros(shape, stored) if data is None else np.frombuffer(data, stored).reshape(shape)
        except MemoryError as error:
            raise StreamclfError(f"{self._name}: there is not enough memory to load the model.") from error
        except ValueError as error:
            raise self.damaged("an array has an impossible shape") from error
        for blocks in () if mapped else batches(array):
            run = pool.map if len(blocks) > 1 else map
            if not all(run(_unpack, blocks, map(self._stored, blocks))):
                raise self.damaged("an array cannot be unpacked")
        if dtype == "bool" and array.view(np.uint8).max(initial=0) > 1:
            raise self.damaged("a truth value is neither 0 nor 1")
        return array.astype(dtype, copy=False).view(dtype)

    def _mapped(self, length: int) -> bytes | memoryview:
        self._bytes(-self._offset % ALIGNMENT)
        if self._map is None:
            return self._bytes(length)
        data = self._map[self._offset : self._offset + length]
        self._count(data, length)
        self._file.seek(self._offset)
        return data

    @cached_property
    def _map(self) -> memoryview | None:
        """The whole file, read-only. A URL or a pipe cannot be mapped, and is read."""
        return self._mapper(self._file) if not is_url(self._name) and self._file.seekable() else None

    def _stored(self, block: np.ndarray) -> pa.NativeFile | None:
        """Read a block. A packed one is returned as a stream; any other is then complete."""
        encoding, length = BLOCK_HEAD.unpack(self._bytes(BLOCK_HEAD.size))
        if encoding in CODECS and length < len(block):
            # Unlike Codec.decompress, a stream tells how much it gave, and needs no second copy.
            return pa.CompressedInputStream(pa.BufferReader(self._bytes(length)), CODECS[encoding])
        if encoding == RAW and length == len(block):
            self._count(block[: self._file.readinto(block)], length)
        elif (encoding, length) != (ZEROS, 0):
            raise self.damaged("an array cannot be unpacked")
        return None

    def _number(self) -> int:
        return NUMBER.unpack(self._bytes(NUMBER.size))[0]

    def _bytes(self, length: int) -> bytes:
        data = self._file.read(length)
        self._count(data, length)
        return data

    def _count(self, data: Any, length: int) -> None:
        if len(data) < length:
            raise self.damaged("it is truncated")
        self._checksum = crc32(data, self._checksum)
        self._offset += length


def _unpack(block: np.ndarray, stream: pa.NativeFile | None) -> bool:
    """Whether the stream, if there is one, fills the block exactly."""
    try:
        return stream is None or (stream.readinto(block) == len(block) and not stream.read(1))
    except (OSError, pa.ArrowException):
        return False


def _declared(dtype: str, shape: list[int], mapped: bool = False) -> _Declared:
    if dtype not in DTYPES or not isinstance(shape, list) or len(shape) > 32:
        raise ValueError(dtype, shape)
    if any(type(length) is not int or length < 0 for length in shape):
        raise ValueError(shape)
    return dtype, shape, mapped is True
