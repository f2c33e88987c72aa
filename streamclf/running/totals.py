"""The usual reduction: add up what each piece gives, tell of the progress, and write any rows in order."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from streamclf.reading import Part, Piece
from streamclf.running.scheduler import Position, Scheduler
from streamclf.writing import TableWriter


class Subtotal(NamedTuple):
    summary: Any  # Adds up.
    rows: int
    share: float  # Of the input.
    rendered: Any = None  # The piece's rows of output.


def add_up(
    scheduler: Scheduler,
    summarise: Callable[[Piece, Position], Subtotal],
    parts: Sequence[Part],
    progress: Callable[[float, int], None],
    writer: TableWriter | None = None,
) -> Any:
    """The sum of the pieces' summaries, or None if there is no piece."""
    total, rows, done = None, 0, 0.0

    def consume(subtotal: Subtotal) -> None:
        nonlocal total, rows, done
        if writer is not None:
            writer.write(subtotal.rendered)
        total = subtotal.summary if total is None else total + subtotal.summary
        rows, done = rows + subtotal.rows, done + subtotal.share
        progress(done, rows)

    scheduler.stream(summarise, parts, consume)
    return total
