"""A sample of slices from all over the input, and what it shows of how the rows must be arranged."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from operator import getitem
from typing import Any
from uuid import uuid4

import numpy as np
from dask.task_spec import TaskRef

from streamclf.features.encoder import Encoder
from streamclf.features.labels import class_codes
from streamclf.features.rows import Rows
from streamclf.models.fingerprints import Fingerprints, hash_rows, sampling_limit
from streamclf.models.history import joined
from streamclf.reading import SLICE_ROWS
from streamclf.running.graph import Graph, back
from streamclf.running.job import Observer, Status
from streamclf.running.scheduler import Scheduler
from streamclf.running.spill import Spill
from streamclf.training import copies, late
from streamclf.training.copies import Counts
from streamclf.training.order import (
    LOT_BITS,
    deal_blocks,
    is_in_order,
    moments,
    plausible_times,
    shuffled,
    slice_count,
    sorted_by_label,
    timely,
)
from streamclf.training.plan import Plan, Sizes
from streamclf.training.state import Config
from streamclf.training.store import (
    ReadBlock,
    Recoded,
    SpillStore,
    Store,
    Written,
    spill_rows,
    summarise_blocks,
)

MOST_SORTS = 3  # Each narrows the span of a slice 256 times.
KEYED_ROWS = 1 << 16
MAX_EARLY_ROWS = 4096  # More than this are not stragglers: the log is not in time order.
RECENT_POSITIVES = 3000  # A large log's last day is judged by enough slices to hold so many.
LEAST_SLICES, MOST_SLICES = 128, 4096


@dataclass(frozen=True)
class Sample:
    store: Store  # The whole input.
    plan: Plan
    rows: Any  # The `Rows` of `plan.sample`, or on a cluster their future.
    labels: set[str]  # Those that it shows.
    spill: Spill
    classes: tuple[str, ...] = ()
    # Of the input as it came, unless the first pass is to take them.
    fingerprints: Fingerprints | None = None
    rates: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # As in `History`.

    @staticmethod
    def draw(config: Config, store: Store, spill: Spill, plan: Plan) -> "Sample":
        graph = Graph()
        rows = graph.call(Rows.join, [store.read(graph, slices, []) for slices in plan.sample_blocks()])
        found = graph.call(_labels, rows), graph.call(_plausible_times, rows, plan)
        [labels, times], [kept] = config.scheduler.run(graph, found, keep=[rows])
        return Sample(store, plan.within(times), kept, labels, spill)

    def arranged(self, config: Config) -> "Sample":
        """The sample of the input as it is to be learned: counts expanded, groups together, and in order."""
        scheduler, sample = config.scheduler, self
        if counts := self._counts(config):
            sample = self._remixed(config, counts.expanded)
        elif config.encoder.roles.group:
            sample = self._grouped(config, None)
        elif (key := self._key_of_copies(config)) is not None:
            config.observer.note(
                Status("Many rows are copies of others, with the same label. They are held out together.")
            )
            sample = self._grouped(config, key)
        if counts and config.encoder.roles.group:
            sample = sample._grouped(config, None)
        if not sample.plan.whole and sample.plan.grouped and not sample.plan.timed:
            sample = sample._remixed(config)
        for _ in range(0 if sample.plan.whole else MOST_SORTS):
            if not scheduler.call(
                _needs_remix, sample.rows, sample.plan, sample is self, len(self.classes) > 2
            ):
                break
            sample = sample._remixed(config)
        return sample._without_late_rows(config)

    def fingerprinted(self, config: Config) -> "Sample":
        if self.fingerprints is not None:
            return self
        found = self.summarise(config, partial(_fingerprints, self.plan.rows))
        return replace(self, fingerprints=Fingerprints.join(found))

    def recoded(self, config: Config, recode: Callable[[Rows], Rows]) -> "Sample":
        """With `recode`, which keeps each row in its place, applied to whatever is read."""
        graph = Graph()
        _, [rows] = config.scheduler.run(graph, [], keep=[graph.call(recode, self.rows)])
        return replace(self, store=Recoded(self.store, recode), rows=rows)

    def summarise(self, config: Config, function: Callable[[Rows, np.ndarray], Any]) -> list[Any]:
        """Call it with each block's rows and slices."""
        return summarise_blocks(self.read, self.plan.blocks(), function, config.scheduler)

    def read(self, graph: Graph, slices: np.ndarray, after: list[TaskRef]) -> TaskRef:
        """As `Store.read`, but an input of one block is its own sample, and is not read again."""
        if self.plan.whole:
            return graph.call(Rows.join, [self.rows], after=after)
        return self.store.read(graph, slices, after)

    def _counts(self, config: Config) -> Counts | None:
        call = config.scheduler.call
        if config.encoder.roles.trials:
            return Counts(1.0, 0.0)
        if not config.encoder.roles.weight or not (counts := call(Counts.suspected, self.rows)):
            return None
        return call(counts.confirmed, self.rows, *self._by_keys(config, [None]))

    def _key_of_copies(self, config: Config) -> np.ndarray | None:
        keys = config.scheduler.call(_suspected_keys, self.rows, config.encoder)
        for key, rows in zip(keys, self._by_keys(config, keys) if keys else (), strict=True):
            if config.scheduler.call(_are_copies, rows, key):
                return key
        return None

    def _by_keys(self, config: Config, keys: list[Any]) -> list[Any]:
        """For each set of columns, every row that has one of a sample of their values."""
        if self.plan.whole:
            return [self.rows] * len(keys)
        limit = sampling_limit(self.plan.rows, self.plan.sized(KEYED_ROWS))
        most = 8 * self.plan.sized(KEYED_ROWS) // len(self.plan.blocks())
        return list(
            map(Rows.join, zip(*self.summarise(config, partial(_keyed, keys, limit, most)), strict=True))
        )

    def _grouped(self, config: Config, key: np.ndarray | None) -> "Sample":
        sample = self.recoded(config, partial(copies.with_groups, key=key))
        return replace(sample, plan=replace(self.plan, grouped=True, declared_groups=key is None))

    def _remixed(self, config: Config, recode: Callable[[Rows], Rows] | None = None) -> "Sample":
        fingerprints = self.fingerprinted(config).fingerprints
        store = _remix(self.read, self.plan, recode, self.spill, config.scheduler, config.observer)
        heads = store.heads() if self.plan.timed or self.plan.grouped else None
        drawn = Sample.draw(config, store, self.spill, replace(self.plan, rows=store.rows, heads=heads))
        return replace(drawn, classes=self.classes, fingerprints=fingerprints)

    def _without_late_rows(self, config: Config) -> "Sample":
        plan, scheduler, history = self.plan, config.scheduler, config.history
        if not plan.timed or len(self.classes) > 2:
            return self
        count = partial(_count_by_time, self.classes, plan)
        counts = scheduler.call(count, self.rows, plan.sample)
        if not plan.whole and counts[:, 2].any():
            recent = np.setdiff1d(_recent_slices(plan, counts), plan.sample)
            blocks = deal_blocks(recent, plan.sized(plan.sizes.block)) if len(recent) else []
            counts = joined(counts, *summarise_blocks(self.read, blocks, count, scheduler))
        until = None
        if len(counts) and not config.force:
            until = late.complete_until(joined(history.rates[history.rates[:, 0] <= counts[-1, 0]], counts))
        # With no history, most of the log is the best guide to what is usual.
        if until is None or (not history.counts["rows"] and _share_from(plan, until, counts) > 0.5):
            return replace(self, rates=counts)
        return replace(self, plan=plan.before(until), rates=counts[counts[:, 0] < until])


def plan_for(config: Config, store: Store, holdout: float) -> Plan:
    encoder, running = config.encoder, config.data.running
    return Plan(
        rows=store.rows,
        columns=encoder.width,
        seed=running.seed,
        heads=store.heads() if encoder.roles.time else None,
        chunk_rows=running.chunk_rows,
        holdout=holdout,
        sizes=Sizes.configured(),
        timed=bool(encoder.roles.time),
        lagged=bool(config.parameters.lag),
    )


def _labels(rows: Rows) -> set[str]:
    return set(rows.label_names.values())


def _plausible_times(rows: Rows, plan: Plan) -> tuple[int, ...]:
    if rows.time is None or plan.heads is None:
        return ()
    return plausible_times(rows.time if plan.whole else plan.heads[:, 0])


def _fingerprints(total: int, rows: Rows, slices: np.ndarray) -> Fingerprints:
    return Fingerprints.of(rows, slices, total)


def _suspected_keys(rows: Rows, encoder: Encoder) -> list[np.ndarray]:
    return copies.suspected_keys(copies.labelled(rows), encoder.has_token)


def _are_copies(rows: Rows, key: np.ndarray) -> bool:
    return copies.are_copies(copies.labelled(rows), key)


def _keyed(keys: list[Any], limit: int, most: int, rows: Rows, slices: np.ndarray) -> list[Rows]:
    """`most` rows bound the memory where a very common value is drawn."""
    return [rows.take(np.flatnonzero(hash_rows(rows, key) <= np.uint64(limit))[:most]) for key in keys]


def _needs_remix(rows: Rows, plan: Plan, as_it_came: bool, many_classes: bool) -> bool:
    assert rows.label is not None
    if plan.heads is not None:
        blur = len(plan.blocks()[0]) // (1 if plan.timed else 16)  # Few groups may straddle two blocks.
        own = plan.heads[np.repeat(plan.sample, SLICE_ROWS)[: len(rows)], 0]
        if not is_in_order(moments(plan.timely(rows))[:, 0], own, plan.heads[:, 0], blur):
            return True
    sides = (rows.label == token for token in np.unique(rows.label)) if many_classes else [rows.label]
    return as_it_came and any(map(sorted_by_label, sides))


def _count_by_time(classes: tuple[str, ...], plan: Plan, rows: Rows, slices: np.ndarray) -> np.ndarray:
    codes, times = class_codes(rows, classes), plan.timely(rows).time
    assert times is not None
    used = codes >= 0
    return late.counts_by_time(
        times[used], codes[used] > 0, None if rows.weight is None else rows.weight[used]
    )


def _recent_slices(plan: Plan, counts: np.ndarray) -> np.ndarray:
    """Some of the last day's, ever closer together towards its end."""
    assert plan.heads is not None
    order = np.argsort(-plan.heads[:, 0].astype(np.float64), kind="stable")
    order = order[plan.heads[order, 1] > 0]
    day = order[plan.heads[order, 0] > plan.heads[order[:1], 0] - late.DAY] if len(order) else order
    wanted = RECENT_POSITIVES * counts[:, 1].sum() / counts[:, 2].sum() / SLICE_ROWS
    steps = np.linspace(0, 1, int(np.clip(wanted, LEAST_SLICES, MOST_SLICES)), endpoint=False)
    return day[(steps**2 * len(day)).astype(np.intp)] if len(day) else day


def _share_from(plan: Plan, time: int, counts: np.ndarray) -> float:
    assert plan.heads is not None
    if plan.whole:
        return counts[counts[:, 0] >= time, 1].sum() / counts[:, 1].sum()
    return float(np.mean(plan.heads[:, 0] >= time))


def _remix(
    read: ReadBlock,
    plan: Plan,
    recode: Callable[[Rows], Rows] | None,
    spill: Spill,
    scheduler: Scheduler,
    observer: Observer,
) -> Store:
    """Shuffle each block, or put it in order, and spill it. `recode` may change the number of its rows.

    A slice of input that is sorted by label holds one class, and whatever else its rows share would seem to
    predict it; a slice of the spill holds rows from all over. If rows have an order, it covers a narrow span.
    """
    if (
        plan.heads is not None and plan.timed
    ):  # Where time falls within a slice, the slice goes with the earlier time.
        earliest = plan.heads.copy()
        earliest[:-1, 0] = np.minimum(plan.heads[:-1, 0], plan.heads[1:, 0])
        plan = replace(plan, heads=earliest)
    graph, blocks, early = Graph(), plan.blocks(), None
    written: list[TaskRef] = []
    for number, slices in enumerate(blocks):
        rows = graph.then(read(graph, slices, back(written, 2 * scheduler.threads)), timely, plan.times)
        if plan.heads is not None and plan.timed:
            until = plan.heads[slices, 0].max() if slices is not blocks[-1] else np.iinfo(np.int64).max
            both = graph.call(_defer, rows, early, until)
            rows, early = graph.call(getitem, both, 0), graph.call(getitem, both, 1)
        rows = graph.call(recode, rows) if recode else rows
        block = graph.call(
            _spill_shuffled, spill, rows, plan.seed, number, len(slices) / slice_count(plan.rows)
        )
        written.append(graph.call(_in_turn, block, after=written[-1:]))
    remixed = SpillStore("mixing", observer)
    scheduler.run(graph, [], watchers=dict.fromkeys(written, remixed.add))
    return remixed


def _defer(rows: Rows, early: Rows | None, until: int) -> tuple[Rows, Rows | None]:
    """Hold back the end of a slice that runs on into a later timestamp, until that timestamp's block."""
    rows = Rows.join([early, rows]) if early else rows
    assert rows.time is not None
    later = np.flatnonzero(rows.time > until)
    if not 0 < len(later) <= MAX_EARLY_ROWS:
        return rows, None
    return rows.take(np.flatnonzero(rows.time <= until)), rows.take(later)


def _spill_shuffled(spill: Spill, rows: Rows, seed: int, number: int, share: float) -> Written:
    lots = np.random.default_rng((seed, number)).integers(1 << LOT_BITS, size=len(rows), dtype=np.uint64)
    ordered = rows.time is not None or rows.group is not None
    order = shuffled(lots, moments(rows)[:, 0] if ordered else None, np.ones(len(rows), bool))
    return spill_rows(spill, rows.take(order), uuid4().hex, share, number == 0)


def _in_turn(written: Written) -> Written:
    return written
