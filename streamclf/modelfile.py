"""The model file: JSON and numeric arrays under a checksum. docs/model-format.md gives the layout."""

import json
import math
import os
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from streamclf.atomic import atomic_output
from streamclf.atomic.urls import is_url, local_path, remote, remote_errors
from streamclf.errors import StreamclfError

VERSION = 1
MAX_UNPACKED_BYTES = 8_000_000_000
MAX_JSON_BYTES = 256_000_000

_MAGIC = b"\x89streamclf\r\n"
_NUMBER = struct.Struct("<I")
_BLOCK_HEAD = struct.Struct("<BI")  # Encoding, stored bytes.
_BLOCK_BYTES = 1 << 20
_ZEROS, _RAW, _LZ4, _ZSTD = range(4)
_CODECS = {_LZ4: "lz4", _ZSTD: "zstd"}
_DTYPES = {"bool", "float16", "float32", "float64"} | {
    f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)
}


def damaged(why: str) -> StreamclfError:
    """The error for a model file whose contents make no sense."""
    return StreamclfError(f"The model file is damaged: {why.rstrip('.')}. Copy it again, or train it anew.")


def take(
    arrays: Mapping[str, np.ndarray], name: str, dtype: DTypeLike, shape: Sequence[int | None]
) -> np.ndarray:
    """Return an array of a loaded model if it has this type and shape. A length of None fits any."""
    if name not in arrays:
        raise damaged(f"the array {name!r} is missing")
    array = arrays[name]
    if array.dtype != dtype:
        raise damaged(f"the array {name!r} holds {array.dtype}, not {np.dtype(dtype)}")
    if array.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, array.shape, strict=True)):
        wanted = str(tuple(shape)).replace("None", "any")
        raise damaged(f"the array {name!r} has shape {array.shape}, not {wanted}")
    return array


def nest(groups: Mapping[str, Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Name each array `group/name`."""
    return {f"{prefix}/{name}": array for prefix, arrays in groups.items() for name, array in arrays.items()}


def group(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """The arrays that `nest` put under `prefix`, by their own names."""
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}


def write(path: str | os.PathLike[str], header: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Save `header` and `arrays` atomically. The order of the header's keys is kept."""
    ordered = {name: np.asarray(arrays[name]) for name in sorted(arrays)}
    for name, array in ordered.items():
        if array.dtype.name not in _DTYPES:
            raise TypeError(f"The array {name!r} holds {array.dtype}; a model file takes only numbers.")
    listing = {name: {"dtype": array.dtype.name, "shape": array.shape} for name, array in ordered.items()}
    text = json.dumps({"header": header, "arrays": listing}, separators=(",", ":"), default=_plain).encode()
    _check_limits(path, len(text), sum(array.nbytes for array in ordered.values()))
    opening = _MAGIC + _NUMBER.pack(VERSION) + _NUMBER.pack(len(text)) + text
    checksum = zlib.crc32(opening)
    with atomic_output(path) as file:
        file.write(opening + _NUMBER.pack(checksum))
        for piece in _pieces(ordered):
            file.write(piece)
            checksum = zlib.crc32(piece, checksum)
        file.write(_NUMBER.pack(checksum))


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Load the header and the arrays, which are writable, aligned and C-contiguous."""
    name = os.fspath(path)
    with _opened(name) as file:
        reader = _Reader(file, name)
        header, listing = reader.contents()
        arrays = {key: reader.array(dtype, shape) for key, (dtype, shape) in listing.items()}
        reader.verify()
        if file.read(1):
            raise reader.damaged("it goes on past its end")
    return header, arrays


def _plain(value: object) -> Any:
    if isinstance(value, np.bool_ | np.integer | np.floating):
        return value.item()
    raise TypeError(f"A model's header cannot hold {type(value).__name__}.")


def _check_limits(path: str | os.PathLike[str], json_bytes: int, array_bytes: int) -> None:
    if json_bytes > MAX_JSON_BYTES:
        raise StreamclfError(f"{path}: the model's header is over the limit of {MAX_JSON_BYTES / 1e6:g} MB.")
    if array_bytes > MAX_UNPACKED_BYTES:
        raise StreamclfError(
            f"{path}: unpacked, the model is over the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB."
        )


def _blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    data = array.reshape(-1).view(np.uint8)
    return (data[start : start + _BLOCK_BYTES] for start in range(0, len(data), _BLOCK_BYTES))


def _pieces(arrays: Mapping[str, np.ndarray]) -> Iterator[Any]:
    for array in arrays.values():
        for block in _blocks(np.ascontiguousarray(array, array.dtype.newbyteorder("<"))):
            encoding, stored = _pack(block)
            yield _BLOCK_HEAD.pack(encoding, len(stored))
            yield stored


def _pack(block: np.ndarray) -> tuple[int, Any]:
    filled = np.count_nonzero(block)
    if not filled:
        return _ZEROS, b""
    # On a sparse table zstd is as quick as LZ4 and up to three times smaller; on a full one it is slow.
    if filled < len(block) // 16:
        encoding, codec = _ZSTD, pa.Codec("zstd", compression_level=-1)
    else:
        encoding, codec = _LZ4, pa.Codec("lz4")
    stored = codec.compress(block)
    return (encoding, stored) if len(stored) < 0.9 * len(block) else (_RAW, block)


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

    def __init__(self, file: Any, name: str) -> None:
        self._file = file
        self._name = name
        self._checksum = 0

    def damaged(self, why: str) -> StreamclfError:
        return StreamclfError(f"{self._name}: {damaged(why)}")

    def verify(self) -> None:
        expected = self._checksum
        if self._number() != expected:
            raise self.damaged("its checksum does not match")
        self._checksum = expected  # A CRC that takes in its own value forgets all that came before.

    def contents(self) -> tuple[dict[str, Any], dict[str, tuple[str, list[int]]]]:
        """The header, and the type and shape of each array."""
        if self._file.read(len(_MAGIC)) != _MAGIC:
            raise StreamclfError(f"{self._name}: not a streamclf model file. `streamclf train` makes one.")
        self._checksum = zlib.crc32(_MAGIC)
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
        sizes = (np.dtype(dtype).itemsize * math.prod(shape) for dtype, shape in listing.values())
        _check_limits(self._name, length, sum(sizes))
        return header, listing

    def array(self, dtype: str, shape: list[int]) -> np.ndarray:
        try:
            array = np.zeros(shape, np.dtype(dtype).newbyteorder("<"))
        except MemoryError as error:
            raise StreamclfError(f"{self._name}: there is not enough memory to load the model.") from error
        except ValueError as error:
            raise self.damaged("an array has an impossible shape") from error
        for block in _blocks(array):
            self._unpack(block)
            if dtype == "bool" and block.max() > 1:
                raise self.damaged("a truth value is neither 0 nor 1")
        return array.astype(dtype, copy=False).view(dtype)

    def _unpack(self, block: np.ndarray) -> None:
        encoding, length = _BLOCK_HEAD.unpack(self._bytes(_BLOCK_HEAD.size))
        if encoding == _RAW and length == len(block):
            self._count(block[: self._file.readinto(block)], length)
        elif encoding in _CODECS and length < len(block):
            # Unlike Codec.decompress, a stream tells how much it gave, and needs no second copy.
            stream = pa.CompressedInputStream(pa.BufferReader(self._bytes(length)), _CODECS[encoding])
            try:
                whole = stream.readinto(block) == len(block) and not stream.read(1)
            except (OSError, pa.ArrowException):
                whole = False
            if not whole:
                raise self.damaged("an array cannot be unpacked")
        elif (encoding, length) != (_ZEROS, 0):
            raise self.damaged("an array cannot be unpacked")

    def _number(self) -> int:
        return _NUMBER.unpack(self._bytes(_NUMBER.size))[0]

    def _bytes(self, length: int) -> bytes:
        data = self._file.read(length)
        self._count(data, length)
        return data

    def _count(self, data: Any, length: int) -> None:
        if len(data) < length:
            raise self.damaged("it is truncated")
        self._checksum = zlib.crc32(data, self._checksum)


def _declared(dtype: str, shape: list[int]) -> tuple[str, list[int]]:
    if dtype not in _DTYPES or not isinstance(shape, list) or len(shape) > 32:
        raise ValueError(dtype, shape)
    if any(type(length) is not int or length < 0 for length in shape):
        raise ValueError(shape)
    return dtype, shape
