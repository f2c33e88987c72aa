"""The rows of a piece of text as the bytes that they were written in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.jit import kernel
from streamclf.reading.layout import TextFile
from streamclf.reading.names import folded
from streamclf.reading.source import Piece
from streamclf.reading.spans import SpanPiece, Spans, place_of_row
from streamclf.reading.streams import StreamPiece
from streamclf.reading.syntax import Syntax

_LF, _CR = b"\n\r"
_FIRST_BYTES = 1 << 16


@dataclass(frozen=True)
class RowText:
    spans: Spans  # Where it is from.
    text: np.ndarray  # uint8; UTF-8
    ends: np.ndarray  # The offset just past the first line-end byte of each row.

    @staticmethod
    def of(piece: Piece, line_end: bytes = b"\n") -> "RowText":
        assert isinstance(piece, SpanPiece | StreamPiece)
        (whole,) = piece.spans if isinstance(piece, SpanPiece) else (piece,)
        spans, size = whole if isinstance(whole, Spans) else whole.spans, whole.size
        text = np.empty(size + 2, np.uint8)
        whole.read_into(text.data[:size])
        # A piece may be cut between CR and LF, and the last row of a file may have no line end.
        cut = size > 0 and text[size - 1] == _CR and line_end != b"\r"
        text.data[size:] = (b"\n" if cut else line_end).ljust(2)
        return RowText(spans, text, spans.file.layout.screen.clear(text, partial(place_of_row, [spans])))

    def copy(self, rows: np.ndarray) -> np.ndarray:
        """The bytes of those `rows`, without the blank lines between them."""
        copied = np.empty(len(self.text), np.uint8)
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
