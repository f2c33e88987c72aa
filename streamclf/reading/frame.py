"""A source as a Dask DataFrame. Importing this costs over a second, so the drivers read pieces directly."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from streamclf.errors import StreamclfError
from streamclf.reading.grammar import MISSING_WORDS
from streamclf.reading.source import Batch, Piece, Source
from streamclf.reading.styles import plain_numbers


def to_dask(
    source: Source, types: Mapping[str, pa.DataType] | None = None, temp_dir: str | None = None
) -> dd.DataFrame:
    """A lazy frame with Arrow-backed columns. Only the columns that a computation uses are parsed.

    A column that is not in `types` has the type that the source gives it.
    """
    pieces = [piece for part in source.parts(_parallel_map) for piece in part.detached(temp_dir)]
    own = source.sample().table.schema
    schema = pa.schema([(field.name, (types or {}).get(field.name, field.type)) for field in own])
    meta = _to_pandas(schema.empty_table())
    with dask.config.set({"dataframe.convert-string": False}):
        if not pieces:
            return dd.from_pandas(meta, npartitions=1)
        return dd.from_map(_partition, pieces, schema=schema, meta=meta, label="read", enforce_metadata=False)


def _partition(piece: Piece, schema: pa.Schema, columns: Sequence[str] | None = None) -> pd.DataFrame:
    names = schema.names if columns is None else list(columns)
    batch = piece.read(names)
    if not names:
        return pd.DataFrame(index=range(batch.table.num_rows))
    try:
        return _to_pandas(pa.table({name: as_type(batch, name, schema.field(name).type) for name in names}))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise StreamclfError(
            f"{batch.place(0)}: the column types differ from the first file's: {error}"
        ) from None


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)


def _parallel_map(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return list(dask.compute(*(dask.delayed(function)(dask.delayed(item, traverse=False)) for item in items)))


# An int64 holds every number of 18 digits, and a float64 of 15. "12e345", with no sign, is a hexadecimal id.
_PATTERNS = {
    pa.int64(): r"^-?(0|[1-9]\d{0,17})$",
    pa.float64(): r"^-?((0|[1-9]\d{0,14})(\.\d*([eE]\d\d?)?|(\.\d*)?[eE][-+]\d\d?)?|\.\d+|inf)$",
}


def number_type(sample: Batch, name: str) -> pa.DataType:
    """The first type that holds every cell, or else its own. `001` and a 20-digit id stay text."""
    column = sample.table.column(name)
    if column.type == pa.string():
        cells = _cells(sample, name)
        for kind, pattern in _PATTERNS.items():
            if pc.all(pc.match_substring_regex(cells, pattern)).as_py():
                return kind
    return column.type


def as_type(batch: Batch, name: str, kind: pa.DataType) -> pa.ChunkedArray:
    column = batch.table.column(name)
    if column.type != pa.string() or kind not in _PATTERNS:
        return column.cast(kind)
    cells = _cells(batch, name)
    row = pc.index(pc.match_substring_regex(cells, _PATTERNS[kind]), False).as_py()
    if row >= 0:
        raise StreamclfError(
            f"{batch.place(row)}: column {name!r} is read as {kind}, which cannot hold "
            f"{column[row].as_py()[:40]!r} as written. Pass dtype={{{name!r}: str}} to read(), "
            "or float for fractions."
        )
    return cells.cast(kind)


def _column(batch: Batch, name: str) -> pa.ChunkedArray:
    return plain_numbers(replace(batch, table=batch.table.select([name]))).table.column(0)


def _cells(batch: Batch, name: str) -> pa.ChunkedArray:
    cells = pc.ascii_trim_whitespace(_column(batch, name))
    missing = MISSING_WORDS if batch.style.missing is None else batch.style.missing
    blank = pc.is_in(cells, pa.array(["", *missing]))
    if batch.decimal_comma:
        cells = pc.replace_substring(cells, ",", ".")
    return pc.if_else(blank, None, cells)
