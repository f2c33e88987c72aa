"""Encoded rows by slice: straight from plain text, and through the spill from anything else."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
from dask.task_spec import TaskRef

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.rows import Rows
from streamclf.reading import SLICE_ROWS, Piece, SliceIndex
from streamclf.training.graph import Graph
from streamclf.training.inputs import Input
from streamclf.training.job import Observer
from streamclf.training.order import slice_count
from streamclf.training.scheduler import Position, Threads
from streamclf.training.spill import Spilled, read_spilled

HEADS_PER_TASK = 16_384


@dataclass(frozen=True)
class PieceEncoder:
    encoder: Encoder
    skip_bad_rows: bool
    labelled: bool = True

    def encode(self, piece: Piece) -> Rows:
        return self.encoder.encode(
            piece.read(self.encoder.columns(self.labelled)), self.labelled, self.skip_bad_rows
        )


class Store(Protocol):
    @property
    def rows(self) -> int: ...

    def read(self, graph: Graph, slices: np.ndarray, after: list[TaskRef]) -> TaskRef:
        """Add the tasks that give the `Rows` of these slices."""

    def head_times(self) -> np.ndarray:
        """The declared time of each slice's first row."""


@contextmanager
def open_store(data: Input, encoder: Encoder, observer: Observer) -> Iterator[Store]:
    piece_encoder = PieceEncoder(encoder, data.reading.skip_bad_rows)
    if (index := data.slice_index()) is not None:
        yield _TextStore(index, piece_encoder, data.scheduler)
        return
    try:
        folder = tempfile.TemporaryDirectory(prefix="streamclf-", dir=data.running.temp_dir)
    except OSError as error:
        raise StreamclfError(
            f"Cannot keep temporary files in {error.filename}: {error.strerror}. Set --temp-dir."
        ) from None
    with folder:
        store = _SpillStore(observer)
        data.scheduler.stream(
            partial(_spill, piece_encoder, Path(folder.name)), data.parts(encoder.roles), store.add
        )
        yield store


@dataclass(frozen=True)
class _TextStore:
    index: SliceIndex
    encoder: PieceEncoder
    scheduler: Threads

    @property
    def rows(self) -> int:
        return self.index.rows

    def read(self, graph: Graph, slices: np.ndarray, after: list[TaskRef]) -> TaskRef:
        return graph.call(self.encoder.encode, self.index.take(slices), after=after)

    def head_times(self) -> np.ndarray:
        slices = np.arange(slice_count(self.rows))
        heads = [self.index.heads(some) for some in np.split(slices, slices[::HEADS_PER_TASK][1:])]
        return np.concatenate(self.scheduler.map(partial(_times, self.encoder), heads))


def _times(encoder: PieceEncoder, piece: Piece) -> np.ndarray | None:
    return encoder.encode(piece).time


def _spill(
    encoder: PieceEncoder, folder: Path, piece: Piece, position: Position
) -> tuple[Spilled, float, np.ndarray | None]:
    rows = encoder.encode(piece)
    # Only the first piece speaks for the whole input; later ones need room just for themselves.
    share = piece.share if position == (0, 0) else 1
    return Spilled.write(rows, folder / "{}-{}".format(*position), share), piece.share, rows.time


class _SpillStore:
    def __init__(self, observer: Observer) -> None:
        self.rows = 0
        self._observer = observer
        self._done = 0.0
        self._pieces: list[Spilled] = []
        self._starts: list[int] = []
        self._head_times: list[np.ndarray] = []

    def add(self, summary: tuple[Spilled, float, np.ndarray | None]) -> None:
        spilled, share, times = summary
        if spilled.rows:
            self._pieces.append(spilled)
            self._starts.append(self.rows)
        if times is not None:
            self._head_times.append(times[-self.rows % SLICE_ROWS :: SLICE_ROWS].copy())
        self.rows += spilled.rows
        self._done += share
        self._observer.progress("reading", self._done, self.rows)

    def read(self, graph: Graph, slices: np.ndarray, after: list[TaskRef]) -> TaskRef:
        runs: dict[int, list[tuple[int, int]]] = {}
        firsts = slices * SLICE_ROWS
        numbers = np.searchsorted(self._starts, firsts, side="right") - 1
        for row, number in zip(firsts.tolist(), numbers.tolist(), strict=True):
            end = min(row + SLICE_ROWS, self.rows)
            while row < end:
                start = self._starts[number]
                stop = min(end, start + self._pieces[number].rows)
                runs.setdefault(number, []).append((row - start, stop - start))
                row, number = stop, number + 1
        wanted = tuple((self._pieces[number], ranges) for number, ranges in runs.items())
        return graph.call(read_spilled, wanted, after=after)

    def head_times(self) -> np.ndarray:
        return np.concatenate(self._head_times)
