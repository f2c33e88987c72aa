"""Encoded rows by slice: straight from plain text or a table, or through the spill."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any, Protocol

import numpy as np
from dask.task_spec import TaskRef

from streamclf.features.encoder import Encoder
from streamclf.features.rows import Rows
from streamclf.reading import SLICE_ROWS, Piece, SliceIndex
from streamclf.running.graph import Graph, back
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.running.scheduler import Position, Scheduler
from streamclf.running.spill import Spill, Spilled, read_spilled, write_spilled
from streamclf.training.order import moments, slice_count

HEADS_PER_TASK = 16_384
MOST_PARSES = 2  # For more passes, the time that the spill saves is worth its room on the disk.
TEXT_BYTES_AT_ONCE = 16 << 20  # A block of long rows is parsed in parts: only its encoded rows are small.


class Store(Protocol):
    @property
    def rows(self) -> int: ...

    def read(self, graph: Graph, slices: np.ndarray, after: list[TaskRef]) -> TaskRef:
        """Add the tasks that give the `Rows` of these slices."""

    def heads(self) -> np.ndarray:
        """The `moments` of each slice's first row."""


ReadBlock = Callable[[Graph, np.ndarray, list[TaskRef]], TaskRef]


def summarise_blocks(
    read: ReadBlock,
    blocks: Sequence[np.ndarray],
    function: Callable[[Rows, np.ndarray], Any],
    scheduler: Scheduler,
) -> list[Any]:
    """What `function` makes of each block's rows and slices."""
    graph = Graph()
    results: list[TaskRef] = []
    for slices in blocks:
        results.append(
            graph.then(read(graph, slices, back(results, 2 * scheduler.threads)), function, slices)
        )
    return scheduler.run(graph, results)[0]


@dataclass(frozen=True)
class Recoded:
    store: Store
    recode: Callable[[Rows], Rows]  # It keeps each row in its place, and at its time.

    @property
    def rows(self) -> int:
        return self.store.rows

    def read(self, graph: Graph, slices: np.ndarray, after: list[TaskRef]) -> TaskRef:
        return graph.then(self.store.read(graph, slices, after), self.recode)

    def heads(self) -> np.ndarray:
        return self.store.heads()


@dataclass(frozen=True)
class Stored(Input):
    """An input whose selected rows have been encoded already."""

    store: Store


def open_store(data: Input, encoder: Encoder, passes: int, spill: Spill, observer: Observer) -> Store:
    if isinstance(data, Stored):
        return data.store
    # By outcome, a slice of the input is not a slice of rows.
    if passes <= MOST_PARSES and not encoder.roles.trials and (index := data.slice_index()) is not None:
        return _SliceStore(index, data.encoder(encoder), data.scheduler)
    return spill_store(data, encoder, spill, observer)


def spill_store(data: Input, encoder: Encoder, spill: Spill, observer: Observer) -> "SpillStore":
    store = SpillStore("reading", observer)
    parts = data.parts(encoder.roles)
    data.scheduler.stream(partial(_encode_and_spill, data.encoder(encoder), spill), parts, store.add)
    return store


@dataclass(frozen=True)
class _SliceStore:
    index: SliceIndex
    encoder: Encoder
    scheduler: Scheduler

    @property
    def rows(self) -> int:
        return self.index.rows

    def read(self, graph: Graph, slices: np.ndarray, after: list[TaskRef]) -> TaskRef:
        piece = self.index.take(slices)
        size = piece.share * self.index.size
        if size <= TEXT_BYTES_AT_ONCE:
            return graph.call(_rows, self.encoder, piece, after=after)
        parts = np.array_split(slices, min(ceil(size / TEXT_BYTES_AT_ONCE), len(slices)))
        encoded = [graph.call(_rows, self.encoder, self.index.take(part), after=after) for part in parts]
        return graph.call(Rows.join, encoded)

    def heads(self) -> np.ndarray:
        slices = np.arange(slice_count(self.rows))
        heads = [self.index.heads(some) for some in np.split(slices, slices[::HEADS_PER_TASK][1:])]
        return np.concatenate(self.scheduler.map(partial(_times, self.encoder), heads))


def _rows(encoder: Encoder, piece: Piece) -> Rows:
    return piece.rows(encoder)


def _times(encoder: Encoder, piece: Piece) -> np.ndarray:
    return moments(piece.rows(encoder))


Written = tuple[Spilled, float, np.ndarray | None]  # Also their share of the input, and their `moments`.


def spill_rows(spill: Spill, rows: Rows, name: str, share: float, first: bool) -> Written:
    # Only the first rows speak for the whole input; later ones need room just for themselves.
    ordered = rows.time is not None or rows.group is not None
    return write_spilled(spill, rows, name, share if first else 1), share, moments(rows) if ordered else None


def spill_piece(spill: Spill, rows: Rows, piece: Piece, position: Position) -> Written:
    return spill_rows(spill, rows, "{}-{}".format(*position), piece.share, position == (0, 0))


def _encode_and_spill(encoder: Encoder, spill: Spill, piece: Piece, position: Position) -> Written:
    return spill_piece(spill, piece.rows(encoder), piece, position)


class SpillStore:
    def __init__(self, stage: str, observer: Observer) -> None:
        self.rows = 0
        self._stage, self._observer = stage, observer
        self._done = 0.0
        self._pieces: list[Spilled] = []
        self._starts: list[int] = []
        self._heads: list[np.ndarray] = []

    @property
    def labels(self) -> set[str]:
        return {name for piece in self._pieces for name in piece.label_names.values()}

    def add(self, summary: Written) -> None:
        spilled, share, times = summary
        if spilled.rows:
            self._pieces.append(spilled)
            self._starts.append(self.rows)
        if times is not None:
            self._heads.append(times[-self.rows % SLICE_ROWS :: SLICE_ROWS].copy())
        self.rows += spilled.rows
        self._done += share
        self._observer.progress(self._stage, self._done, self.rows)

    def read(self, graph: Graph, slices: np.ndarray, after: list[TaskRef]) -> TaskRef:
        wanted = self._ranges(slices)
        hosts = list(dict.fromkeys(piece.host for piece, _ in wanted))
        reads = [
            graph.call(
                read_spilled, tuple(run for run in wanted if run[0].host == host), after=after, host=host
            )
            for host in hosts
        ]
        if len(reads) == 1:
            return reads[0]
        owners = np.array([hosts.index(piece.host) for piece, _ in wanted])
        sizes = np.array([np.diff(ranges).sum() for _, ranges in wanted])
        return graph.call(_interleave, reads, owners, sizes)

    def heads(self) -> np.ndarray:
        return np.concatenate(self._heads)

    def _ranges(self, slices: np.ndarray) -> list[tuple[Spilled, np.ndarray]]:
        """The (start, stop) rows that each piece holds of these slices. Neighbours make one range."""
        firsts = slices[np.diff(slices, prepend=-2) != 1] * SLICE_ROWS
        ends = np.minimum((slices[np.diff(slices, append=-2) != 1] + 1) * SLICE_ROWS, self.rows)
        numbers = np.searchsorted(self._starts, firsts, side="right") - 1
        ranges: dict[int, list[tuple[int, int]]] = {}
        for row, end, number in zip(firsts.tolist(), ends.tolist(), numbers.tolist(), strict=True):
            while row < end:
                start = self._starts[number]
                stop = min(end, start + self._pieces[number].rows)
                ranges.setdefault(number, []).append((row - start, stop - start))
                row, number = stop, number + 1
        return [(self._pieces[number], np.array(own)) for number, own in ranges.items()]


def _interleave(by_host: list[Rows], owners: np.ndarray, sizes: np.ndarray) -> Rows:
    """Put rows back in their pieces' order. Piece `i` gave `sizes[i]` rows, read by host `owners[i]`."""
    places = np.argsort(np.repeat(owners, sizes), kind="stable")
    return Rows.join(by_host).take(np.argsort(places))
