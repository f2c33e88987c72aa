"""The tables that a Python program may pass in place of paths, as a source."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from streamclf.errors import StreamclfError
from streamclf.reading.memory import column_names, in_hand, is_dask, is_streamed, to_table, with_columns
from streamclf.reading.names import spellings_of
from streamclf.reading.source import Source
from streamclf.reading.tables import table_source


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
