"""What a Python program passes in place of paths: frames, arrays, lists and dictionaries."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.reading.batches import without_views
from streamclf.reading.names import spellings_of
from streamclf.reading.records import text_column
from streamclf.reading.source import Source
from streamclf.reading.sparse import UNNAMED, is_dense
from streamclf.reading.tables import table_source

# Up to this many rows, writing every cell as text is quicker than converting each column by its type.
_FEW_ROWS = 8
_BATCH_ROWS = 1 << 16
_BLANKS = frozenset({type(None), type(pd.NA), type(pd.NaT)})
_PLAIN = _BLANKS | {str, int, float, bool}


@contextmanager
def given_source(
    data: Any,
    threads: int | None,
    temp_dir: str | None,
    names: Sequence[str] | None = None,
    added: Mapping[str, Any] | None = None,
    label: str = "",
) -> Iterator[tuple[Source, list[Any]]]:
    """`data` under its own or these `names`, with the `added` columns, and the values that `label` has."""
    data, added = in_hand(data), added or {}
    if not (names := names or column_names(data)):
        raise StreamclfError(
            f"This {type(data).__name__} is not a table with named columns. Give paths, a pandas, Dask or "
            "polars DataFrame, a polars LazyFrame, or an Arrow table or dataset."
        )
    if is_dask(data) or is_streamed(data):
        from streamclf.reading.partitions import partition_source  # Imports dask.dataframe.

        with partition_source(data, names, added, label, threads, temp_dir) as source:
            yield source, source.labels
    else:
        added = {name: each.compute() if is_dask(each) else each for name, each in added.items()}
        table = with_columns(to_table(data, names), added)
        named = spellings_of(label, table.schema.names) if label else []
        yield table_source(table), table.column(named[0]).unique().to_pylist() if named else []


def numbered(width: int) -> list[str]:
    """The names of columns that have none."""
    return [f"x{position}" for position in range(width)]


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def is_sparse(data: Any) -> bool:
    return _is_a(data, "scipy.sparse", "sparray") or _is_a(data, "scipy.sparse", "spmatrix")


def sparse_names(matrix: Any) -> list[str]:
    """As for a libsvm file: a column for each of a few that are filled, or else one of items."""
    rows, width = matrix.shape
    return numbered(width) if is_dense(width, rows, matrix.nnz) else [UNNAMED]


def is_streamed(data: Any) -> bool:
    """Whether its rows come in batches, and may not fit in memory."""
    is_arrow = _is_a(data, "pyarrow.dataset", "Dataset") or isinstance(data, pa.RecordBatchReader)
    return is_arrow or _is_a(data, "polars", "LazyFrame")


def tables_of(data: Any) -> Iterator[pa.Table]:
    """The rows of what `is_streamed`, in order."""
    if _is_a(data, "polars", "LazyFrame"):
        return (frame.to_arrow() for frame in data.collect_batches(chunk_size=_BATCH_ROWS))
    if not isinstance(data, pa.RecordBatchReader):
        options = {
            "batch_size": _BATCH_ROWS,
            "batch_readahead": 1,
            "fragment_readahead": 1,
            "use_threads": False,
        }
        data = data.to_batches(**options)
    return (without_views(pa.Table.from_batches([batch])) for batch in data)


def in_hand(data: Any) -> Any:
    """Another library's frame, such as a polars DataFrame, as an Arrow table. Anything else as it is."""
    known = isinstance(data, pd.DataFrame | pd.Series | pa.Table | pa.RecordBatch) or is_streamed(data)
    return data if known or not hasattr(type(data), "__arrow_c_stream__") else without_views(pa.table(data))


def origin(frame: Any) -> Source | None:
    """The files behind a frame that `read` gave, unless it has since been changed in place."""
    name, source = vars(frame).get("_streamclf_origin", (None, None)) if is_dask(frame) else (None, None)
    return source if source is not None and name == frame._name else None


def column_names(data: Any) -> list[str] | None:
    """None where the columns are known only by their position."""
    if _is_a(data, "polars", "LazyFrame"):
        return data.collect_schema().names()
    if isinstance(data, pa.Table | pa.RecordBatch) or is_streamed(data):
        return data.schema.names
    names = data.columns.tolist() if hasattr(data, "columns") else []
    return names if names and all(isinstance(name, str) for name in names) else None


def from_records(data: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> pa.Table:
    """One row, a list of rows, or a dictionary of columns. A key that a row lacks is a missing value."""
    if not isinstance(data, Mapping):
        data = {name: [row.get(name) for row in data] for name in _keys(data)}
    elif _PLAIN.issuperset(map(type, data.values())):
        return _text_table(list(data.values()), list(data), 1)
    columns = [to_column(cells if np.ndim(cells) else [cells]) for cells in data.values()]
    return pa.Table.from_arrays(columns, list(data))


def to_table(data: Any, names: Sequence[str], brief: bool = False) -> pa.Table:
    """An Arrow table, a pandas frame, a 2-D array or a sparse matrix, under these names.

    With `brief`, a few rows may come back as text, which gives the same tokens and numbers sooner.
    """
    if isinstance(data, pa.Table | pa.RecordBatch):
        table = data if isinstance(data, pa.Table) else pa.Table.from_batches([data])
        return table if table.schema.names == names else table.rename_columns(list(names))
    if is_sparse(data):
        if list(names) == [UNNAMED]:
            return pa.table([_items(data.tocsr())], [UNNAMED])
        data = data.toarray(order="F")
    is_frame = isinstance(data, pd.DataFrame)
    if brief and 0 < len(data) <= _FEW_ROWS:
        cells = (data.to_numpy(object) if is_frame else data).T.ravel().tolist()
        if _PLAIN.issuperset(kinds := set(map(type, cells))) and not (float in kinds and _narrow(data)):
            return _text_table(cells, names, len(data))
    columns = [column for _, column in data.items()] if is_frame else data.T
    return pa.Table.from_arrays([to_column(column) for column in columns], list(names))


def to_column(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if getattr(values, "ndim", 1) == 2 and values.shape[1] == 1:
        values = np.asarray(values)[:, 0]
    if getattr(values, "ndim", 1) != 1:
        raise StreamclfError(f"Expected one value for each row, not the shape {values.shape}.")
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Mixed types, or whole numbers beyond 64 bits.
        return pa.array([_text(cell) for cell in values], pa.string())


def with_columns(table: pa.Table, columns: Mapping[str, Any]) -> pa.Table:
    """Add columns by position, each in the place of any column of its name."""
    for name, values in columns.items():
        column = to_column(values)
        check_rows(name, len(column), table.num_rows)
        table = table.drop_columns(spellings_of(name, table.schema.names)).append_column(name, column)
    return table


def check_rows(name: str, rows: int, wanted: int) -> None:
    if rows != wanted:
        raise StreamclfError(f"Inconsistent numbers of samples: {rows:,} of {name!r} for {wanted:,} rows.")


def _items(matrix: Any) -> pa.Array:
    """Each row of a CSR matrix as a map from its columns' numbers to its values."""
    indices, values = pa.array(matrix.indices).cast(pa.string()), pa.array(matrix.data.astype(np.float64))
    return pa.MapArray.from_arrays(pa.array(matrix.indptr, pa.int32()), indices, values)


def _is_a(data: Any, module: str, name: str) -> bool:
    """Without importing the module: if nothing has, then `data` is not of its class."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _keys(rows: Sequence[Mapping[str, Any]]) -> dict[str, None]:
    return dict.fromkeys(name for row in rows for name in row)


def _narrow(data: Any) -> bool:
    """Whether there are floats that would gain digits as Python's."""
    kinds = data.dtypes.tolist() if isinstance(data, pd.DataFrame) else [data.dtype]
    return any(kind.kind == "f" and kind.itemsize < 8 for kind in kinds)


def _text(cell: Any) -> str:
    return "" if type(cell) in _BLANKS else str(cell)


def _text_table(cells: list[Any], names: Sequence[str], rows: int) -> pa.Table:
    """`cells` run down each column in turn."""
    text = text_column([_text(cell) for cell in cells])
    return pa.Table.from_arrays([text.slice(at, rows) for at in range(0, len(cells), rows)], list(names))
