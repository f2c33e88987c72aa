"""A Dask DataFrame or array as a source.

Its graph is run once, as a whole, so that work which partitions share is not repeated. The partitions wait as
Arrow tables: on a cluster with the workers, which spill what does not fit, and otherwise in temporary files.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pyarrow as pa
from dask.base import get_scheduler

from streamclf.errors import StreamclfError
from streamclf.reading.batches import join, typed_batch
from streamclf.reading.memory import check_rows, to_column, to_table, with_columns
from streamclf.reading.names import columns_of, field_names, positions
from streamclf.reading.source import SAMPLE_ROWS, Batch, ParallelMap, Part

_NAME = "the Dask collection"
_PIECE_ROWS = 1 << 17
_MOST_LABELS = 4096


@dataclass(frozen=True)
class _File:
    path: Path

    def rows(self, start: int) -> pa.Table:
        with pa.OSFile(str(self.path)) as file:
            return pa.Table.from_batches([pa.ipc.open_file(file).get_batch(start // _PIECE_ROWS)])


@dataclass(frozen=True)
class _OnWorker:
    key: Any

    def rows(self, start: int) -> pa.Table:
        from distributed import Future, get_client, worker_client
        from distributed.worker import thread_state

        # A task gives up its thread while it waits, as a lost partition may need it to be computed again.
        with ExitStack() as stack:
            client = stack.enter_context(worker_client()) if hasattr(thread_state, "key") else get_client()
            return Future(self.key, client).result().slice(start, _PIECE_ROWS)


@dataclass(frozen=True, eq=False)
class _Piece:
    partition: _File | _OnWorker
    start: int  # Within the partition.
    first_row: int  # Within the source.
    share: float
    added: Mapping[str, pa.Array]

    def pieces(self) -> Iterator["_Piece"]:
        yield self

    def read(self, columns: Sequence[str]) -> Batch:
        table = with_columns(self.partition.rows(self.start), self.added)
        table = table.select(positions(field_names(table.schema.names, _NAME), columns, _NAME))
        return typed_batch(table.rename_columns(list(columns)) if columns else table, _NAME, self.first_row)


@dataclass(eq=False)
class PartitionSource:
    columns: tuple[str, ...]
    labels: list[Any]  # The distinct values of the label column, with repeats.
    _pieces: list[_Piece]
    name: str = _NAME
    _sample: Batch | None = field(default=None, init=False)

    def sample(self) -> Batch:
        if self._sample is None:
            first = [piece.read(self.columns) for piece in self._pieces if piece.first_row < SAMPLE_ROWS]
            batch = join(first)
            self._sample = replace(batch, table=batch.table.slice(0, SAMPLE_ROWS))
        return self._sample

    def parts(self, parallel_map: ParallelMap) -> Sequence[Part]:
        return self._pieces

    def slice_index(self, parallel_map: ParallelMap) -> None:
        return None


def blocks(collection: Any) -> list[Any]:
    """The partitions of a frame, or an array's blocks of whole rows, as delayed values."""
    if isinstance(collection, da.Array):
        whole_rows = dict.fromkeys(range(1, collection.ndim), -1)
        return collection.rechunk(whole_rows).to_delayed(optimize_graph=False).ravel().tolist()
    return collection.to_delayed()


@contextmanager
def partition_source(
    data: Any,
    names: Sequence[str],
    added: Mapping[str, Any],
    label: str,
    threads: int | None = None,
    temp_dir: str | None = None,
) -> Iterator[PartitionSource]:
    """`data` under these `names`, with `added` columns matched to its rows by position."""
    lazy = {name: values for name, values in added.items() if _cut_alike(data, values)}
    held = {name: to_column(dask.compute(added[name])[0]) for name in added if name not in lazy}
    tables = _tables(data, names, lazy)
    client = getattr(get_scheduler(), "__self__", None)
    with ExitStack() as stack:
        partitions: Sequence[_File | _OnWorker]
        if hasattr(client, "gather"):
            futures = client.compute(tables)  # type: ignore[union-attr]
            partitions = [_OnWorker(future.key) for future in futures]
            surveys = dask.compute(*(dask.delayed(_survey)(future, label) for future in futures))
        else:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="streamclf-", dir=temp_dir)))
            partitions = files = [_File(folder / f"{number}.arrow") for number in range(len(tables))]
            writes = [
                dask.delayed(partial(_write, f.path))(t, label) for f, t in zip(files, tables, strict=True)
            ]
            surveys = dask.compute(*writes, scheduler="threads", num_workers=threads)
        total, pieces, row = sum(rows for rows, _ in surveys), [], 0
        if not total:
            raise StreamclfError(f"{_NAME} has no rows.")
        for name, column in held.items():
            check_rows(name, len(column), total)
        for partition, (rows, _) in zip(partitions, surveys, strict=True):
            for start in range(0, rows, _PIECE_ROWS):
                count = min(_PIECE_ROWS, rows - start)
                # Taken, not sliced: a slice pickles with the whole column.
                own = {name: column.take(np.arange(row, row + count)) for name, column in held.items()}
                pieces.append(_Piece(partition, start, row, count / total, own))
                row += count
        labels = _labels(held[label]) if label in held else [each for _, some in surveys for each in some]
        empty = with_columns(pa.table([pa.nulls(0)] * len(names), list(names)), {name: [] for name in added})
        yield PartitionSource(columns_of(field_names(empty.schema.names, _NAME)), labels, pieces)


def _cut_alike(data: Any, values: Any) -> bool:
    if not dask.is_dask_collection(values):
        return False
    if isinstance(data, da.Array) and isinstance(values, da.Array):
        return str(data.chunks[0]) == str(values.chunks[0])  # As text, since an unknown size is NaN.
    return bool(values.npartitions == data.npartitions)


def _tables(data: Any, names: Sequence[str], lazy: Mapping[str, Any]) -> list[Any]:
    convert, collections = partial(_table, names, list(lazy)), [data, *lazy.values()]
    if any(isinstance(each, da.Array) for each in collections):
        return [dask.delayed(convert)(*row) for row in zip(*map(blocks, collections), strict=True)]
    # As one expression, so that the optimiser leaves the rows and their labels one shared ancestry.
    return blocks(dd.map_partitions(convert, *collections, meta=data._meta, enforce_metadata=False))


def _table(names: Sequence[str], added: Sequence[str], rows: Any, *columns: Any) -> pa.Table:
    return with_columns(to_table(rows, names), dict(zip(added, columns, strict=True)))


def _labels(column: Any) -> list[Any]:
    return column.unique()[:_MOST_LABELS].to_pylist()


def _survey(table: pa.Table, label: str) -> tuple[int, list[Any]]:
    named = [name for name in table.schema.names if name.strip().casefold() == label.strip().casefold()]
    return table.num_rows, _labels(table.column(named[0])) if named else []


def _write(path: Path, table: pa.Table, label: str) -> tuple[int, list[Any]]:
    table = table.unify_dictionaries()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_file(str(path), table.schema, options=options) as writer:
        for start in range(0, table.num_rows, _PIECE_ROWS):
            writer.write_table(table.slice(start, _PIECE_ROWS).combine_chunks())
    return _survey(table, label)
