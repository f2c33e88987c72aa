"""A table that is already in memory, as a source."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from streamclf.reading.batches import picked, typed_batch
from streamclf.reading.names import Fields, columns_of, field_names
from streamclf.reading.options import ReadOptions
from streamclf.reading.source import SAMPLE_ROWS, Batch, ParallelMap, Part, Piece, Source
from streamclf.reading.views import without_views

_NAME = "the table"


def table_source(table: pa.Table, piece_bytes: int = ReadOptions.piece_bytes) -> Source:
    return _TableSource(without_views(table), field_names(table.column_names, _NAME), piece_bytes)


@dataclass(frozen=True, eq=False)
class _TablePiece(Piece):
    table: pa.Table
    fields: Fields
    first_row: int
    share: float

    def read(self, columns: Sequence[str], coded: Collection[str] = ()) -> Batch:
        table = picked(self.table, self.fields, columns, _NAME)
        return typed_batch(table.combine_chunks() if columns else table, _NAME, self.first_row)

    def __reduce__(self) -> tuple[Any, ...]:
        # A slice pickles with all the buffers of the table that it was cut from, so it is copied out first.
        columns = [
            pa.concat_arrays(column.chunks) if column.chunks else column for column in self.table.columns
        ]
        table = pa.table(columns, schema=self.table.schema)
        return _TablePiece, (table, self.fields, self.first_row, self.share)


@dataclass(frozen=True, eq=False)
class _TableSource:
    table: pa.Table
    fields: Fields
    piece_bytes: int
    name: str = _NAME

    @property
    def columns(self) -> tuple[str, ...]:
        return columns_of(self.fields)

    def sample(self) -> Batch:
        return self._piece(0, SAMPLE_ROWS).read(self.columns)

    def parts(self, parallel_map: ParallelMap) -> Sequence[Part]:
        rows = max(self.piece_bytes * self.table.num_rows // max(self.table.nbytes, 1), 1)
        return [self._piece(start, rows) for start in range(0, self.table.num_rows, rows)]

    def slice_index(self, parallel_map: ParallelMap) -> None:
        return None

    def _piece(self, start: int, rows: int) -> _TablePiece:
        table = self.table.slice(start, rows)
        return _TablePiece(table, self.fields, start, table.num_rows / max(self.table.num_rows, 1))
