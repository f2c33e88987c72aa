"""A Dask DataFrame or array, or a stream of batches, as a source.

A graph is run once, as a whole, so that work which partitions share is not repeated. The partitions wait as
Arrow tables: on a cluster with the workers, which spill what does not fit, and otherwise in temporary files.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pyarrow as pa
from dask.base import get_scheduler
from dask.task_spec import Task

from streamclf.errors import StreamclfError
from streamclf.reading.batches import join, picked, typed_batch, without_views
from streamclf.reading.memory import check_rows, is_dask, tables_of, to_column, to_table, with_columns
from streamclf.reading.names import columns_of, field_names, spellings_of
from streamclf.reading.source import SAMPLE_ROWS, Batch, ParallelMap, Part, Piece, Source
from streamclf.reading.spill import Spill
from streamclf.reading.tables import NAME

_PIECE_ROWS = 1 << 17
_MOST_LABELS = 4096

_Survey = tuple[int, list[Any]]  # A partition's number of rows, and its labels.


@dataclass(frozen=True, eq=False)
class _Piece(Piece):
    partition: Path | pa.Table | None
    start: int  # Within the partition.
    first_row: int  # Within the source.
    size: int
    share: float
    added: Mapping[str, pa.Array]

    def read(self, columns: Sequence[str], coded: Collection[str] = ()) -> Batch:
        if isinstance(self.partition, pa.Table):
            table = self.partition.slice(self.start, _PIECE_ROWS)
        else:
            with pa.OSFile(str(self.partition)) as file:
                table = pa.Table.from_batches([pa.ipc.open_file(file).get_batch(self.start // _PIECE_ROWS)])
        table = with_columns(table, self.added)
        fields = field_names(table.schema.names, NAME)
        return typed_batch(picked(table, fields, columns, NAME), NAME, self.first_row)

    def count(self) -> int:
        return self.size

    def of(self, partition: Path | pa.Table) -> "_Piece":
        return replace(self, partition=partition)

    def head(self, columns: Sequence[str], partition: pa.Table | None = None) -> pa.Table:
        """This piece's part of the sample."""
        table = (self if partition is None else self.of(partition)).read(columns).table
        return table.take(np.arange(min(SAMPLE_ROWS - self.first_row, table.num_rows)))


@dataclass(frozen=True, eq=False)
class _HeldPiece(Part):
    piece: _Piece
    future: Any  # Of the partition.

    def pieces(self) -> Iterator[_Piece]:
        yield self.piece.of(self.future.result())

    def on_worker(self) -> Task:
        return Task(None, self.piece.of, self.future)

    def head(self, columns: Sequence[str]) -> pa.Table:
        return self.future.client.submit(self.piece.head, columns, self.future, pure=False).result()


@dataclass(frozen=True, eq=False)
class PartitionSource(Source):
    labels: list[Any]  # The distinct values of the label column, with repeats.
    _pieces: list[_Piece | _HeldPiece]
    _sample: pa.Table
    name: str = NAME

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._sample.column_names)

    def sample(self) -> Batch:
        return typed_batch(self._sample, NAME, 0)

    def parts(self, parallel_map: ParallelMap) -> Sequence[Part]:
        return self._pieces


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
    lazy = {name: values for name, values in added.items() if is_dask(data) and _cut_alike(data, values)}
    held = {name: to_column(dask.compute(added[name])[0]) for name in added if name not in lazy}
    client = getattr(get_scheduler(), "__self__", None)
    with ExitStack() as stack:
        spill = None if hasattr(client, "gather") else Spill(temp_dir)
        if spill:
            stack.callback(spill.remove)
        if is_dask(data):
            partitions, surveys = _computed(_tables(data, names, lazy), label, client, spill, threads)
        else:
            partitions, surveys = _kept((_table(names, [], t) for t in tables_of(data)), label, client, spill)
        sizes = [rows for rows, _ in surveys]
        empty = with_columns(pa.table([pa.nulls(0)] * len(names), list(names)), {name: [] for name in added})
        columns = columns_of(field_names(empty.schema.names, NAME))
        pieces = dict(_cut(partitions, sizes, held))
        heads = [piece.head(columns) for row, piece in pieces.items() if row < SAMPLE_ROWS]
        labels = _labels(held[label]) if label in held else [each for _, some in surveys for each in some]
        sample = join([typed_batch(head, NAME, 0) for head in heads]).table
        yield PartitionSource(labels, list(pieces.values()), sample)


def _computed(
    tables: list[Any], label: str, client: Any, spill: Spill | None, threads: int | None
) -> tuple[list[Any], Sequence[_Survey]]:
    """Delayed tables as files in the `spill` or, with none, as futures."""
    if spill is None:
        futures = client.compute(tables)
        return futures, dask.compute(*(dask.delayed(_survey)(future, label) for future in futures))
    paths = [spill.folder / str(number) for number in range(len(tables))]
    write = dask.delayed(partial(_write, spill), name=f"write-{spill.name}")
    writes = [write(path.name, table, label) for path, table in zip(paths, tables, strict=True)]
    return paths, dask.compute(*writes, scheduler="threads", num_workers=threads)


def _kept(
    tables: Iterator[pa.Table], label: str, client: Any, spill: Spill | None
) -> tuple[list[Any], Sequence[_Survey]]:
    """The same for tables that come one at a time."""
    partitions, surveys = [], []
    for number, table in enumerate(tables):
        if spill is None:
            partitions += client.scatter([table], hash=False)
            surveys.append(_survey(table, label))
        else:
            partitions.append(spill.folder / str(number))
            surveys.append(_write(spill, str(number), table, label))
    return partitions, surveys


def _cut(
    partitions: list[Any], sizes: list[int], held: Mapping[str, Any]
) -> Iterator[tuple[int, _Piece | _HeldPiece]]:
    """Each piece, after the number of its first row."""
    total, row = sum(sizes), 0
    if not total:
        raise StreamclfError(f"{NAME} has no rows.")
    for name, column in held.items():
        check_rows(name, len(column), total)
    for partition, rows in zip(partitions, sizes, strict=True):
        for start in range(0, rows, _PIECE_ROWS):
            count = min(_PIECE_ROWS, rows - start)
            # Taken, not sliced: a slice pickles with the whole column.
            own = {name: column.take(np.arange(row, row + count)) for name, column in held.items()}
            piece = _Piece(None, start, row, count, count / total, own)
            yield row, piece.of(partition) if isinstance(partition, Path) else _HeldPiece(piece, partition)
            row += count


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
    return with_columns(without_views(to_table(rows, names)), dict(zip(added, columns, strict=True)))


def _labels(column: Any) -> list[Any]:
    return column.unique()[:_MOST_LABELS].to_pylist()


def _survey(table: pa.Table, label: str) -> _Survey:
    named = spellings_of(label, table.schema.names)
    return table.num_rows, _labels(table.column(named[0])) if named else []


def _write(spill: Spill, name: str, table: pa.Table, label: str) -> _Survey:
    table = table.unify_dictionaries()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with spill.writing(name) as file, pa.ipc.new_file(file, table.schema, options=options) as writer:
        for start in range(0, table.num_rows, _PIECE_ROWS):
            writer.write_table(table.slice(start, _PIECE_ROWS).combine_chunks())
    return _survey(table, label)
