"""Rows from all over an input, in their order. The same rows give the same sample, in any format."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.features.cells import as_text, value_type, whole
from streamclf.features.logical import logical_values
from streamclf.reading import SAMPLE_ROWS, SLICE_ROWS, Batch, Part, Piece, Source
from streamclf.reading.batches import join, typed_batch
from streamclf.running.scheduler import Position, Scheduler

_MOST_SLICES, _FEWEST_SLICES = 128, 4
_MOST_CELLS = 1 << 23
_SMALL_BYTES = 32 << 20  # The first rows are cut short only beyond this.


def is_all_sampled(source: Source) -> bool:
    top = source.sample().table
    return bool(top.num_rows < SAMPLE_ROWS and top.nbytes < _SMALL_BYTES)


def spread_sample(source: Source, scheduler: Scheduler) -> Batch:
    """The slices that draw the lowest lots, with every column. A small input is read whole."""
    top, columns = source.sample(), source.columns
    if is_all_sampled(source):
        return top
    size = min(max(_MOST_CELLS // SLICE_ROWS // len(columns), _FEWEST_SLICES), _MOST_SLICES)
    try:
        if index := source.slice_index(scheduler.map):
            return index.take(_lowest(_slices(0, index.rows), size)).read(columns)
        parts = source.parts(scheduler.map)
        if len(parts) == 1:
            tables = _in_one_pass(parts[0], columns, size)
        else:
            tables = _after_counting(parts, columns, size, scheduler)
    except StreamclfError:
        # A fault that matters is reported by the job's own pass. A file may lack a column that is never used.
        return top
    return replace(join([typed_batch(table, source.name, 0) for table in _alike(tables)]), style=top.style)


def _slices(start: int, stop: int) -> np.ndarray:
    """Those that hold these rows."""
    return np.arange(start // SLICE_ROWS, -(-stop // SLICE_ROWS))


def _lowest(slices: np.ndarray, size: int) -> np.ndarray:
    """Lots are a hash, since evenly spaced slices could all miss the repeats in a periodic file."""
    lots = slices.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    lots = (lots ^ (lots >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.sort(slices[np.argsort(lots)[:size]])


def _rows_in(slices: np.ndarray, start: int, count: int) -> np.ndarray:
    """The slices' rows among the `count` from `start`, counted from `start`."""
    rows = (slices[:, None] * SLICE_ROWS + np.arange(SLICE_ROWS)).ravel() - start
    return rows[(rows >= 0) & (rows < count)]


def _in_one_pass(part: Part, columns: Sequence[str], size: int) -> list[pa.Table]:
    """Reads the part once, and parses only the slices whose lots are among the lowest so far."""
    chosen, seen = np.empty(0, np.int64), 0
    kept: list[tuple[int, pa.Table]] = []

    def choose(count: int) -> np.ndarray:
        nonlocal chosen, seen
        chosen, seen = _lowest(np.union1d(chosen, _slices(seen, seen + count)), size), seen + count
        return _rows_in(chosen, seen - count, count)

    for piece in part.pieces():
        start = seen
        table = logical_values(piece.pick(columns, choose)).table
        slices = (_rows_in(chosen, start, seen - start) + start) // SLICE_ROWS
        runs = zip(*np.unique(slices, return_index=True, return_counts=True), strict=True)
        kept = [each for each in kept if each[0] in chosen]
        kept += [(number, table.slice(first, rows)) for number, first, rows in runs]
    return [table for _, table in kept]


def _after_counting(
    parts: Sequence[Part], columns: Sequence[str], size: int, scheduler: Scheduler
) -> list[pa.Table]:
    """Counts the parts' rows in parallel, and then reads those parts that hold a chosen slice."""
    counts: list[tuple[Position, int]] = []
    scheduler.stream(_count, parts, counts.append)
    starts = [0, *accumulate(count for _, count in counts)]
    chosen = _lowest(_slices(0, starts[-1]), size)
    wanted: dict[int, dict[int, np.ndarray]] = {}
    for ((part, piece), count), start in zip(counts, starts, strict=False):
        if len(rows := _rows_in(chosen, start, count)):
            wanted.setdefault(part, {})[piece] = rows
    tables: list[pa.Table | None] = []
    read = partial(_read, columns, list(wanted.values()))
    scheduler.stream(read, [parts[part] for part in wanted], tables.append)
    return [table for table in tables if table is not None]


def _count(piece: Piece, position: Position) -> tuple[Position, int]:
    return position, piece.count()


def _read(
    columns: Sequence[str], wanted: list[dict[int, np.ndarray]], piece: Piece, position: Position
) -> pa.Table | None:
    rows = wanted[position[0]].get(position[1])
    return None if rows is None else logical_values(piece.pick(columns, lambda _: rows)).table


def _alike(tables: list[pa.Table]) -> list[pa.Table]:
    """A column that files type differently becomes text."""
    for at, name in enumerate(tables[0].column_names):
        kinds = {table.field(at).type for table in tables}
        if len(kinds) > 1:
            nested = any(pa.types.is_nested(value_type(kind)) for kind in kinds)
            cells = (
                pa.nulls(len(table), pa.struct([])) if nested else as_text(whole(table.column(at)))
                for table in tables
            )
            tables = [table.set_column(at, name, own) for table, own in zip(tables, cells, strict=True)]
    return tables
