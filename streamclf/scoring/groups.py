"""Bring each group's rows together for the ranking figures, by an external sort.

Each piece spills its rows as a sorted run, and keeps a few as a sample. The samples cut all the runs into
ranges that fit in memory, whatever the groups' sizes. Ranges are sorted in parallel and scanned in turn.
"""

import mmap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from socket import gethostname
from typing import Any
from uuid import uuid4

import numpy as np

from streamclf.features.hashing import hash_columns, missing_token
from streamclf.features.notation import Notation
from streamclf.metrics import Outputs
from streamclf.metrics.ranking import GroupScan, GroupScores, in_order, sortable
from streamclf.reading import Batch
from streamclf.reading.spill import Spill, open_spilled
from streamclf.running.graph import Graph, back
from streamclf.running.scheduler import Scheduler

SAMPLE_STRIDE = 4096
SAMPLES_PER_RANGE = 128
RANGES_AT_ONCE = 4  # Each takes about 50 MB while it is sorted.
NO_GROUP = 0

Cut = tuple[int, int, int]  # A group, a score's key, and a run's number, which parts even tied rows.


def group_keys(batch: Batch, column: str, notation: Notation) -> np.ndarray:
    """uint64 (rows,), or NO_GROUP. Among a million groups, some would share a single 32-bit token."""
    cells, names = notation.prepared(batch, [column]).table.column(column), (column, f"{column}.group")
    tokens = hash_columns([cells, cells], names, len(cells), notation.token_rules(column, batch.style))
    keys = tokens.view(np.uint64)[:, 0]
    keys[keys == np.array([*map(missing_token, names)], np.uint32).view(np.uint64)] = NO_GROUP
    return keys


@dataclass(frozen=True, eq=False)
class Run:
    rows: Path | np.ndarray  # As `in_order` gives them. A file, unless the spill is in memory.
    host: str
    sample: np.ndarray  # (2, samples): groups and keys.

    def between(self, number: int, low: Cut | None, high: Cut | None) -> np.ndarray:
        """`number` is the run's own."""
        rows = self.rows
        if isinstance(rows, Path):
            with open_spilled(rows) as file:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            rows = np.frombuffer(mapped, np.uint64).reshape(3, -1)
        start, stop = (cut and _place(rows, number, cut) for cut in (low, high))
        return rows[:, start:stop].copy()


def _place(rows: np.ndarray, number: int, cut: Cut) -> int:
    group, key = map(np.uint64, cut[:2])
    start, stop = rows[0].searchsorted(group), rows[0].searchsorted(group, "right")
    return int(start + rows[1, start:stop].searchsorted(key, "right" if number < cut[2] else "left"))


@dataclass(frozen=True, eq=False)
class Runs:
    """A summary that adds up: each model's runs."""

    by_model: dict[str, tuple[Run, ...]]

    @staticmethod
    def of(
        spill: Spill,
        groups: np.ndarray,
        y: np.ndarray,
        outputs: Mapping[str, Outputs],
        weight: np.ndarray | None,
    ) -> "Runs":
        """Of two classes. Rows with no class, no group or no weight are left out."""
        weight = np.ones(len(y)) if weight is None else weight
        used = np.flatnonzero((y >= 0) & (groups != NO_GROUP) & (weight > 0))
        if not len(used):
            return Runs(dict.fromkeys(outputs, ()))
        runs: dict[str, tuple[Run, ...]] = {}
        for name, each in outputs.items():
            scores = each.values[:, 1] if each.are_probabilities else np.diff(each.values)[:, 0]
            rows, token = in_order(sortable(groups[used], scores[used], y[used] > 0, weight[used])), uuid4()
            kept = rows if spill.in_memory else spill.write_bytes(rows.ravel().view(np.uint8).data, token.hex)
            # From a random start, so that short runs are sampled too. No figure depends on the cuts.
            sample = rows[:2, token.int % SAMPLE_STRIDE :: SAMPLE_STRIDE].copy()
            runs[name] = (Run(kept, gethostname(), sample),)
        return Runs(runs)

    def __add__(self, other: "Runs") -> "Runs":
        names = self.by_model | other.by_model
        return Runs({name: self.by_model.get(name, ()) + other.by_model.get(name, ()) for name in names})

    def scores(self, scheduler: Scheduler) -> dict[str, GroupScores]:
        return {name: _merge(runs, scheduler) for name, runs in self.by_model.items()}


def _merge(runs: Sequence[Run], scheduler: Scheduler) -> GroupScores:
    samples = sorted((*pair, number) for number, run in enumerate(runs) for pair in run.sample.T.tolist())
    cuts = [None, *samples[SAMPLES_PER_RANGE::SAMPLES_PER_RANGE], None]
    by_host = {
        host: {number: run for number, run in enumerate(runs) if run.host == host}
        for host in dict.fromkeys(run.host for run in runs)
    }
    graph = Graph()
    scans: list[Any] = []
    for low, high in pairwise(cuts):
        gate = back(scans, min(scheduler.threads + 1, RANGES_AT_ONCE))
        parts = [graph.call(_read, own, low, high, after=gate, host=host) for host, own in by_host.items()]
        scans.append(
            graph.call(GroupScan.after, scans[-1] if scans else GroupScan(), graph.call(_sort, parts))
        )
    return scheduler.run(graph, scans[-1:])[0][0].finished()


def _read(runs: Mapping[int, Run], low: Cut | None, high: Cut | None) -> np.ndarray:
    return np.hstack([run.between(number, low, high) for number, run in runs.items()])


def _sort(parts: list[np.ndarray]) -> np.ndarray:
    return in_order(np.hstack([np.empty((3, 0), np.uint64), *parts]))
