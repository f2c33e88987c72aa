"""A table that is already in memory, as a source."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from streamclf.reading.batches import picked, without_views
from streamclf.reading.names import Fields, columns_of, field_names
from streamclf.reading.options import Reading
from streamclf.reading.source import (
    SAMPLE_ROWS,
    SLICE_ROWS,
    Batch,
    ParallelMap,
    Part,
    Piece,
    SliceIndex,
    Source,
    Style,
    take_rows,
)

NAME = "the table"


def table_source(table: pa.Table, piece_bytes: int = Reading.piece_bytes) -> "TableSource":
    field_names(table.column_names, NAME)  # Refuses names that are repeated.
    return TableSource(without_views(table), piece_bytes=piece_bytes)


@dataclass(frozen=True, eq=False)
class TableSource(Source):
    table: pa.Table
    name: str = NAME
    style: Style = field(default_factory=Style)
    rows: np.ndarray | None = None  # int64; only these, taken as they are read, so that folds share a table.
    piece_bytes: int = Reading.piece_bytes
    in_memory = True

    @cached_property
    def fields(self) -> Fields:
        return field_names(self.table.column_names, self.name)

    @property
    def columns(self) -> tuple[str, ...]:
        return columns_of(self.fields)

    @property
    def length(self) -> int:
        return self.table.num_rows if self.rows is None else len(self.rows)

    def sample(self) -> Batch:
        return self.piece(range(self.length)[:SAMPLE_ROWS]).read(self.columns)

    def parts(self, parallel_map: ParallelMap) -> Sequence[Part]:
        size, every = max(self.piece_bytes * self.table.num_rows // max(self.table.nbytes, 1), 1), self.length
        return [self.piece(range(start, min(start + size, every))) for start in range(0, every, size)]

    def slice_index(self, parallel_map: ParallelMap) -> SliceIndex:
        return _TableSlices(self, self.length, self.table.nbytes * self.length // max(self.table.num_rows, 1))

    def piece(self, places: range | np.ndarray) -> Piece:
        """The rows at these places in the source."""
        rows = places if self.rows is None else self.rows[np.asarray(places, np.int64)]
        return _TablePiece(self, rows, rows, len(rows) / max(self.length, 1))

    def __dask_tokenize__(self) -> int:
        """Dask would otherwise hash the whole table for each fold."""
        return id(self)


@dataclass(frozen=True, eq=False)
class _TableSlices:
    source: TableSource
    rows: int
    size: int

    def take(self, slices: np.ndarray) -> Piece:
        rows = (slices[:, None] * SLICE_ROWS + np.arange(SLICE_ROWS)).ravel()
        return self.source.piece(rows[rows < self.rows])

    def heads(self, slices: np.ndarray) -> Piece:
        return self.source.piece(slices * SLICE_ROWS)


@dataclass(frozen=True, eq=False)
class _TablePiece(Piece):
    source: TableSource
    places: range | np.ndarray  # In the source's table.
    numbers: range | np.ndarray  # In the user's table, for messages.
    share: float

    def read(self, columns: Sequence[str], coded: Collection[str] = ()) -> Batch:
        source = self.source
        table = _rows_at(picked(source.table, source.fields, columns, source.name), self.places)
        return Batch(table, partial(_place, source.name, self.numbers), np.empty(0, np.int64), source.style)

    def count(self) -> int:
        return len(self.places)

    def __reduce__(self) -> tuple[Any, ...]:
        # Taken, since a slice pickles with all the buffers of the table that it was cut from.
        own = _rows_at(self.source.table, np.asarray(self.places, np.int64))
        source = replace(self.source, table=own, rows=None)
        return _TablePiece, (source, range(len(self.places)), self.numbers, self.share)


def _rows_at(table: pa.Table, rows: range | np.ndarray) -> pa.Table:
    if not table.num_columns or not len(rows):
        return table.slice(0, len(rows))
    if isinstance(rows, range):
        return table.slice(rows.start, len(rows)).combine_chunks()
    # Batch by batch, as `Table.take` first joins all the chunks of a column of strings.
    batches = table.to_batches()
    starts = np.cumsum([0, *map(len, batches)])
    owners = np.searchsorted(starts, rows, "right") - 1
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    runs = zip(owners[firsts].tolist(), np.split(rows, firsts[1:]), strict=True)
    taken = [take_rows(batches[owner], run - starts[owner]) for owner, run in runs]
    return pa.Table.from_batches(taken).combine_chunks()


def _place(name: str, numbers: range | np.ndarray, row: int) -> str:
    return f"{name}, row {numbers[row] + 1 if len(numbers) else 1}"
