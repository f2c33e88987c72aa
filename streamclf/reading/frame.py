"""A source as a Dask DataFrame. Importing this costs over a second, so the drivers read pieces directly."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.reading.numerals import as_type
from streamclf.reading.source import Piece, Source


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
