"""The reduction driver: summarise each piece in parallel, and combine the summaries in the pieces' order.

Metrics, predictions, profiles, vocabularies and exact models all run on it, and finish the total themselves.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from streamclf.reading import Part, Piece
from streamclf.running.scheduler import Position, Scheduler
from streamclf.writing import TableWriter


class Subtotal(NamedTuple):
    summary: Any
    rows: int
    rendered: Any = None  # The piece's rows of output.


Summarise = Callable[[Piece, Position], Subtotal]


def add_up(
    scheduler: Scheduler,
    summarise: Summarise,
    parts: Sequence[Part],
    progress: Callable[[float, int], None] | None = None,
    writer: TableWriter | None = None,
    combine: Callable[[Any, Any], Any] = operator.add,
) -> Any:
    """The combined summaries, or None if there is no piece. `progress` gets the share done, and the rows."""
    total, rows, done = None, 0, 0.0

    def consume(result: tuple[Subtotal, float]) -> None:
        nonlocal total, rows, done
        subtotal, share = result
        if writer is not None:
            writer.write(subtotal.rendered)
        total = subtotal.summary if total is None else combine(total, subtotal.summary)
        rows, done = rows + subtotal.rows, done + share
        if progress:
            progress(done, rows)

    scheduler.stream(partial(_with_share, summarise), parts, consume)
    return total


def itemwise(left: Sequence[Any], right: Sequence[Any]) -> list[Any]:
    """Combines summaries that are lists of things that add up."""
    return [own + theirs for own, theirs in zip(left, right, strict=True)]


def _with_share(summarise: Summarise, piece: Piece, position: Position) -> tuple[Subtotal, float]:
    return summarise(piece, position), piece.share
