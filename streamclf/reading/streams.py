"""Text that can only be read from its start, being compressed or recoded: one part, cut as it comes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from streamclf.reading.layout import TextFile, row_too_long
from streamclf.reading.options import MAX_ROW_BYTES
from streamclf.reading.parsing import parse, text_buffer
from streamclf.reading.rowends import row_ends
from streamclf.reading.source import Batch
from streamclf.reading.spans import SpanPiece, Spans, check_quotes_close, place_of_offset, place_of_row
from streamclf.reading.syntax import Syntax


@dataclass(frozen=True)
class StreamPiece:
    """Its text is `rest` and the start of `block`. The inflating thread is spared joining them."""

    spans: Spans
    rest: bytes = field(repr=False)
    block: bytes = field(repr=False)
    share: float

    @property
    def size(self) -> int:
        return self.spans.size

    def read_into(self, view: memoryview) -> None:
        view[: len(self.rest)] = self.rest
        # NumPy copies without the GIL.
        np.asarray(view)[len(self.rest) :] = np.frombuffer(self.block, np.uint8, self.size - len(self.rest))

    def read(self, columns: Sequence[str]) -> Batch:
        buffer, view = text_buffer(self.size)
        self.read_into(view)
        return parse(buffer, self.spans.file, columns, partial(place_of_row, [self.spans]))


@dataclass(frozen=True)
class StreamPart:
    file: TextFile
    piece_bytes: int
    share: float

    def pieces(self) -> Iterator[StreamPiece]:
        file = self.file
        offset = file.start
        reported = 0.0
        with file.text.open() as stream:
            rest = b""
            while len(rest) < offset and (block := stream.read(offset)):
                rest += block
            rest = rest[offset:]
            # A long row doubles the read, so that it is not scanned over and over.
            while block := stream.read(asked := max(self.piece_bytes, len(rest))):
                cut = _last_row_end(rest, block, file.layout.syntax)
                if cut:
                    stop = offset + len(rest) + cut
                    done = self.share * (1 if len(block) < asked else min(stream.consumed / file.size, 1))
                    yield StreamPiece(Spans.one(file, offset, stop), rest, block, done - reported)
                    offset, reported, rest = stop, done, block[cut:]
                else:
                    rest += block
                if len(rest) > MAX_ROW_BYTES:
                    raise row_too_long(place_of_offset(file, offset))
        if rest.strip(b"\r\n"):
            check_quotes_close(file, offset, rest)
            yield StreamPiece(Spans.one(file, offset, offset + len(rest)), rest, b"", self.share - reported)

    def detached(self, piece_bytes: int) -> Iterator[SpanPiece]:
        """Pieces that hold no text, found by inflating it once. Each inflates again from the file's start."""
        start, share, stop = self.file.start, 0.0, self.file.start
        for piece in self.pieces():
            stop, share = stop + piece.size, share + piece.share
            if stop - start >= piece_bytes:
                yield SpanPiece((Spans.one(self.file, start, stop),), share)
                start, share = stop, 0.0
        if stop > start:
            yield SpanPiece((Spans.one(self.file, start, stop),), share)


def _last_row_end(rest: bytes, block: bytes, syntax: Syntax) -> int:
    """The offset in `block` just past its last whole row, or 0. `rest` comes before it and starts a row."""
    if not syntax.quote or not any(syntax.quote.encode() in text for text in (block, rest)):
        line_feed = block.rfind(b"\n")
        return max(line_feed, block.rfind(b"\r", line_feed + 1)) + 1
    seam = block.find(b"\n") + 1 or len(block)  # Only the first line is copied, to join it to `rest`.
    first_ends, _, quoted, _ = row_ends(rest + block[:seam], syntax)
    ends = row_ends(memoryview(block)[seam:], syntax, quoted).ends
    if len(ends):
        return seam + int(ends[-1])
    return max(int(first_ends[-1]) - len(rest), 0) if len(first_ends) else 0
