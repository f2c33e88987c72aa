"""The rows that an exact model reduces over: straight from the input, or from the spill."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from streamclf.errors import StreamclfError
from streamclf.features.design import Design, Survey
from streamclf.features.encoder import Encoder
from streamclf.features.labels import class_codes
from streamclf.features.numbers import parse_numbers
from streamclf.features.rows import Rows
from streamclf.models.exact.contract import S, Terms
from streamclf.reading import SLICE_ROWS, Batch, Piece
from streamclf.running.graph import Graph, back
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.running.scheduler import Position
from streamclf.running.spill import Spill
from streamclf.training.order import mixed_slices, slice_count
from streamclf.training.preparation import tally
from streamclf.training.store import SpillStore, Written, spill_rows

CELLS_AT_ONCE = 1 << 18  # Of a design matrix; about what a core's cache holds.
LEAST_ROWS_AT_ONCE = 2048
BLOCK_CELLS = 1 << 20


class NotANumber(Exception):
    """A column that looked like whole numbers holds text, so it is a category."""


class Surprise(Exception):
    """The rows hold a class, level or gap that the first ones did not, so the design must wait for all."""


@dataclass(frozen=True)
class Surveyor:
    encoder: Encoder
    presumed: tuple[str, ...]  # Columns that are numeric only because no text has been seen in them.
    skip_bad_rows: bool

    def survey(self, batch: Batch) -> tuple[Rows, Survey]:
        try:
            rows = self.encoder.encode(batch, True, self.skip_bad_rows)
        except StreamclfError:
            for name in self.presumed:
                if np.any(parse_numbers(batch.table.column(name), batch.decimal_comma)[1]):
                    raise NotANumber(name) from None
            raise
        return rows, Survey.of(self.encoder, batch, rows)

    def read(self, piece: Piece) -> tuple[Rows, Survey]:
        return self.survey(piece.read(self.encoder.columns(labelled=True)))


@dataclass(frozen=True)
class _Coder:
    design: Design
    classes: tuple[str, ...]

    def terms(self, rows: Rows, size: int) -> Iterator[Terms]:
        codes = class_codes(rows, self.classes)
        if np.any(codes < 0):
            rows, codes = rows.take(np.flatnonzero(codes >= 0)), codes[codes >= 0]
        for start in range(0, len(rows), size):
            own = slice(start, start + size)
            weight = None if rows.weight is None else rows.weight[own]
            yield Terms(
                self.design.matrix(rows.tokens[own], rows.numbers[own], surveyed=True), codes[own], weight
            )

    def summarise(self, summarise: Callable[[Terms], S], rows: Rows) -> tuple[S | None, Counter[str]]:
        size = max(LEAST_ROWS_AT_ONCE, CELLS_AT_ONCE // max(len(self.design.order), 1))
        return reduce(_add, map(summarise, self.terms(rows, size)), None), tally(
            rows, class_codes(rows, self.classes)
        )

    def all_terms(self, rows: Rows) -> Terms | None:
        return next(self.terms(rows, len(rows)), None)


def _add(left: Any, right: Any) -> Any:
    return right if left is None else left if right is None else add(left, right)


class _Rows:
    def __init__(self, data: Input, survey: Survey, classes: tuple[str, ...], observer: Observer) -> None:
        self.design = Design.of(survey, data.source.columns)
        named = self.design.terms(survey.encoder)
        self.terms, self.columns = tuple(name for name, _ in named), tuple(column for _, column in named)
        self.classes, self.weighted = classes, survey.encoder.roles.weight is not None
        self.inverse_probability = False
        self.tally: Counter[str] = Counter()
        self._data, self._survey, self._observer = data, survey, observer
        self._coder = _Coder(self.design, classes)

    @property
    def rows(self) -> int:
        return self._survey.rows


class DirectRows(_Rows):
    """Reduces as it reads, with the design of the first rows. Raises `Surprise` if that is too narrow."""

    def __init__(
        self, data: Input, surveyor: Surveyor, head: Survey, classes: tuple[str, ...], observer: Observer
    ) -> None:
        super().__init__(data, head, classes, observer)
        self._surveyor = surveyor

    def reduce(self, summarise: Callable[[Terms], S], stage: str) -> S:
        total: Any = None
        done = 0.0

        def consume(result: tuple[Any, Counter[str], float]) -> None:
            nonlocal total, done
            total, done = _add(total, result[0]), done + result[2]
            self.tally.update(result[1])
            self._observer.progress(stage, done, self.tally["rows"])

        task = partial(_summarise_piece, self._surveyor, self._survey, self._coder, summarise)
        self._data.scheduler.stream(task, self._data.parts(self._survey.encoder.roles), consume)
        return total

    def sample(self, rows: int) -> Terms:
        raise NotImplementedError


def _summarise_piece(
    surveyor: Surveyor,
    head: Survey,
    coder: _Coder,
    summarise: Callable[[Terms], S],
    piece: Piece,
    position: Position,
) -> tuple[S | None, Counter[str], float]:
    rows, survey = surveyor.read(piece)
    if not head.covers(survey):
        raise Surprise
    return *coder.summarise(summarise, rows), piece.share


def spill_and_survey(
    data: Input, surveyor: Surveyor, spill: Spill, observer: Observer, check_size: Callable[[int, int], None]
) -> tuple[SpillStore, Survey | None]:
    store, total = SpillStore("reading", observer), None

    def consume(result: tuple[Written, Survey]) -> None:
        nonlocal total
        store.add(result[0])
        total = _add(total, result[1])
        check_size(total.rows, len(total.sums) + sum(len(each) - 1 for each in total.levels if each))

    data.scheduler.stream(partial(_spill_piece, surveyor, spill), data.parts(surveyor.encoder.roles), consume)
    return store, total


def _spill_piece(
    surveyor: Surveyor, spill: Spill, piece: Piece, position: Position
) -> tuple[Written, Survey]:
    rows, survey = surveyor.read(piece)
    return spill_rows(spill, rows, "{}-{}".format(*position), piece.share, position == (0, 0)), survey


class SpilledRows(_Rows):
    """Reduces over blocks that depend only on the rows' numbers, so no sum depends on the file's format."""

    def __init__(
        self, data: Input, store: SpillStore, survey: Survey, classes: tuple[str, ...], observer: Observer
    ) -> None:
        super().__init__(data, survey, classes, observer)
        self._store = store

    def reduce(self, summarise: Callable[[Terms], S], stage: str) -> S:
        graph, scheduler = Graph(), self._data.scheduler
        slices = np.arange(slice_count(self._store.rows))
        size = max(1, BLOCK_CELLS // SLICE_ROWS // max(len(self._survey.encoder.columns(True)), 16))
        totals: list[TaskRef] = []
        ticks: list[TaskRef] = []
        for block in np.split(slices, slices[size::size]):
            rows = self._store.read(graph, block, back(ticks, 2 * scheduler.threads))
            summary = graph.call(self._coder.summarise, summarise, rows)
            totals.append(graph.call(_accumulate, totals[-1] if totals else (None, Counter()), summary))
            ticks.append(graph.call(_rows_so_far, totals[-1]))

        def show(rows: int) -> None:
            self._observer.progress(stage, rows / self.rows, rows)

        [(total, self.tally)], _ = scheduler.run(graph, totals[-1:], watchers=dict.fromkeys(ticks, show))
        return total

    def sample(self, rows: int) -> Terms:
        while True:
            graph = Graph()
            slices = np.sort(mixed_slices(self._store.rows, 0)[: slice_count(rows)])
            [terms], _ = self._data.scheduler.run(
                graph, [graph.call(self._coder.all_terms, self._store.read(graph, slices, []))]
            )
            if terms is not None:
                return terms
            rows *= 2


def _accumulate(
    total: tuple[Any, Counter[str]], summary: tuple[Any, Counter[str]]
) -> tuple[Any, Counter[str]]:
    return _add(total[0], summary[0]), total[1] + summary[1]


def _rows_so_far(total: tuple[Any, Counter[str]]) -> int:
    return total[1]["rows"]
