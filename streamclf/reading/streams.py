"""Text that can only be read from its start, being compressed or recoded: one part, cut as it comes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from streamclf.reading.layout import TextFile, row_too_long
from streamclf.reading.options import MAX_ROW_BYTES
from streamclf.reading.parsing import parse, text_buffer
from streamclf.reading.rowends import row_ends
from streamclf.reading.source import Batch
from streamclf.reading.spans import SpanPiece, Spans, check_quotes_close, place_of_offset, place_of_row


@dataclass(frozen=True)
class StreamPiece:
    file: TextFile
    offset: int
    data: bytes = field(repr=False)
    share: float

    def read(self, columns: Sequence[str]) -> Batch:
        buffer, view = text_buffer(len(self.data))
        view[:] = self.data
        spans = Spans.one(self.file, self.offset, self.offset + len(self.data))
        return parse(buffer, self.file, columns, partial(place_of_row, [spans]))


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
                cut = _last_row_end(rest, block, file.layout.separator)
                if cut:
                    data, rest = b"".join((rest, memoryview(block)[:cut])), block[cut:]
                    done = self.share * (1 if len(block) < asked else min(stream.consumed / file.size, 1))
                    del block  # Not held while the piece is in use.
                    yield StreamPiece(file, offset, data, done - reported)
                    offset, reported = offset + len(data), done
                else:
                    rest += block
                if len(rest) > MAX_ROW_BYTES:
                    raise row_too_long(place_of_offset(file, offset))
        if rest.strip(b"\r\n"):
            check_quotes_close(file, offset, rest)
            yield StreamPiece(file, offset, rest, self.share - reported)

    def detached(self, piece_bytes: int) -> Iterator[SpanPiece]:
        """Pieces that hold no text, found by inflating it once. Each inflates again from the file's start."""
        start, share, stop = self.file.start, 0.0, self.file.start
        for piece in self.pieces():
            stop, share = piece.offset + len(piece.data), share + piece.share
            if stop - start >= piece_bytes:
                yield SpanPiece((Spans.one(self.file, start, stop),), share)
                start, share = stop, 0.0
        if stop > start:
            yield SpanPiece((Spans.one(self.file, start, stop),), share)


def _last_row_end(rest: bytes, block: bytes, separator: str) -> int:
    """The offset in `block` just past its last whole row, or 0. `rest` comes before it and starts a row."""
    if b'"' not in block and b'"' not in rest:
        line_feed = block.rfind(b"\n")
        return max(line_feed, block.rfind(b"\r", line_feed + 1)) + 1
    ends, _, _ = row_ends(rest + block, separator)
    return max(int(ends[-1]) - len(rest), 0) if len(ends) else 0
