"""Use only some of a source's rows: those in a span of time, or a seeded sample."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from dask.task_spec import Task

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.roles import Roles
from streamclf.features.rows import NO_TIME, Rows
from streamclf.features.spec import Spec
from streamclf.features.times import parse_instant
from streamclf.reading import Batch, Part, Piece, table_source
from streamclf.reading.batches import typed_batch
from streamclf.reading.copying import RowText
from streamclf.reading.files import InputFile
from streamclf.reading.names import folded
from streamclf.reading.opening import FileSource
from streamclf.running.job import Reading
from streamclf.running.roles import loose_roles
from streamclf.running.scheduler import Position, Scheduler

DRAWS_PER_STREAM = 4096


@dataclass(frozen=True)
class Period:
    """Rows from `since` up to, but not including, `until`."""

    clock: Encoder  # Of the time column alone.
    since: int
    until: int

    @staticmethod
    def of(reading: Reading, roles: Roles) -> "Period | None":
        if reading.since is None and reading.until is None:
            return None
        clock = roles.clock()
        if clock.time is None:
            found = f"there are {len(clock.times)}" if clock.times else "there is none"
            raise StreamclfError(
                f"--since and --until need one time column, and {found}. Train with --time COLUMN."
            )
        since = NO_TIME + 1 if reading.since is None else parse_instant(reading.since)
        until = np.iinfo(np.int64).max if reading.until is None else parse_instant(reading.until)
        if since >= until:
            raise StreamclfError(f"--since {reading.since} is not before --until {reading.until}.")
        return Period(Encoder(clock, labelled=False, skip_bad_rows=reading.skip_bad_rows), since, until)

    def within(self, rows: Rows) -> np.ndarray:
        assert rows.time is not None
        # A row whose time cannot be read stays, to be skipped and counted like any other bad row.
        return np.flatnonzero(rows.bad | ((rows.time >= self.since) & (rows.time < self.until)))


@dataclass(frozen=True)
class Draw:
    """Cut `total` rows into `size` runs of nearly equal length, and draw one row from each.

    Any range of rows can work out its own share, so the sample does not depend on how the input is cut.
    """

    total: int
    size: int
    seed: int

    def rows(self, start: int, count: int) -> np.ndarray:
        """The drawn rows among the `count` from `start`, counted from `start`."""
        first = start * self.size // self.total // DRAWS_PER_STREAM
        last = ((start + count) * self.size // self.total + 1) // DRAWS_PER_STREAM
        lots = [
            np.random.default_rng((self.seed, n)).random(DRAWS_PER_STREAM) for n in range(first, last + 1)
        ]
        runs = np.arange(first * DRAWS_PER_STREAM, (last + 1) * DRAWS_PER_STREAM + 1)
        edges = runs * self.total // self.size
        drawn = edges[:-1] + (np.concatenate(lots) * np.diff(edges)).astype(np.int64) - start
        return drawn[(drawn >= 0) & (drawn < count)]


@dataclass(frozen=True)
class _SelectedPiece(Piece):
    """The other rows are dropped before they are encoded, so that a fault in one of them stops nothing."""

    piece: Piece
    period: Period | None
    draw: Draw | None
    start: int  # Rows of the period that come before this piece.

    @property
    def share(self) -> float:
        return self.piece.share

    def read(self, columns: Sequence[str], coded: Collection[str] = ()) -> Batch:
        if not self.period:
            return self.piece.pick(columns, self._drawn, coded)
        batch = self.piece.read(list(dict.fromkeys([*columns, *self.period.clock.columns()])), coded)
        kept = self.period.within(self.period.clock.encode(batch))
        return batch.select(columns).take(kept[self._drawn(len(kept))])

    def count(self) -> int:
        return len(self._kept())

    def text(self, line_end: bytes = b"\n") -> RowText:
        return self.piece.text(line_end).take(self._kept())

    def _kept(self) -> np.ndarray:
        if not self.period:
            return self._drawn(self.piece.count())
        kept = self.period.within(self.piece.rows(self.period.clock))
        return kept[self._drawn(len(kept))]

    def _drawn(self, count: int) -> np.ndarray:
        return self.draw.rows(self.start, count) if self.draw else np.arange(count)


@dataclass(frozen=True)
class _SelectedPart(Part):
    part: Part
    period: Period | None
    draw: Draw | None = None
    starts: Sequence[int] = ()  # Each piece's `start`, which only a draw needs.

    def pieces(self) -> Iterator[Piece]:
        for number, piece in enumerate(self.part.pieces()):
            yield _SelectedPiece(piece, self.period, self.draw, self.starts[number] if self.draw else 0)

    def on_worker(self) -> Any:
        sent = self.part.on_worker()
        selected = partial(_SelectedPart, period=self.period, draw=self.draw, starts=self.starts)
        return self if sent is self.part else Task(None, selected, sent)


def select(
    parts: Sequence[Part], reading: Reading, roles: Roles, seed: int, scheduler: Scheduler
) -> Sequence[Part]:
    """Narrow the parts as `reading` asks. For a sample, the rows are counted first."""
    period = Period.of(reading, roles)
    in_period = [_SelectedPart(part, period) for part in parts] if period else parts
    if reading.sample is None:
        return in_period
    counts: list[tuple[int, int]] = []
    scheduler.stream(partial(_count, period), parts, counts.append)
    starts: list[list[int]] = [[] for _ in parts]
    total = 0
    for part, count in counts:
        starts[part].append(total)
        total += count
    if reading.sample >= total:
        return in_period
    draw = Draw(total, reading.sample, seed)
    return [_SelectedPart(part, period, draw, own) for part, own in zip(parts, starts, strict=True)]


def _count(period: Period | None, piece: Piece, position: Position) -> tuple[int, int]:
    return position[0], _SelectedPiece(piece, period, None, 0).count()


def open_period(
    files: list[InputFile],
    open_files: Callable[[list[InputFile]], FileSource],
    spec: Spec,
    reading: Reading,
    roles: Roles | None,
) -> FileSource:
    """Leave unopened the files whose folders say that they lie outside the period.

    The rows that are kept are still tested one by one, so in any doubt every file is opened.
    """
    folders = _folder_values(files) if reading.since or reading.until else {}
    if not folders or (spec.time and folded(spec.time) not in folders):
        return open_files(files)
    timing = Spec(time=spec.time, time_format=spec.time_format)
    clock = (roles or loose_roles(table_source(pa.table(folders)), timing)).clock()
    if clock.time is None or (time := folded(clock.time)) not in folders:
        return open_files(files)
    period = Period.of(reading, clock)
    assert period is not None
    dates = typed_batch(pa.table({clock.time: folders[time]}), "the folders' names", 0)
    kept = period.within(period.clock.encode(dates))
    source = open_files([files[at] for at in kept] or files[:1])
    if time in map(folded, source.partition_columns) and (roles or spec.time or _is_only_time(source, spec)):
        return source
    return open_files(files)


def _folder_values(files: list[InputFile]) -> dict[str, list[str | None]]:
    """Each file's value, in the columns that every file has a folder for."""
    rows = [{folded(key): value for key, value in file.partition.values} for file in files]
    keys = [key for key in rows[0] if all(key in row for row in rows) and any(row[key] for row in rows)]
    return {key: [row[key] for row in rows] for key in keys}


def _is_only_time(source: FileSource, spec: Spec) -> bool:
    time = loose_roles(source, spec).clock().time
    return time in source.partition_columns
