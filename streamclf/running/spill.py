"""Encoded rows on disk, for input that cannot be read out of order. A row is one record."""

import errno
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path
from socket import gethostname
from typing import Any, TypeVar

import numpy as np

from streamclf.atomic import scratch
from streamclf.errors import StreamclfError
from streamclf.features.rows import Rows
from streamclf.reading.ranges import read_ranges

SPARE_BYTES = 100 << 20  # Left free on the disk for everything else.
MAX_RESPILLS = 3

T = TypeVar("T")

# A worker cannot stop a task whose job has ended, and that task must not make the folder again.
_removed: set[str] = set()


class SpillLost(StreamclfError):
    """A spilled file is gone, or the machine that has it."""


@dataclass(frozen=True)
class Spilled:
    """One piece's rows, in a file of their own."""

    path: Path
    rows: int
    record: np.dtype
    label_names: dict[int, str]
    host: str


@dataclass(frozen=True)
class Spill:
    """A folder under `temp_dir`, made on first use by each machine that writes to it."""

    temp_dir: str | None
    name: str = field(default_factory=scratch.new_name)

    def __post_init__(self) -> None:
        scratch.clear_abandoned(self.folder.parent)

    @property
    def folder(self) -> Path:
        """Absolute, since a worker that reads from it may have another working directory."""
        return Path(self.temp_dir or tempfile.gettempdir(), self.name).absolute()

    def remove(self) -> None:
        _removed.add(self.name)
        scratch.release(self.folder)

    def write(self, rows: Rows, name: str, share: float) -> Spilled:
        """`share` is how much of the input these rows are, to tell early that the whole will not fit."""
        record = np.dtype(
            [(name, array.dtype, array.shape[1:]) for name, array in rows.arrays.items()], align=True
        )
        records = np.empty(len(rows), record)
        for column, array in rows.arrays.items():
            records[column] = array
        path = self.write_bytes(records.view(np.uint8).data, name, share)
        return Spilled(path, len(rows), record, rows.label_names, gethostname())

    def write_bytes(self, data: bytes | memoryview, name: str, share: float = 1) -> Path:
        path = self.folder / name
        if self.name in _removed:
            raise SpillLost(f"{self.folder}: the job has ended.")
        try:
            scratch.claim(self.folder)
        except OSError as error:
            raise _no_room(path, error.strerror) from None
        needed, free = len(data) / (share or 1), shutil.disk_usage(path.parent).free
        if needed + min(needed, SPARE_BYTES) > free:
            raise _no_room(path, f"about {needed / 1e6:,.0f} MB are needed and {free / 1e6:,.0f} MB are free")
        try:
            path.write_bytes(data)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise _no_room(path, "the disk is full") from None
            raise
        return path


def respilling(job: Callable[[], T]) -> T:
    """Start `job` again, a few times at most, if what it spilled is lost."""
    for _ in range(MAX_RESPILLS):
        with suppress(SpillLost):
            return job()
    return job()


def open_spilled(path: Path) -> BufferedReader:
    try:
        return open(path, "rb")
    except FileNotFoundError:
        raise SpillLost(f"{path}: a temporary file was removed while in use. Set --temp-dir.") from None


def read_spilled(runs: Sequence[tuple[Spilled, np.ndarray]]) -> Rows:
    """Join the (start, stop) row ranges of each piece."""
    record, counts = runs[0][0].record, [np.diff(ranges).sum() for _, ranges in runs]
    records = np.empty(sum(counts), record)
    for (spilled, ranges), own in zip(runs, np.split(records, np.cumsum(counts)[:-1]), strict=True):
        with open_spilled(spilled.path) as file:
            if read_ranges(file, ranges * record.itemsize, own.view(np.uint8).data) != own.nbytes:
                raise SpillLost(f"{spilled.path}: a temporary file was cut short while in use.")
    label_names = {key: name for spilled, _ in runs for key, name in spilled.label_names.items()}
    arrays: dict[str, Any] = {name: records[name].copy() for name in record.names or ()}
    return Rows(**arrays, label_names=label_names)


def _no_room(path: Path, why: str | None) -> StreamclfError:
    return StreamclfError(f"Cannot keep the encoded rows in {path.parent.parent}: {why}. Set --temp-dir.")
