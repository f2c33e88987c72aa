"""Whatever is passed as X: as a source to learn from, or as rows to apply a function to."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse
from sklearn.utils import check_array

from streamclf.errors import StreamclfError
from streamclf.features.roles import Roles
from streamclf.features.spec import Spec
from streamclf.reading import Batch, Piece, Source
from streamclf.reading.batches import typed_batch
from streamclf.reading.memory import (
    column_names,
    from_records,
    given_source,
    in_hand,
    is_dask,
    is_streamed,
    numbered,
    origin,
    sparse_names,
    tables_of,
    to_table,
)
from streamclf.reading.names import positions
from streamclf.reading.sparse import UNNAMED
from streamclf.running.inputs import Input
from streamclf.running.job import Reading, Running
from streamclf.running.scheduler import Position, Threads

_NAME = "X"
_ROWS_AT_ONCE = 1 << 15


def is_paths(X: Any) -> bool:
    items = X if isinstance(X, list | tuple) else [X]
    return bool(items) and all(isinstance(item, str | os.PathLike) for item in items)


def checked(X: Any, sparse: bool = False) -> Any:
    """Paths, a Dask collection, a stream of batches, an Arrow table, a pandas frame or a 2-D array.

    With `sparse`, also a CSR matrix.
    """
    X = in_hand(X)
    if isinstance(X, pd.DataFrame | pa.Table | pa.RecordBatch) or is_paths(X) or is_streamed(X):
        return X
    is_records = isinstance(X, list | tuple) and X and isinstance(X[0], Mapping)
    if is_records or (isinstance(X, Mapping) and not issparse(X)):  # SciPy's DOK matrix is a dict.
        return from_records(X)
    if is_dask(X):
        if X.ndim != 2:
            raise StreamclfError(f"X must have rows and columns, but has {X.ndim} dimension(s).")
        return X
    if isinstance(X, list | tuple):  # NumPy would make floats of a row's long ids.
        X = np.array(X, object)
    return check_array(X, "csr" if sparse else False, dtype=None, ensure_all_finite=False, input_name="X")


def width(X: Any) -> int:
    if is_streamed(X):
        return len(column_names(X) or ())
    return len(X.columns) if is_dask(X) and hasattr(X, "columns") else X.shape[1]


@dataclass(frozen=True)
class Layout:
    """The columns that an estimator was fitted on."""

    owner: str
    orders: tuple[Sequence[str], ...]  # What columns with no names may be, told apart by their number.

    def names(self, X: Any) -> Sequence[str]:
        names, count = column_names(X), width(X)
        if issparse(X) and (not self.orders or UNNAMED in self.orders[0]):
            return [UNNAMED] if self.orders else sparse_names(X)
        if not self.orders:
            return names or numbered(count)
        first = self.orders[0]
        if names and (first[0] != "x0" or "x0" in names or list(first) != numbered(len(first))):
            return names
        for order in self.orders:
            if len(order) == count:
                return order
        raise StreamclfError(
            f"X has {count} features, but {self.owner} is expecting {len(first)} features as input: "
            f"{', '.join(first[:30])}."
        )


@dataclass(frozen=True)
class Access:
    """How X is opened."""

    layout: Layout
    spec: Spec
    reading: Reading
    running: Running
    roles: Roles | None = None  # Of the fitted model.

    def files(self, paths: Any) -> Source:
        with Input.open(paths, self.spec, self.reading, self.running, self.roles) as opened:
            return opened.source

    def columns(self, X: Any) -> Sequence[str]:
        return self.files(X).columns if is_paths(X) else self.layout.names(X)

    @contextmanager
    def source(self, X: Any, added: Mapping[str, Any], label: str) -> Iterator[tuple[Source, list[Any]]]:
        """X with the `added` columns, and the label's values where they are at hand."""
        files = self.files(X) if is_paths(X) else origin(X)
        if files is not None and not added:
            yield files, []
            return
        if files is not None and is_paths(X):
            from streamclf.reading.frame import to_dask

            X = to_dask(files, temp_dir=self.running.temp_dir)
        running = self.running
        with given_source(X, running.threads, running.temp_dir, self.layout.names(X), added, label) as found:
            yield found

    def stream(self, data: Any, function: Callable[[Batch], Any], columns: Sequence[str]) -> list[Any]:
        """The results of `function` for the pieces of paths or a source, in order."""
        results: list[Any] = []
        with Input.open(data, self.spec, self.reading, self.running, self.roles) as opened:
            parts = opened.source.parts(opened.scheduler.map)
            opened.scheduler.stream(partial(_on_piece, function, columns), parts, results.append)
        return results

    def apply(
        self,
        X: Any,
        function: Callable[[Batch], Any],
        columns: Sequence[str],
        join: Callable[[list[Any]], Any],
    ) -> Any:
        """`function` takes a batch of these columns and gives a result for each row, which `join` stacks."""
        if is_paths(X):
            return join(self.stream(X, function, columns))
        names = list(self.layout.names(X))
        if is_dask(X):
            return _lazily(X, names, function, columns)
        if is_streamed(X):
            results = [_on_rows(function, names, columns, table) for table in tables_of(X)]
            return join(results or [_on_rows(function, names, columns, _no_rows(names))])
        rows = X.shape[0] if issparse(X) else len(X)
        if rows <= _ROWS_AT_ONCE:
            return _on_rows(function, names, columns, X)
        table, starts = to_table(X, _spelt(names, columns)), range(0, rows, _ROWS_AT_ONCE)
        batches = [typed_batch(table.slice(row, _ROWS_AT_ONCE), _NAME, row) for row in starts]
        return join(Threads(self.running.threads).map(function, batches))


def _on_piece(function: Callable[[Batch], Any], columns: Sequence[str], piece: Piece, _: Position) -> Any:
    return function(piece.read(columns))


def _on_rows(function: Callable[[Batch], Any], names: list[str], columns: Sequence[str], rows: Any) -> Any:
    return function(typed_batch(to_table(rows, _spelt(names, columns), brief=True), _NAME, 0))


def _no_rows(names: list[str]) -> pa.Table:
    return pa.table([pa.array([], pa.string())] * len(names), names)


def _spelt(names: list[str], columns: Sequence[str]) -> list[str]:
    """X's `names`, with those that stand for the model's `columns` spelt as it spells them."""
    if set(names).issuperset(columns):
        return names
    found = dict(zip(_positions(names, columns), columns, strict=True))
    return [found.get(position, name) for position, name in enumerate(names)]


def _positions(names: Sequence[str], columns: Sequence[str]) -> list[int]:
    return positions(tuple(name.strip() for name in names), columns, _NAME)


def _lazily(X: Any, names: list[str], function: Callable[[Batch], Any], columns: Sequence[str]) -> Any:
    import dask
    import dask.array as da

    from streamclf.reading.partitions import blocks

    used = _positions(names, columns)
    if isinstance(X, da.Array):
        sizes = X.chunks[0]
    else:
        X, names, sizes = X[[X.columns[at] for at in used]], list(columns), [np.nan] * X.npartitions
    on_rows = partial(_on_rows, function, names, columns)
    meta = on_rows(_no_rows(names))
    shared = dask.delayed([on_rows], traverse=False)  # One task holds the model, so that it travels once.
    results = [dask.delayed(_call)(shared, block) for block in blocks(X)]
    return da.concatenate(
        [
            da.from_delayed(result, (size, *meta.shape[1:]), meta=meta)
            for result, size in zip(results, sizes, strict=True)
        ]
    )


def _call(shared: list[Callable[[Any], Any]], rows: Any) -> Any:
    return shared[0](rows)
