"""Cut a log into periods of time. It is read once, in any order, and each period's rows go to the spill."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import gcd
from operator import iadd

import numpy as np
from dask.task_spec import TaskRef

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder, word_notes
from streamclf.features.rows import NO_LABEL, NO_TIME, Rows
from streamclf.reading import Piece
from streamclf.reading.spill import Spill
from streamclf.running.graph import Graph
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.running.reduction import Subtotal, add_up
from streamclf.running.scheduler import Position
from streamclf.scoring.groups import group_keys
from streamclf.scoring.measurement import baseline_probabilities
from streamclf.training.fading import SECONDS
from streamclf.training.order import DAY, plausible_times
from streamclf.training.store import SpillStore, Written, spill_rows

MAX_PERIODS = 5000
_TIMES_JUDGED = 10_000


def seconds_in(duration: str, flag: str) -> int:
    match = re.fullmatch(rf"(\d{{1,6}}) ?({'|'.join(SECONDS)})", str(duration).strip().lower())
    if not match:
        raise StreamclfError(
            f"{flag} is {duration!r}; it must be a whole number with a unit ({', '.join(SECONDS)}), "
            "such as 6h, 1d or 1w."
        )
    return int(match[1]) * SECONDS[match[2]]


@dataclass(frozen=True)
class _Cut:
    """One piece's rows in one interval."""

    first: int  # The earliest time, and then the latest.
    last: int
    count: int
    weights: Counter[str]  # By label.
    rows: Written
    extras: Written | None


@dataclass
class Period:
    start: int
    end: int
    rows: SpillStore = field(default_factory=lambda: SpillStore("", Observer()))
    # For the same rows, what is measured with but not learned: the group's key as the tokens, and the
    # baseline column as the number.
    extras: SpillStore = field(default_factory=lambda: SpillStore("", Observer()))
    weights: Counter[str] = field(default_factory=Counter)  # By label.

    def read(self, graph: Graph, slices: np.ndarray, after: list[TaskRef]) -> TaskRef:
        """As `Store.read`, but the task gives a list: the rows, and their extras if they have any."""
        stores = [self.rows, self.extras] if self.extras.rows else [self.rows]
        return graph.call(list, [store.read(graph, slices, after) for store in stores])


def cut_periods(
    data: Input,
    encoder: Encoder,
    every: int,
    group: str | None,
    baseline_column: str | None,
    spill: Spill,
    observer: Observer,
) -> tuple[list[Period], Counter[str]]:
    """The periods that have rows, counted from the log's first midnight, and how many rows were left out."""
    keep = tuple(dict.fromkeys(filter(None, (group, baseline_column))))
    cutter = _Cutter(data.encoder(encoder, keep=keep), every, group, baseline_column, spill)
    found = add_up(
        data.scheduler,
        cutter.cut,
        data.parts(encoder.roles),
        lambda done, rows: observer.progress("reading", done, rows),
        combine=lambda total, more: list(map(iadd, total, more)),
    )
    cuts, left_out, words = found or ([], Counter[str](), Counter[str]())
    if not cuts:
        raise StreamclfError(f"{data.source.name}: no rows with a label and a time{data.reading.why_none}.")
    for note in word_notes(words):
        observer.note(note)
    earliest, latest = _plausible_span(cuts)
    timely = [cut for cut in cuts if cut.last >= earliest and cut.first <= latest]
    left_out["undated_rows"] += sum(cut.count for cut in cuts) - sum(cut.count for cut in timely)
    origin, by_start = min(cut.first for cut in timely) // DAY * DAY, defaultdict(list)
    for cut in timely:
        by_start[cut.first - (cut.first - origin) % every].append(cut)
    _check_count(len(by_start))
    return [_joined(Period(start, start + every), by_start[start]) for start in sorted(by_start)], left_out


def _plausible_span(cuts: list[_Cut]) -> tuple[int, ...]:
    """A stray row from 1970 would otherwise be the first period, and settle the model's features."""
    counts = np.array([cut.count for cut in cuts])
    repeats = np.ceil(counts * (_TIMES_JUDGED / counts.sum())).astype(np.intp)
    return plausible_times(np.repeat([(cut.first, cut.last) for cut in cuts], repeats, axis=0).ravel())


def _joined(period: Period, cuts: list[_Cut]) -> Period:
    for cut in cuts:
        period.rows.add(cut.rows)
        period.weights.update(cut.weights)
        if cut.extras:
            period.extras.add(cut.extras)
    return period


def _check_count(periods: int) -> None:
    if periods > MAX_PERIODS:
        raise StreamclfError(
            f"The log has more than {MAX_PERIODS:,} periods. Raise --every, or narrow it with --since."
        )


@dataclass(frozen=True)
class _Cutter:
    encoder: Encoder
    every: int  # Seconds.
    group: str | None
    baseline_column: str | None
    spill: Spill

    @property
    def interval(self) -> int:
        """Periods are whole intervals, whichever midnight turns out to be the first."""
        return gcd(self.every, DAY)

    def cut(self, piece: Piece, position: Position) -> Subtotal:
        rows = piece.rows(self.encoder)
        assert rows.time is not None
        labelled = (rows.label != NO_LABEL) & ~rows.bad
        extras = self._extras(rows, labelled) if self.encoder.keep else None
        bad = rows.bad if extras is None else rows.bad | extras.bad
        masks = {"bad_rows": bad, "blank_labels": ~(labelled | bad)}
        masks["undated_rows"] = labelled & ~bad & (rows.time == NO_TIME)
        used = np.flatnonzero(~np.any(list(masks.values()), axis=0))
        intervals = rows.time[used] // self.interval
        order = np.argsort(intervals, kind="stable")
        edges = 1 + np.flatnonzero(np.diff(intervals[order]))
        _check_count(len(edges) * self.interval // self.every)
        cuts = [
            self._write(rows, extras, places, "{}-{}-{}".format(*position, number), piece.share, position)
            for number, places in enumerate(np.split(used[order], edges) if len(used) else ())
        ]
        left_out = Counter({name: int(np.count_nonzero(mask)) for name, mask in masks.items()})
        return Subtotal([cuts, left_out, rows.words], len(rows))

    def _extras(self, rows: Rows, labelled: np.ndarray) -> Rows:
        keys, positive, bad = np.zeros(len(rows), np.uint64), np.zeros(len(rows)), np.zeros(len(rows), bool)
        if self.group:
            keys = group_keys(rows.kept, self.group, self.encoder.roles.notation)
        if self.baseline_column:
            skip = self.encoder.skip_bad_rows
            positive, bad = baseline_probabilities(rows.kept, self.baseline_column, labelled, skip)
        return Rows(keys[:, None], positive[:, None], bad)

    def _write(
        self, rows: Rows, extras: Rows | None, places: np.ndarray, name: str, share: float, position: Position
    ) -> _Cut:
        share, is_first = share * len(places) / len(rows), position == (0, 0)
        rows = rows if len(places) == len(rows) else rows.take(places)
        assert rows.time is not None and rows.label is not None
        weights = Counter[str]()
        for key, label in rows.label_names.items():
            if (own := rows.label == key).any():
                weights[label] = own.sum() if rows.weight is None else rows.weight[own].sum(dtype=np.float64)
        return _Cut(
            int(rows.time.min()),
            int(rows.time.max()),
            len(rows),
            weights,
            spill_rows(self.spill, rows, name, share, is_first),
            spill_rows(self.spill, extras.take(places), f"{name}-extras", share, False) if extras else None,
        )
