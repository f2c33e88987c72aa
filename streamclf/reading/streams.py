"""Text that can only be read from its start, being compressed or recoded: one part, cut as it comes."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from streamclf.errors import StreamclfError
from streamclf.reading.files import InputFile
from streamclf.reading.layout import TextFile, row_too_long
from streamclf.reading.options import MAX_ROW_BYTES
from streamclf.reading.scanner import row_ends
from streamclf.reading.source import Part
from streamclf.reading.spans import Spans, TextPiece, check_quotes_close, place_of_offset
from streamclf.reading.spill import Spill
from streamclf.reading.syntax import Syntax

_COPY_BYTES = 1 << 21


@dataclass(frozen=True)
class StreamPart(Part):
    file: TextFile
    piece_bytes: int
    share: float

    def pieces(self) -> Iterator[TextPiece]:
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
                    yield self._piece(offset, stop, rest, block, done - reported)
                    offset, reported, rest = stop, done, block[cut:]
                else:
                    rest += block
                if len(rest) > MAX_ROW_BYTES:
                    raise row_too_long(place_of_offset(file, offset))
        if rest.strip(b"\r\n"):
            check_quotes_close(file, offset, rest)
            yield self._piece(offset, offset + len(rest), rest, b"", self.share - reported)

    def detached(self, temp_dir: str | None) -> Iterator[TextPiece]:
        """The text is inflated once, into a temporary file that lasts as long as the pieces do."""
        file = self.file
        with file.text.open() as stream:
            copy = InputFile.copy_of(stream, file.name, temp_dir)
        for piece in replace(self, file=_plain(file, copy)).pieces():
            yield TextPiece((Spans(file, piece.spans[0].edges, inflated=copy),), piece.share)

    def _piece(self, start: int, stop: int, rest: bytes, block: bytes, share: float) -> TextPiece:
        """`rest` and `block` stay apart, which spares the inflating thread joining them."""
        return TextPiece((replace(Spans.one(self.file, start, stop), held=(rest, block)),), share)


def plain_copies(files: Sequence[TextFile], spill: Spill) -> list[TextFile] | None:
    """The files inflated into the spill. None if one is damaged, or they would take half of the free room."""
    copies, written, done, total = [], 0, 0, sum(file.size for file in files)
    try:
        for number, file in enumerate(files):
            with (
                spill.writing(str(number)) as copy,
                file.text.open() as stream,
                ThreadPoolExecutor(1) as pool,
            ):
                writing = pool.submit(int)  # One block is written while the next is inflated.
                while block := stream.read(_COPY_BYTES):
                    written += len(block)
                    expected = max(written * total // max(done + stream.consumed, 1), written)
                    if 2 * expected > shutil.disk_usage(spill.folder).free + written:
                        return None
                    writing.result()
                    writing = pool.submit(copy.write, block)
                writing.result()
            copies.append(_plain(file, InputFile.at(copy.name, file.name)))
            done += file.size
    except StreamclfError:  # A fault of the input is reported when it is read for itself.
        return None
    return copies


def _plain(file: TextFile, copy: InputFile) -> TextFile:
    """`file`, given a copy of its text."""
    copy = replace(copy, partition=file.text.file.partition)
    return replace(file, text=replace(file.text, file=copy, format="text", encoding="utf-8"))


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
