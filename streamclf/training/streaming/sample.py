"""The first look at the input: slices from all over it, which show its labels and whether it is mixed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from streamclf.features.rows import Rows
from streamclf.running.graph import Graph
from streamclf.running.spill import Spill
from streamclf.training.order import sorted_by_label
from streamclf.training.store import Store
from streamclf.training.streaming.job import Job
from streamclf.training.streaming.plan import Plan
from streamclf.training.streaming.remix import remix


@dataclass(frozen=True)
class Sample:
    store: Store  # The whole input.
    plan: Plan
    rows: Any  # The `Rows` of `plan.sample`, or on a cluster their future.
    labels: set[str]

    @staticmethod
    def draw(job: Job, store: Store) -> "Sample":
        graph, plan = Graph(), job.plan(store)
        rows = graph.call(Rows.join, [store.read(graph, slices, []) for slices in plan.sample_blocks()])
        [labels], [kept] = job.data.scheduler.run(graph, [graph.call(_labels, rows)], keep=[rows])
        return Sample(store, plan, kept, labels)

    def mixed(self, job: Job, spill: Spill) -> "Sample":
        """This sample or, if the input is sorted by label, one of the input remixed."""
        scheduler = job.data.scheduler
        if self.plan.whole or not scheduler.call(_is_sorted, self.rows, len(job.labels or ()) > 2):
            return self
        store = remix(self.store, self.plan, spill, scheduler, job.observer)
        return replace(Sample.draw(job, store), labels=self.labels)  # The classes were decided on these.

    def read(self, graph: Graph, slices: np.ndarray, after: list[TaskRef]) -> TaskRef:
        """As `Store.read`, but an input of one block is its own sample, and is not read again."""
        if self.plan.whole:
            return graph.call(Rows.join, [self.rows], after=after)
        return self.store.read(graph, slices, after)


def _labels(rows: Rows) -> set[str]:
    return set(rows.label_names.values())


def _is_sorted(rows: Rows, many_classes: bool) -> bool:
    assert rows.label is not None
    if many_classes:
        return any(sorted_by_label(rows.label == token) for token in np.unique(rows.label))
    return sorted_by_label(rows.label)
