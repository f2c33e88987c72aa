"""Pieces made of byte ranges of text files, and the way back from a row to its line."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.reading.batches import join
from streamclf.reading.copying import RowText
from streamclf.reading.files import InputFile
from streamclf.reading.layout import TextFile
from streamclf.reading.parsing import parse, text_buffer
from streamclf.reading.ranges import IN_MEMORY, descriptor_of, read_ranges
from streamclf.reading.scanner import row_ends
from streamclf.reading.source import Batch, Piece, RowEncoder, Rows
from streamclf.reading.syntax import QUOTE_ADVICE


@dataclass(frozen=True, eq=False)
class Spans:
    """Ranges of one file's text, in order, each of whole rows."""

    file: TextFile
    edges: np.ndarray  # (ranges, 2): start and stop.
    # Two ways to spare inflating again: the text is the start of these two joined, or is in a temporary file.
    held: tuple[bytes, bytes] | None = field(default=None, repr=False)
    inflated: InputFile | None = None

    @classmethod
    def one(cls, file: TextFile, start: int, stop: int) -> "Spans":
        return cls(file, np.array([[start, stop]], np.int64))

    @property
    def size(self) -> int:
        return int((self.edges[:, 1] - self.edges[:, 0]).sum())

    @property
    def on_disk(self) -> InputFile | None:
        """The file, if there is one, that has the text at these very offsets."""
        if self.inflated and os.path.exists(self.inflated.path):
            return self.inflated
        return self.file.text.file if self.file.text.plain else None

    def read_into(self, view: memoryview) -> None:
        at = 0
        if self.held:
            rest, block = self.held
            at, view[: len(rest)] = len(view), rest
            # NumPy copies without the GIL.
            np.asarray(view)[len(rest) :] = np.frombuffer(block, np.uint8, at - len(rest))
        elif file := self.on_disk:
            with file.open() as stream:
                at = read_ranges(stream, self.edges, view)
        else:  # To place an error, or on a worker that cannot see the temporary file.
            for start, stop in self.edges.tolist():
                with self.file.text.open() as text:
                    for block in text.between(start, stop):
                        view[at : at + len(block)] = block
                        at += len(block)
        if at != len(view):
            raise StreamclfError(f"{self.file.name}: changed while it was being read.")


@dataclass(frozen=True, eq=False)
class RawText:
    """Whole rows of files with one layout and one partition, for a kernel to read."""

    spans: tuple[Spans, ...]

    @property
    def file(self) -> TextFile:
        return self.spans[0].file

    @contextmanager
    def located(self) -> Iterator[tuple[int, np.ndarray]]:
        """A descriptor and the (start, stop) ranges to `fetch`. The last row may lack its line end."""
        first, alone = self.spans[0], len(self.spans) == 1
        if alone and first.held:
            rest, block = map(pa.py_buffer, first.held)
            buffers = [rest, block[: first.size - rest.size]]
        else:
            if alone and (file := first.on_disk) and file.local:
                with file.open() as stream:
                    if (descriptor := descriptor_of(stream)) is not None:
                        yield descriptor, first.edges
                        return
            buffers = [_joined(self.spans)[0]]
        yield IN_MEMORY, np.array([(each.address, each.address + each.size) for each in buffers], np.int64)

    def read_into(self, view: memoryview) -> None:
        """Each file's rows are followed by a line end, as its last may have none."""
        at = 0
        for spans in self.spans:
            stop = at + spans.size
            spans.read_into(view[at:stop])
            view[stop] = ord("\n")
            at = stop + 1

    def batch(self, stored: pa.Table, columns: Sequence[str]) -> Batch:
        """These `columns`, from the cells of those that the file stores."""
        batch = Batch(stored, _placing(self.spans), np.empty(0, np.int64), self.file.layout.style)
        return self.file.text.file.partition.completed(batch, columns)


@dataclass(frozen=True, eq=False)
class TextPiece(Piece):
    """Whole rows of text files."""

    spans: tuple[Spans, ...]
    share: float
    scanned: bool = True  # If not, this is a whole file, and nothing has checked that its quotes close.
    screened: bool = False  # Whether the scan flagged nothing, so that parsing need not look again.

    def read(self, columns: Sequence[str], coded: Collection[str] = ()) -> Batch:
        return join([self._read_alike(group, columns) for group in self._alike()])

    def rows(self, encoder: RowEncoder[Rows]) -> Rows:
        texts = list(map(RawText, self._alike()))
        kinds = [(text.file.layout, text.file.text.file.partition.columns) for text in texts]
        rows = encoder.encode_text(texts) if kinds.count(kinds[0]) == len(kinds) else None
        return super().rows(encoder) if rows is None else rows

    def count(self) -> int:
        return len(self.text().ends) if self.scanned else super().count()

    def pick(
        self, columns: Sequence[str], choose: Callable[[int], np.ndarray], coded: Collection[str] = ()
    ) -> Batch:
        """The other rows are not parsed."""
        if not self.scanned:
            return super().pick(columns, choose)
        text, place = self.text(), _placing(self.spans)
        rows = choose(len(text.ends))
        copied = text.copy(rows)
        buffer, view = text_buffer(len(copied))
        np.asarray(view)[:] = copied
        return parse(buffer, self.spans[0].file, columns, lambda row: place(int(rows[row])), screened=True)

    def text(self, line_end: bytes = b"\n") -> RowText:
        (spans,) = self.spans
        size = spans.size
        text = np.empty(size + 2, np.uint8)
        spans.read_into(text.data[:size])
        # A piece may be cut between CR and LF, and the last row of a file may have no line end.
        cut = size > 0 and text[size - 1] == ord("\r") and line_end != b"\r"
        text.data[size:] = (b"\n" if cut else line_end).ljust(2)
        return RowText(text, spans.file.layout.screen.clear(text, _placing(self.spans)))

    def _alike(self) -> list[tuple[Spans, ...]]:
        alike = groupby(self.spans, key=lambda spans: (spans.file.layout, spans.file.text.file.partition))
        return [tuple(group) for _, group in alike]

    def _read_alike(self, group: tuple[Spans, ...], columns: Sequence[str]) -> Batch:
        buffer, view = _joined(group)
        if not self.scanned:
            check_quotes_close(group[0].file, group[0].file.start, bytes(view))
        return parse(buffer, group[0].file, columns, _placing(group), self.screened)


def _joined(group: Sequence[Spans]) -> tuple[pa.Buffer, memoryview]:
    buffer, view = text_buffer(sum(spans.size + 1 for spans in group))
    RawText(tuple(group)).read_into(view)
    return buffer, view


def _placing(group: Sequence[Spans]) -> Callable[[int], str]:
    """Without any text that is held, which a batch would otherwise keep alive."""
    return partial(place_of_row, [replace(spans, held=None) if spans.held else spans for spans in group])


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
