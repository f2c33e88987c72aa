"""Count a piece's rows, or read only some of them. Of text, the other rows are not parsed."""

from collections.abc import Callable, Sequence

import numpy as np

from streamclf.reading.batches import taken
from streamclf.reading.copying import RowText
from streamclf.reading.parsing import parse, text_buffer
from streamclf.reading.source import Batch, Piece
from streamclf.reading.spans import SpanPiece, place_of_row
from streamclf.reading.streams import StreamPiece


def count_rows(piece: Piece) -> int:
    return len(RowText.of(piece).ends) if _is_whole_rows(piece) else piece.read([]).table.num_rows


def read_rows(piece: Piece, columns: Sequence[str], choose: Callable[[int], np.ndarray]) -> Batch:
    """`choose` takes the number of rows in the piece, and gives those that are wanted, ascending."""
    if not _is_whole_rows(piece):
        batch = piece.read(columns)
        return taken(batch, choose(batch.table.num_rows))
    text = RowText.of(piece)
    spans, rows = text.spans, choose(len(text.ends))
    copied = text.copy(rows)
    buffer, view = text_buffer(len(copied))
    np.asarray(view)[:] = copied
    return parse(
        buffer, spans.file, columns, lambda row: place_of_row([spans], int(rows[row])), screened=True
    )


def _is_whole_rows(piece: Piece) -> bool:
    """Whether it is text in which every quote is known to close."""
    return isinstance(piece, StreamPiece) or (isinstance(piece, SpanPiece) and piece.scanned)
