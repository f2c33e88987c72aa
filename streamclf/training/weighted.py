"""A source with one more column, of inverse probability weights, so that no driver need know of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from streamclf.features.cells import arrow_column
from streamclf.reading import Batch, ParallelMap, Part, Piece, SliceIndex, Source
from streamclf.reading.wrapping import Wrapped
from streamclf.training.propensity import WEIGHTING, Weighting, weighting_settings

__all__ = ["WEIGHTING", "Weighted", "weighting_settings"]


class Weighted(Source):
    def __init__(self, source: Source, weighting: Weighting) -> None:
        self.source, self.weighting = source, weighting
        self.name, self.in_memory = source.name, source.in_memory

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.source.columns, self.weighting.column)

    def sample(self) -> Batch:
        return _with_weights(self.source.sample(), self.weighting)

    def parts(self, parallel_map: ParallelMap) -> Sequence[Part]:
        return [Wrapped(partial(_weighted, self.weighting), part) for part in self.source.parts(parallel_map)]

    def slice_index(self, parallel_map: ParallelMap) -> SliceIndex | None:
        index = self.source.slice_index(parallel_map)
        return index and _Index(index, self.weighting)


@dataclass(frozen=True)
class _Index:
    index: SliceIndex
    weighting: Weighting

    @property
    def rows(self) -> int:
        return self.index.rows

    @property
    def size(self) -> int:
        return self.index.size

    def take(self, slices: np.ndarray) -> Piece:
        return _Piece(self.index.take(slices), self.weighting)

    def heads(self, slices: np.ndarray) -> Piece:
        return _Piece(self.index.heads(slices), self.weighting)


@dataclass(frozen=True)
class _Piece(Piece):
    piece: Piece
    weighting: Weighting

    @property
    def share(self) -> float:
        return self.piece.share

    def read(self, columns: Sequence[str], coded: Collection[str] = ()) -> Batch:
        if self.weighting.column not in columns:
            return self.piece.read(columns, coded)
        own = [name for name in columns if name != self.weighting.column]
        batch = _with_weights(
            self.piece.read(list(dict.fromkeys(own + self.weighting.columns())), coded), self.weighting
        )
        return replace(batch, table=batch.table.select(list(columns)))


def _weighted(weighting: Weighting, number: int, piece: Piece) -> Piece:
    return _Piece(piece, weighting)


def _with_weights(batch: Batch, weighting: Weighting) -> Batch:
    weights = weighting.weights(batch)
    column = arrow_column(weights, ~np.isnan(weights))
    return replace(batch, table=batch.table.append_column(weighting.column, column))
