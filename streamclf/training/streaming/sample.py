"""The first look at the input: slices from all over it, which show how its rows must be arranged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from streamclf.features.encoder import Encoder
from streamclf.features.rows import Rows
from streamclf.models.fingerprints import Fingerprints, hash_rows, sampling_limit
from streamclf.reading import SLICE_ROWS
from streamclf.running.graph import Graph
from streamclf.running.spill import Spill
from streamclf.training import copies
from streamclf.training.copies import Counts
from streamclf.training.order import is_in_order, moments, plausible_times, sorted_by_label
from streamclf.training.store import Recoded, Store, summarise_blocks
from streamclf.training.streaming.job import Job
from streamclf.training.streaming.plan import Plan
from streamclf.training.streaming.remix import remix

MOST_SORTS = 3  # Each narrows the span of a slice 256 times.
KEYED_ROWS = 1 << 16


@dataclass(frozen=True)
class Sample:
    store: Store  # The whole input.
    plan: Plan
    rows: Any  # The `Rows` of `plan.sample`, or on a cluster their future.
    labels: set[str]
    fingerprints: Fingerprints | None = (
        None  # Of the input as it came, unless the first pass is to take them.
    )

    @staticmethod
    def draw(job: Job, store: Store, plan: Plan | None = None) -> "Sample":
        graph, plan = Graph(), plan or job.plan(store)
        rows = graph.call(Rows.join, [store.read(graph, slices, []) for slices in plan.sample_blocks()])
        found = graph.call(_labels, rows), graph.call(_plausible_times, rows, plan)
        [labels, times], [kept] = job.data.scheduler.run(graph, found, keep=[rows])
        return Sample(store, plan.within(times), kept, labels)

    def arranged(self, job: Job, spill: Spill) -> "Sample":
        """The sample of the input as it is to be learned: counts expanded, groups together, and in order."""
        scheduler, sample = job.data.scheduler, self
        if counts := self._counts(job):
            sample = self._remixed(job, spill, counts.expanded)
        elif job.encoder.roles.group:
            sample = self._grouped(job, None)
        elif (key := self._key_of_copies(job)) is not None:
            job.observer.note(
                "Many rows are copies of others, with the same label. They are held out together."
            )
            sample = self._grouped(job, key)
        if counts and job.encoder.roles.group:
            sample = sample._grouped(job, None)
        if not sample.plan.whole and sample.plan.grouped and not sample.plan.timed:
            sample = sample._remixed(job, spill)
        for _ in range(0 if sample.plan.whole else MOST_SORTS):
            if not scheduler.call(
                _needs_remix, sample.rows, sample.plan, sample is self, len(job.labels or ()) > 2
            ):
                break
            sample = sample._remixed(job, spill)
        return sample

    def fingerprinted(self, job: Job) -> "Sample":
        if self.fingerprints is not None:
            return self
        found = self.summarise(job, partial(_fingerprints, self.plan.rows))
        return replace(self, fingerprints=Fingerprints.join(found))

    def recoded(self, job: Job, recode: Callable[[Rows], Rows]) -> "Sample":
        """With `recode`, which keeps each row in its place, applied to whatever is read."""
        graph = Graph()
        _, [rows] = job.data.scheduler.run(graph, [], keep=[graph.call(recode, self.rows)])
        return replace(self, store=Recoded(self.store, recode), rows=rows)

    def summarise(self, job: Job, function: Callable[[Rows, np.ndarray], Any]) -> list[Any]:
        """Call it with each block's rows and slices."""
        return summarise_blocks(self.read, self.plan.blocks(), function, job.data.scheduler)

    def read(self, graph: Graph, slices: np.ndarray, after: list[TaskRef]) -> TaskRef:
        """As `Store.read`, but an input of one block is its own sample, and is not read again."""
        if self.plan.whole:
            return graph.call(Rows.join, [self.rows], after=after)
        return self.store.read(graph, slices, after)

    def _counts(self, job: Job) -> Counts | None:
        call = job.data.scheduler.call
        if not job.encoder.roles.weight or not (counts := call(Counts.suspected, self.rows)):
            return None
        return call(counts.confirmed, self.rows, *self._by_keys(job, [None]))

    def _key_of_copies(self, job: Job) -> np.ndarray | None:
        keys = job.data.scheduler.call(_suspected_keys, self.rows, job.encoder)
        for key, rows in zip(keys, self._by_keys(job, keys) if keys else (), strict=True):
            if job.data.scheduler.call(_are_copies, rows, key):
                return key
        return None

    def _by_keys(self, job: Job, keys: list[Any]) -> list[Any]:
        """For each set of columns, every row that has one of a sample of their values."""
        if self.plan.whole:
            return [self.rows] * len(keys)
        limit = sampling_limit(self.plan.rows, self.plan.sized(KEYED_ROWS))
        most = 8 * self.plan.sized(KEYED_ROWS) // len(self.plan.blocks())
        return list(
            map(Rows.join, zip(*self.summarise(job, partial(_keyed, keys, limit, most)), strict=True))
        )

    def _grouped(self, job: Job, key: np.ndarray | None) -> "Sample":
        sample = self.recoded(job, partial(copies.with_groups, key=key))
        return replace(sample, plan=replace(self.plan, grouped=True, declared_groups=key is None))

    def _remixed(self, job: Job, spill: Spill, recode: Callable[[Rows], Rows] | None = None) -> "Sample":
        fingerprints = self.fingerprinted(job).fingerprints
        store = remix(self.read, self.plan, recode, spill, job.data.scheduler, job.observer)
        heads = store.heads() if self.plan.timed or self.plan.grouped else None
        drawn = Sample.draw(job, store, replace(self.plan, rows=store.rows, heads=heads))
        return replace(
            drawn, labels=self.labels, fingerprints=fingerprints
        )  # The classes were decided on these.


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
