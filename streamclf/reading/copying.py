"""The rows of a piece of text as the bytes that they were written in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.jit import kernel
from streamclf.reading.layout import TextFile
from streamclf.reading.names import folded
from streamclf.reading.syntax import Syntax

_LF, _CR = b"\n\r"
_FIRST_BYTES = 1 << 16


@dataclass(frozen=True)
class RowText:
    text: np.ndarray  # uint8; UTF-8
    ends: np.ndarray  # The offset just past the first line-end byte of each row.
    kept: np.ndarray | None = None  # The rows that count, unless all do.

    def take(self, rows: np.ndarray) -> "RowText":
        return replace(self, kept=rows if self.kept is None else self.kept[rows])

    def copy(self, rows: np.ndarray) -> np.ndarray:
        """The bytes of those `rows`, without the blank lines between them."""
        copied, rows = np.empty(len(self.text), np.uint8), rows if self.kept is None else self.kept[rows]
        return copied[: _copy(self.text, self.ends, rows, copied)]


@dataclass(frozen=True)
class Dialect:
    header: bytes  # All that stands above the first row, in the file's encoding.
    line_end: bytes
    encoding: str | None  # None for UTF-8, which is copied as it is.

    @staticmethod
    def shared_by(files: Sequence[TextFile]) -> "Dialect":
        """That of the first file, provided that the rows of the others can stand under its header."""
        first = files[0]
        for file in files:
            if _shape(file) != _shape(first):
                raise StreamclfError(
                    f"{file.name}: its separator, quoting or columns differ from those of {first.name}, so "
                    "the rows cannot be copied into one file. Write .parquet files, or split each on its own."
                )
        with first.text.open() as stream:
            head = b"".join(stream.between(0, first.start + _FIRST_BYTES))
        found = re.search(rb"\r\n|\r|\n", head[max(first.start - 2, 0) :])
        is_utf8 = "\u00e9".encode(first.text.encoding, "replace").endswith("\u00e9".encode())
        encoding, header = None if is_utf8 else first.text.encoding, head[: first.start]
        header = header.decode().encode(encoding) if encoding else header
        return Dialect(header, found[0] if found else b"\n", encoding)

    def encoded(self, copied: np.ndarray) -> bytes:
        """Rows that were copied from a `RowText`, in the file's encoding."""
        body = copied.tobytes()
        if self.encoding is None:
            return body
        return body.decode().encode(self.encoding).removeprefix("".encode(self.encoding))


def _shape(file: TextFile) -> tuple[Syntax, list[str]]:
    if file.layout.parser:  # Each line names its own columns.
        return file.layout.syntax, [file.layout.suffix]
    return file.layout.syntax, [folded(name or "") for name in file.fields]


@kernel
def _copy(text: np.ndarray, ends: np.ndarray, rows: np.ndarray, copied: np.ndarray) -> np.int64:
    size = np.int64(0)
    for row in rows:
        start = np.int64(ends[row - 1]) if row else 0
        while text[start] == _LF or text[start] == _CR:
            start += 1
        stop = np.int64(ends[row])
        if stop < len(text) and text[stop - 1] == _CR and text[stop] == _LF:
            stop += 1
        for offset in range(stop - start):  # Unsigned indices spare numba's test for negative ones.
            copied[np.uint64(size + offset)] = text[np.uint64(start + offset)]
        size += stop - start
    return size
