"""From the bytes of a file to its text as UTF-8: decompression and decoding, as streams."""

import codecs
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from isal import igzip, isal_zlib

from streamclf.errors import StreamclfError
from streamclf.reading.files import InputFile
from streamclf.reading.paths import is_side_file, without_side_json

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "xz": rb"\xfd7zXZ\x00",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "parquet": rb"PAR1[\x00-\x08\x0e-\x1f]",
}
_DAMAGE: tuple[Any, ...] = (
    EOFError,
    OSError,
    isal_zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
    pa.ArrowInvalid,
)
_ZSTD_OPTIONS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}  # As `zstd --long=31` needs.
_XZ_READ_BYTES = 1 << 16


def file_format(file: InputFile) -> str:
    """A key of `_SIGNATURES`, or "text". The content decides, as standard input has no name."""
    with file.open() as stream:
        head = stream.read(16)
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, head)), "text")


@dataclass(frozen=True)
class Text:
    """The text in a file. Offsets everywhere count its bytes after inflating and recoding to UTF-8."""

    file: InputFile
    format: str
    encoding: str

    @property
    def plain(self) -> bool:
        """Whether offsets in the text are offsets in the file."""
        return self.format == "text" and self._utf8

    @property
    def _utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    @contextmanager
    def open(self) -> Iterator["TextStream"]:
        with self.file.open(sequential=True) as raw, ExitStack() as stack:
            try:
                stream = self._inflate(raw, stack)
                if not self._utf8:
                    stream = stack.enter_context(io.TextIOWrapper(stream, self.encoding, newline=""))
                yield TextStream(stream, raw)
            except UnicodeError:
                raise wrong_encoding(self.file.name, self.encoding) from None
            except _DAMAGE as error:
                if self.format == "text":
                    raise
                raise StreamclfError(
                    f"{self.file.name}: the {self.format} data is truncated or corrupt ({error})."
                ) from None

    def _inflate(self, raw: Any, stack: ExitStack) -> Any:
        match self.format:
            case "gzip":
                return stack.enter_context(igzip.IGzipFile(fileobj=raw, mode="rb"))
            case "bzip2":  # The standard library takes a damaged later stream for trailing data, and stops.
                return stack.enter_context(pa.CompressedInputStream(raw, "bz2"))
            case "xz":
                return stack.enter_context(io.BufferedReader(_XzStreams(raw)))
            case "zstd":
                return stack.enter_context(zstd.ZstdFile(raw, options=_ZSTD_OPTIONS))
            case "zip":
                return stack.enter_context(self._only_member(stack.enter_context(zipfile.ZipFile(raw))))
        return raw

    def _only_member(self, archive: zipfile.ZipFile) -> Any:
        name = self.file.name
        members = [path for path in archive.namelist() if not path.endswith("/") and not is_side_file(path)]
        members = without_side_json(members)
        if "[Content_Types].xml" in members:
            raise StreamclfError(
                f"{name}: an Office document, not a table in CSV or Parquet. Save it as CSV."
            )
        if len(members) != 1:
            raise StreamclfError(f"{name}: a zip must hold one table, not {len(members)} files. Unpack it.")
        try:
            return archive.open(members[0])
        except RuntimeError as error:  # A password, or a compression method that Python lacks.
            raise StreamclfError(f"{name}: {error}. Unpack it first.") from None


class _XzStreams(io.RawIOBase):
    """All the streams of an xz file. `lzma.LZMAFile` stops silently at padding or at a damaged one."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw
        self._stream = lzma.LZMADecompressor(lzma.FORMAT_XZ)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        text = b""
        while not text:
            packed = b""
            if self._stream.eof:
                packed = self._stream.unused_data
                while not (packed := packed.lstrip(b"\0")):
                    if not (packed := self._raw.read(_XZ_READ_BYTES)):
                        return 0
                self._stream = lzma.LZMADecompressor(lzma.FORMAT_XZ)
            elif self._stream.needs_input and not (packed := self._raw.read(_XZ_READ_BYTES)):
                raise EOFError("the last stream has no end")
            text = self._stream.decompress(packed, len(buffer))
        buffer[: len(text)] = text
        return len(text)


class TextStream:
    def __init__(self, stream: Any, raw: Any) -> None:
        self._stream = stream
        self._raw = raw

    def read(self, size: int) -> bytes:
        """The next `size` bytes, or characters if the text is recoded. Empty only at the end."""
        data = self._stream.read(size)
        return data.encode() if isinstance(data, str) else data

    @property
    def consumed(self) -> int:
        """Bytes of the file itself that have been read."""
        return self._raw.tell()

    def between(self, start: int, stop: int) -> Iterator[bytes]:
        """The text from `start` to `stop`, in blocks. Only for a stream that has not been read from."""
        offset = 0
        while offset < stop and (block := self.read(1 << 20)):
            if offset + len(block) > start:
                yield block[max(start - offset, 0) : stop - offset]
            offset += len(block)


def wrong_encoding(place: str, encoding: str) -> StreamclfError:
    return StreamclfError(
        f"{place}: not valid {encoding} text. Name its encoding with --encoding, such as cp1252 or utf-16."
    )
