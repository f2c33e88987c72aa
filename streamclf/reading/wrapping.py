"""A part whose pieces are wrapped, to change the rows or columns that they give."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from dask.task_spec import Task

from streamclf.reading.source import Part, Piece

Wrap = Callable[[int, Piece], Piece]  # Takes a piece after its number within the part. It must pickle.


@dataclass(frozen=True)
class Wrapped(Part):
    wrap: Wrap
    part: Part

    def pieces(self) -> Iterator[Piece]:
        return (self.wrap(number, piece) for number, piece in enumerate(self.part.pieces()))

    def on_worker(self) -> Any:
        sent = self.part.on_worker()
        return self if sent is self.part else Task(None, partial(Wrapped, self.wrap), sent)
