"""Pieces made of byte ranges of text files, and the way back from a row to its line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.reading.batches import join
from streamclf.reading.layout import TextFile
from streamclf.reading.parsing import parse, text_buffer
from streamclf.reading.ranges import read_ranges
from streamclf.reading.rowends import row_ends
from streamclf.reading.source import Batch
from streamclf.reading.syntax import QUOTE_ADVICE


@dataclass(frozen=True, eq=False)
class Spans:
    """Ranges of one file's text, in order, each of whole rows."""

    file: TextFile
    edges: np.ndarray  # (ranges, 2): start and stop.

    @classmethod
    def one(cls, file: TextFile, start: int, stop: int) -> "Spans":
        return cls(file, np.array([[start, stop]], np.int64))

    @property
    def size(self) -> int:
        return int((self.edges[:, 1] - self.edges[:, 0]).sum())

    def read_into(self, view: memoryview) -> None:
        at = 0
        if self.file.text.plain:
            with self.file.text.file.open() as stream:
                at = read_ranges(stream, self.edges, view)
        else:
            for start, stop in self.edges.tolist():
                with self.file.text.open() as text:
                    for block in text.between(start, stop):
                        view[at : at + len(block)] = block
                        at += len(block)
        if at != len(view):
            raise StreamclfError(f"{self.file.name}: changed while it was being read.")


@dataclass(frozen=True, eq=False)
class SpanPiece:
    """A piece that is also a part, as any worker can read it on its own."""

    spans: tuple[Spans, ...]
    share: float
    scanned: bool = True  # If not, this is a whole file, and nothing has checked that its quotes close.
    screened: bool = False  # Whether the scan flagged nothing, so that parsing need not look again.

    def pieces(self) -> Iterator["SpanPiece"]:
        yield self

    def read(self, columns: Sequence[str]) -> Batch:
        alike = groupby(self.spans, key=lambda spans: (spans.file.layout, spans.file.text.file.partition))
        return join([self._read_alike(tuple(group), columns) for _, group in alike])

    def _read_alike(self, group: tuple[Spans, ...], columns: Sequence[str]) -> Batch:
        buffer, view = text_buffer(sum(spans.size + 1 for spans in group))
        at = 0
        for spans in group:
            stop = at + spans.size
            spans.read_into(view[at:stop])
            view[stop] = ord("\n")  # The last row of a file may have no line end.
            at = stop + 1
        if not self.scanned:
            check_quotes_close(group[0].file, group[0].file.start, bytes(view))
        return parse(buffer, group[0].file, columns, partial(place_of_row, group), self.screened)


def check_quotes_close(file: TextFile, offset: int, tail: bytes) -> None:
    """Refuse a file that ends inside quotes, as pyarrow would make one cell of all the rest."""
    syntax = file.layout.syntax
    if syntax.quote and syntax.quote.encode() in tail:
        ends, _, quoted, _ = row_ends(tail + b"\n", syntax)
        if quoted:
            raise quote_left_open(file, offset + (int(ends[-1]) if len(ends) else 0))


def quote_left_open(file: TextFile, offset: int) -> StreamclfError:
    return StreamclfError(
        f"{place_of_offset(file, offset)}: a quote is opened and never closed. {QUOTE_ADVICE}"
    )


def place_of_row(group: Sequence[Spans], row: int) -> str:
    """Where a row of these ranges is. It reads them again, so that a batch need not keep its text."""
    for spans in group:
        text = bytearray(b"\n" * (spans.size + 1))
        spans.read_into(memoryview(text)[:-1])
        ends = spans.file.layout.screen.clear(text, None)
        if row < len(ends):
            within = int(ends[row - 1]) if row else 0
            within += _blank_prefix(bytes(text[within : ends[row]]))
            stops = np.cumsum(spans.edges[:, 1] - spans.edges[:, 0])
            span = np.searchsorted(stops, within, "right")
            return place_of_offset(spans.file, int(spans.edges[span, 1] - (stops[span] - within)))
        row -= len(ends)
    return group[-1].file.name


def place_of_offset(file: TextFile, offset: int) -> str:
    """The line of the first row at or after `offset`, as an editor counts it. Reads all before it."""
    line = 1
    seen = 0
    after_cr = False
    with file.text.open() as stream:
        while block := stream.read(1 << 20):
            before = min(max(offset - seen, 0), len(block))
            counted = block[: before + _blank_prefix(block[before:])]
            line += counted.count(b"\n") - (after_cr and counted.startswith(b"\n"))
            if b"\r" in counted:
                line += counted.count(b"\r") - counted.count(b"\r\n")
            if block[before:].strip():
                break
            after_cr = block.endswith(b"\r")
            seen += len(block)
    return f"{file.name}, line {line}"


def _blank_prefix(text: bytes) -> int:
    """The length of the blank lines that `text` starts with."""
    blanks = text[: len(text) - len(text.lstrip(b" \t\r\n"))]
    return max(blanks.rfind(b"\n"), blanks.rfind(b"\r")) + 1
