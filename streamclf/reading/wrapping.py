"""A part whose pieces are wrapped, to change the rows or columns that they give."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from dask.task_spec import Task

from streamclf.reading.source import HeldPart, Part, Piece

Wrap = Callable[[int, Piece], Piece]  # Takes a piece after its number within the part. It must pickle.


def wrapped(part: Part, wrap: Wrap) -> Part:
    return (_HeldPart if isinstance(part, HeldPart) else _Part)(wrap, part)


@dataclass(frozen=True)
class _Part(Part):
    wrap: Wrap
    part: Any

    def pieces(self) -> Iterator[Piece]:
        return (self.wrap(number, piece) for number, piece in enumerate(self.part.pieces()))


class _HeldPart(_Part):
    def on_worker(self) -> Task:
        return Task(None, partial(_Part, self.wrap), self.part.on_worker())
