"""What a suite gives the harness: entries to measure, and targets to hold their results against."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bench.datasets import Dataset
from bench.jobs import Entry, Result

Results = Mapping[str, Result]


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
    checks: Callable[[Results], list[Check]]


def speed_up(results: Results, ours: str, peer: str, at_least: float | None = None) -> Check:
    ratio = results[ours].rows_per_second / results[peer].rows_per_second
    what, measured = f"Rows/s against {peer}", f"{ratio:.2f}x"
    if at_least is None:
        return Check(what, measured)
    return Check(what, measured, f"at least {at_least:g}x", ratio >= at_least)


def lower_loss(results: Results, ours: str, peer: str, or_equal: bool = False) -> Check:
    ratio = results[ours].loss / results[peer].loss
    target, met = ("at most 1", ratio <= 1) if or_equal else ("under 1", ratio < 1)
    return Check(f"Log loss against {peer}", f"{ratio:.4f}x", target, met)


def under(what: str, value: float, limit: float, unit: str) -> Check:
    return Check(what, f"{value:.2f} {unit}", f"under {limit:g} {unit}", value < limit)


def synthetic(test: Dataset) -> str:
    return (
        f"Synthetic Avazu-shaped rows. Log loss is on {test.rows:,} rows of the next day, "
        f"where the true probabilities score {test.floor:.4f}."
    )
