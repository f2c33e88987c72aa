"""What a suite gives the harness: entries to measure, and targets to hold their results against."""

import operator
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from math import isnan

from bench.datasets import Dataset, Workspace
from bench.jobs import Entry, Job
from bench.measured import Results

_RELATIONS = {"at_least": operator.ge, "at_most": operator.le, "under": operator.lt}
SKIPPED = Entry(Job(()))  # It is not run, and keeps any saved result.


@dataclass(frozen=True)
class Check:
    what: str
    measured: str
    target: str = ""
    met: bool | None = None  # None where a figure is only reported.


@dataclass(frozen=True)
class Plan:
    data: str  # A sentence on what was read.
    entries: Mapping[str, Entry]
    checks: Callable[[Results], list[Check]] = lambda _: []
    unlisted: Collection[str] = ()  # Entries that only the checks use, or that another suite lists.
    table: Callable[[Results], str] | None = None  # In place of a row for each entry.


def chosen(space: Workspace, rows: Mapping[str, Callable[[], Entry]]) -> dict[str, Entry]:
    """Make the entries, and so the data, of only those rows that will run."""
    return {name: make() if re.search(space.only, name) else SKIPPED for name, make in rows.items()}


def check(what: str, value: float, form: str = ".2f", unit: str = "x", **target: float) -> Check:
    """`target` is one of `at_least`, `at_most` and `under`, or absent."""
    measured = "no result" if isnan(value) else f"{value:{form}}{unit}"
    for relation, limit in target.items():
        wanted = f"{relation.replace('_', ' ')} {limit:,g}{unit}"
        return Check(what, measured, wanted, _RELATIONS[relation](value, limit))
    return Check(what, measured)


def speed_up(results: Results, ours: str, peer: str, **target: float) -> Check:
    ratio = results[ours].rows_per_second / results[peer].rows_per_second
    return check(f"{ours}: rows/s against {peer}", ratio, ".2f", "x", **target)


def loss_ratio(results: Results, ours: str, peer: str, **target: float) -> Check:
    ratio = results[ours].loss / results[peer].loss
    return check(f"{ours}: log loss against {peer}", ratio, ".4f", "x", **target)


def peak(results: Results, name: str, under: float) -> Check:
    return check(f"{name}: peak memory", results[name].peak_gb, unit=" GB", under=under)


def synthetic(test: Dataset) -> str:
    return (
        f"Synthetic Avazu-shaped rows. Log loss is on {test.rows:,} rows of the next day, "
        f"where the true probabilities score {test.floor:.4f}."
    )
