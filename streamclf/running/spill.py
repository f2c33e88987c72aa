"""Encoded rows in the spill, for input that cannot be read out of order. A row or item is a record."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from socket import gethostname
from typing import Any, TypeVar

import numpy as np

from streamclf.features.items import Items, offsets_of
from streamclf.features.rows import Rows
from streamclf.reading.ranges import read_ranges
from streamclf.reading.spill import Spill, SpillLost, open_spilled

__all__ = ["Spill", "SpillLost", "Spilled", "read_spilled", "respilling", "write_spilled"]

MAX_RESPILLS = 3

_ITEM = np.dtype([("tokens", np.uint32), ("values", np.float32), ("columns", np.uint16)])

T = TypeVar("T")


@dataclass(frozen=True)
class Spilled:
    """One piece's rows."""

    records: Path | np.ndarray  # The rows, then their items. A file, unless the spill is in memory.
    rows: int
    record: np.dtype
    label_names: dict[int, str]
    host: str


def write_spilled(spill: Spill, rows: Rows, name: str, share: float) -> Spilled:
    arrays, ragged = rows.arrays, {}
    if rows.items:
        ragged = dict(vars(rows.items))
        offsets = ragged.pop("offsets")
        arrays |= {"first_item": offsets[:-1], "stop_item": offsets[1:]}
    record = np.dtype([(key, array.dtype, array.shape[1:]) for key, array in arrays.items()], align=True)
    size = len(rows) * record.itemsize
    data = np.empty(size + len(ragged.get("tokens", ())) * _ITEM.itemsize, np.uint8)
    for records, own in (data[:size].view(record), arrays), (data[size:].view(_ITEM), ragged):
        for column, array in own.items():
            records[column] = array
    kept = data if spill.in_memory else spill.write_bytes(data.data, name, share)
    return Spilled(kept, len(rows), record, rows.label_names, gethostname())


def read_spilled(runs: Sequence[tuple[Spilled, np.ndarray]]) -> Rows:
    """Join the (start, stop) row ranges of each piece."""
    record = runs[0][0].record
    records = _read([(spilled, ranges * record.itemsize) for spilled, ranges in runs]).view(record)
    label_names = {key: name for spilled, _ in runs for key, name in spilled.label_names.items()}
    arrays: dict[str, Any] = {name: records[name].copy() for name in record.names or ()}
    items = None
    if "first_item" in arrays:
        items = _read_items(runs, arrays.pop("first_item"), arrays.pop("stop_item"))
    return Rows(**arrays, label_names=label_names, items=items)


def _read_items(runs: Sequence[tuple[Spilled, np.ndarray]], first: np.ndarray, stop: np.ndarray) -> Items:
    """`first` and `stop` are where each row's items start and stop among those of its piece."""
    wanted, row = [], 0
    for spilled, ranges in runs:
        edges = row + offsets_of(np.diff(ranges).ravel())
        own = np.column_stack([first[edges[:-1]], stop[edges[1:] - 1]])
        wanted.append((spilled, spilled.rows * spilled.record.itemsize + own * _ITEM.itemsize))
        row = edges[-1]
    records = _read(wanted).view(_ITEM)
    return Items(offsets_of(stop - first), *(records[name].copy() for name in _ITEM.names or ()))


def _read(runs: Sequence[tuple[Spilled, np.ndarray]]) -> np.ndarray:
    """Join the (start, stop) byte ranges of each piece."""
    sizes = [np.diff(ranges).sum() for _, ranges in runs]
    data = np.empty(sum(sizes), np.uint8)
    for (spilled, ranges), own in zip(runs, np.split(data, np.cumsum(sizes)[:-1]), strict=True):
        if isinstance(spilled.records, np.ndarray):
            np.concatenate([spilled.records[start:stop] for start, stop in ranges.tolist()], out=own)
            continue
        with open_spilled(spilled.records) as file:
            if read_ranges(file, ranges, own.data) != own.nbytes:
                raise SpillLost(f"{spilled.records}: a temporary file was cut short while in use.")
    return data


def respilling(job: Callable[[], T]) -> T:
    """Start `job` again, a few times at most, if what it spilled is lost."""
    for _ in range(MAX_RESPILLS):
        with suppress(SpillLost):
            return job()
    return job()
