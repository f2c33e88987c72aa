"""Making batches of Arrow tables, and joining them end to end."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np
import pyarrow as pa

from streamclf.reading.names import Fields, positions
from streamclf.reading.source import Batch, Style

_JSON_SCALARS = {pa.string(), pa.bool_(), pa.int64(), pa.uint64(), pa.float64()}


def join(batches: Sequence[Batch]) -> Batch:
    """One batch with one chunk per column. Raises Arrow's error if the types cannot be reconciled."""
    if len(batches) == 1:
        return batches[0]
    starts = [0, *accumulate(batch.table.num_rows for batch in batches[:-1])]
    tables = [batch.table for batch in batches]
    if tables[0].num_columns:
        table = pa.concat_tables(_with_common_text(tables), promote_options="permissive").combine_chunks()
    else:  # `concat_tables` counts rows by the columns.
        table = pa.table([pa.nulls(starts[-1] + tables[-1].num_rows)], names=[""]).select([])
    return Batch(
        table,
        partial(_place, starts, [batch.place for batch in batches]),
        np.concatenate([batch.malformed + start for batch, start in zip(batches, starts, strict=True)]),
        joined_style([batch.style for batch in batches]),
    )


def _with_common_text(tables: list[pa.Table]) -> list[pa.Table]:
    """A column that has numbers in some tables and text in others becomes text."""
    for at, name in enumerate(tables[0].column_names if len({t.schema for t in tables}) > 1 else ()):
        kinds = {table.field(at).type for table in tables} - {pa.null()}
        if len(kinds) > 1 and pa.string() in kinds and kinds <= _JSON_SCALARS:
            tables = [table.set_column(at, name, table.column(at).cast(pa.string())) for table in tables]
    return tables


def first_rows(batch: Batch, rows: int) -> Batch:
    table = batch.table.slice(0, min(rows, batch.table.num_rows))
    return Batch(table, batch.place, batch.malformed[batch.malformed < rows], batch.style)


def picked(table: pa.Table, fields: Fields, columns: Sequence[str], name: str) -> pa.Table:
    """These `columns` of a table whose own are `fields`, named as they were asked for."""
    table = table.select(positions(fields, columns, name))
    return table.rename_columns(list(columns)) if columns else table  # Renaming none would lose the rows.


def typed_batch(table: pa.Table, name: str, first_row: int) -> Batch:
    """A batch from a source that has rows rather than lines."""
    return Batch(table, partial(_row_place, name, first_row), np.empty(0, np.int64))


def joined_style(styles: list[Style]) -> Style:
    formatted = dict(column for style in styles for column in style.formatted)
    commas = any(style.decimal_comma for style in styles)
    return replace(styles[0], decimal_comma=commas, formatted=tuple(formatted.items()))


def _place(starts: list[int], places: list[Callable[[int], str]], row: int) -> str:
    batch = bisect_right(starts, row) - 1
    return places[batch](row - starts[batch])


def _row_place(name: str, first_row: int, row: int) -> str:
    return f"{name}, row {first_row + row + 1}"


def without_views(table: pa.Table) -> pa.Table:
    """With the view layouts that polars and DuckDB write as the plain ones that every kernel takes."""
    plain = pa.schema(map(_plain_field, table.schema))
    return table if plain.equals(table.schema) else table.cast(plain)


def _plain_field(field: pa.Field) -> pa.Field:
    return field.with_type(_plain(field.type))


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct(map(_plain_field, kind))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return (pa.list_ if pa.types.is_list(kind) else pa.large_list)(_plain_field(kind.value_field))
    return kind
