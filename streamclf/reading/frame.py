"""A source as a Dask DataFrame. Importing this costs over a second, so the drivers read pieces directly."""

from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.reading.source import Piece, Source
from streamclf.reading.streams import StreamPart

# Each partition of a compressed file inflates all that comes before it, so they are few and large.
_PIECES_PER_STREAM_PARTITION = 16


def to_dask(source: Source) -> dd.DataFrame:
    """A lazy frame with Arrow-backed columns. Only the columns that a computation uses are parsed."""
    pieces: list[Piece] = []
    for part in source.parts(_parallel_map):
        if isinstance(part, StreamPart):
            pieces += part.detached(part.piece_bytes * _PIECES_PER_STREAM_PARTITION)
        else:
            pieces += part.pieces()
    schema = source.sample().table.schema
    meta = _to_pandas(schema.empty_table())
    with dask.config.set({"dataframe.convert-string": False}):
        if not pieces:
            return dd.from_pandas(meta, npartitions=1)
        return dd.from_map(_partition, pieces, schema=schema, meta=meta, label="read", enforce_metadata=False)


def _partition(piece: Piece, schema: pa.Schema, columns: Sequence[str] | None = None) -> pd.DataFrame:
    names = schema.names if columns is None else list(columns)
    batch = piece.read(names)
    wanted = pa.schema([schema.field(name) for name in names])
    try:
        return _to_pandas(batch.table if batch.table.schema == wanted else batch.table.cast(wanted))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise StreamclfError(
            f"{batch.place(0)}: the column types differ from the first file's: {error}"
        ) from None


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)


def _parallel_map(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return list(dask.compute(*(dask.delayed(function)(dask.delayed(item, traverse=False)) for item in items)))
