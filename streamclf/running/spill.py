"""Encoded rows in the spill, for input that cannot be read out of order. A row is one record."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from socket import gethostname
from typing import Any, TypeVar

import numpy as np

from streamclf.features.rows import Rows
from streamclf.reading.ranges import read_ranges
from streamclf.reading.spill import Spill, SpillLost, open_spilled

__all__ = ["Spill", "SpillLost", "Spilled", "read_spilled", "respilling", "write_spilled"]

MAX_RESPILLS = 3

T = TypeVar("T")


@dataclass(frozen=True)
class Spilled:
    """One piece's rows."""

    records: Path | np.ndarray  # A file of their own, unless the spill is in memory.
    rows: int
    record: np.dtype
    label_names: dict[int, str]
    host: str


def write_spilled(spill: Spill, rows: Rows, name: str, share: float) -> Spilled:
    record = np.dtype([(key, array.dtype, array.shape[1:]) for key, array in rows.arrays.items()], align=True)
    records = np.empty(len(rows), record)
    for column, array in rows.arrays.items():
        records[column] = array
    kept = records if spill.in_memory else spill.write_bytes(records.view(np.uint8).data, name, share)
    return Spilled(kept, len(rows), record, rows.label_names, gethostname())


def read_spilled(runs: Sequence[tuple[Spilled, np.ndarray]]) -> Rows:
    """Join the (start, stop) row ranges of each piece."""
    record, counts = runs[0][0].record, [np.diff(ranges).sum() for _, ranges in runs]
    records = np.empty(sum(counts), record)
    for (spilled, ranges), own in zip(runs, np.split(records, np.cumsum(counts)[:-1]), strict=True):
        if isinstance(spilled.records, np.ndarray):
            np.concatenate([spilled.records[start:stop] for start, stop in ranges.tolist()], out=own)
            continue
        with open_spilled(spilled.records) as file:
            if read_ranges(file, ranges * record.itemsize, own.view(np.uint8).data) != own.nbytes:
                raise SpillLost(f"{spilled.records}: a temporary file was cut short while in use.")
    label_names = {key: name for spilled, _ in runs for key, name in spilled.label_names.items()}
    arrays: dict[str, Any] = {name: records[name].copy() for name in record.names or ()}
    return Rows(**arrays, label_names=label_names)


def respilling(job: Callable[[], T]) -> T:
    """Start `job` again, a few times at most, if what it spilled is lost."""
    for _ in range(MAX_RESPILLS):
        with suppress(SpillLost):
            return job()
    return job()
