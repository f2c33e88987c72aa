"""The rows that an exact model reduces over: straight from the input, or from the spill."""

from collections import Counter
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add
from typing import Any

import dask
import numpy as np
from dask.task_spec import TaskRef

from streamclf.errors import StreamclfError
from streamclf.features.design import Design, Survey
from streamclf.features.encoder import Encoder
from streamclf.features.labels import choose_classes, class_codes, tally
from streamclf.features.rows import Rows
from streamclf.models.exact.contract import S, Terms
from streamclf.reading import SLICE_ROWS, Piece
from streamclf.running.graph import BRIEF, Graph, back
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.running.reduction import Subtotal, add_up
from streamclf.running.scheduler import Position
from streamclf.running.spill import Spill
from streamclf.training.order import mixed_slices, slice_count
from streamclf.training.store import SpillStore, Written, spill_piece

CELLS_AT_ONCE = 1 << 18  # Of a design matrix; about what a core's cache holds.
LEAST_ROWS_AT_ONCE = 2048
BLOCK_CELLS = 1 << 20
HELD_CELLS = 1 << 22


class Surprise(Exception):
    """The rows hold a class, level or gap that the first ones did not, so the design must wait for all."""


@dataclass(frozen=True)
class _Total:
    summary: Any = None  # None until there is a labelled row.
    tally: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "_Total") -> "_Total":
        summaries = [each.summary for each in (self, other) if each.summary is not None]
        return _Total(reduce(add, summaries) if summaries else None, self.tally + other.tally)


@dataclass(frozen=True)
class _Coder:
    design: Design
    classes: tuple[str, ...]

    def summarise(self, rows: Rows, summarise: Callable[[Terms], Any], size: int | None = None) -> _Total:
        """The labelled rows' terms are summarised `size` rows at a time."""
        size = size or max(LEAST_ROWS_AT_ONCE, CELLS_AT_ONCE // max(len(self.design.order), 1))
        codes = class_codes(rows, self.classes)
        total = _Total(None, tally(rows, codes))
        if np.any(codes < 0):
            rows, codes = rows.take(np.flatnonzero(codes >= 0)), codes[codes >= 0]
        for start in range(0, len(rows), size):
            own = slice(start, start + size)
            x = self.design.matrix(rows.tokens[own], rows.numbers[own], surveyed=True)
            weight, count = (None if each is None else each[own] for each in (rows.weight, rows.count))
            total += _Total(summarise(Terms(x, codes[own], weight, count)))
        return total


class _Rows:
    def __init__(self, data: Input, survey: Survey, observer: Observer) -> None:
        roles = survey.encoder.roles
        self.classes = choose_classes(survey.labels, roles.positive, roles.label)
        self.design = Design.of(survey, data.source.columns)
        named = self.design.terms(survey.encoder)
        if not named:
            raise StreamclfError(f"{data.source.name}: no column is left to fit on.")
        self.terms, self.columns = tuple(name for name, _ in named), tuple(column for _, column in named)
        self.inverse_probability = survey.encoder.weighting is not None
        self.tally: Counter[str] = Counter()  # Of the last pass.
        self._data, self._survey, self._observer = data, survey, observer
        self._coder = _Coder(self.design, self.classes)


class DirectRows(_Rows):
    """Reduces as it reads, with the design of the first rows. Raises `Surprise` if that is too narrow."""

    def reduce(self, summarise: Callable[[Terms], S], stage: str) -> S:
        coded = partial(self._coder.summarise, summarise=summarise)
        task = partial(_summarise_piece, self._survey, coded)
        parts = self._data.parts(self._survey.encoder.roles)
        total = add_up(self._data.scheduler, task, parts, partial(self._observer.progress, stage)) or _Total()
        self.tally = total.tally
        return total.summary


def _summarise_piece(
    head: Survey, summarise: Callable[[Rows], _Total], piece: Piece, position: Position
) -> Subtotal:
    rows = piece.rows(head.encoder)
    if not head.covers(Survey.of(head.encoder, rows)):
        raise Surprise
    total = summarise(rows)
    return Subtotal(total, total.tally["rows"])


def spill_and_survey(
    data: Input, encoder: Encoder, spill: Spill, observer: Observer, check_size: Callable[[int, int], None]
) -> tuple[SpillStore, Survey | None]:
    store = SpillStore("reading", observer)
    total: Survey | None = None

    def consume(result: tuple[Written, Survey]) -> None:
        nonlocal total
        store.add(result[0])
        total = result[1] if total is None else total + result[1]
        check_size(total.rows, len(total.present) + sum(len(each) - 1 for each in total.levels if each))

    data.scheduler.stream(partial(_survey_and_spill, encoder, spill), data.parts(encoder.roles), consume)
    return store, total


def _survey_and_spill(
    encoder: Encoder, spill: Spill, piece: Piece, position: Position
) -> tuple[Written, Survey]:
    rows = piece.rows(encoder)
    return spill_piece(spill, rows, piece, position), Survey.of(encoder, rows)


class SpilledRows(_Rows):
    """Reduces over blocks that depend only on the rows' numbers, so no sum depends on the file's format."""

    def __init__(self, store: SpillStore, data: Input, survey: Survey, observer: Observer) -> None:
        super().__init__(data, survey, observer)
        self._store, self.rows = store, survey.rows
        self.held_cells: int = dask.config.get("streamclf.held_cells", HELD_CELLS)

    def reduce(self, summarise: Callable[[Terms], S], stage: str) -> S:
        graph, scheduler = Graph(), self._data.scheduler
        slices = np.arange(slice_count(self._store.rows))
        size = max(1, BLOCK_CELLS // SLICE_ROWS // max(len(self._survey.encoder.encoded_columns), 16))
        so_far = graph.call(_Total)
        ticks: list[TaskRef] = []
        blocks, together = np.split(slices, slices[size::size]), scheduler.blocks_per_task
        for first in range(0, len(blocks), together):
            gate = back(ticks, max(2 * scheduler.threads // together, 2))
            reads = [self._store.read(graph, block, gate) for block in blocks[first : first + together]]
            summaries = [graph.then(rows, self._coder.summarise, summarise) for rows in reads]
            so_far = graph.call(sum, summaries, so_far, priority=BRIEF)
            ticks.append(graph.call(_rows_in, so_far, priority=BRIEF))

        def show(rows: int) -> None:
            self._observer.progress(stage, min(rows / self._store.rows, 1), rows)

        [total], _ = scheduler.run(graph, [so_far], watchers=dict.fromkeys(ticks, show))
        self.tally = total.tally
        return total.summary

    def sample(self, rows: int) -> Terms:
        while True:
            graph = Graph()
            slices = np.sort(mixed_slices(self._store.rows, 0)[: slice_count(rows)])
            task = graph.then(self._store.read(graph, slices, []), self._coder.summarise, copy, self.rows)
            [total], _ = self._data.scheduler.run(graph, [task])
            if total.summary is not None:
                return total.summary
            rows *= 2


def _rows_in(total: _Total) -> int:
    return total.tally["entries"]
