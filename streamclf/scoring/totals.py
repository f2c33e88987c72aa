"""The pass that every job here makes: add up what each piece gives, and write its rows in order."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from streamclf.reading import Part, Piece
from streamclf.running.scheduler import Position, Scheduler
from streamclf.writing import TableWriter


class Scored(NamedTuple):
    summary: Any  # Adds up.
    rows: int
    share: float  # Of the input.
    rendered: Any = None  # The piece's rows of output.


def add_up(
    scheduler: Scheduler,
    score: Callable[[Piece, Position], Scored],
    parts: Sequence[Part],
    progress: Callable[[float, int], None],
    writer: TableWriter | None = None,
) -> Any:
    """The sum of the pieces' summaries, or None if there is no piece."""
    total, rows, done = None, 0, 0.0

    def consume(scored: Scored) -> None:
        nonlocal total, rows, done
        if writer is not None:
            writer.write(scored.rendered)
        total = scored.summary if total is None else total + scored.summary
        rows, done = rows + scored.rows, done + scored.share
        progress(done, rows)

    scheduler.stream(score, parts, consume)
    return total
