"""Which rows of the sample each fit learns, and which it is scored on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.rows import NO_TIME, Rows
from streamclf.reading.tables import TableSource


class Fold(NamedTuple):
    learned: TableSource
    scored: TableSource


def stratified(sample: TableSource, targets: Rows, count: int, seed: int) -> list[Fold]:
    """Each class is shuffled and spread evenly over the folds. A group counts as its first row's class."""
    assert targets.label is not None
    labels, sizes = np.unique(targets.label, return_counts=True)
    if sizes.min() < count:
        raise StreamclfError(
            f"{sample.name}: the class {targets.label_names[labels[sizes.argmin()]]!r} is in only "
            f"{sizes.min()} of the sampled rows, too few for {count} folds. "
            "Lower --folds, raise --sample or give --validation FILE."
        )
    groups = np.arange(len(targets))
    if targets.group is not None:  # A row with no group is one of its own.
        groups = np.where(targets.group != 0, -targets.group.astype(np.int64), groups)
    _, firsts, group_of = np.unique(groups, return_index=True, return_inverse=True)
    if len(firsts) < count:
        raise StreamclfError(
            f"{sample.name}: --group has {len(firsts)} values in the sample, too few for {count} folds. "
            "Lower --folds or give --validation FILE."
        )
    shuffled = np.random.default_rng(seed).permutation(len(firsts))
    fold_of_group = np.empty(len(firsts), np.int64)
    fold_of_group[shuffled[np.argsort(targets.label[firsts[shuffled]], kind="stable")]] = (
        np.arange(len(firsts)) % count
    )
    fold = fold_of_group[group_of]
    return [_fold(sample, fold != number, fold == number) for number in range(count)]


def forward(sample: TableSource, times: np.ndarray, count: int) -> list[Fold]:
    """Cut time into `count + 1` spans of about equal rows; score each on a fit to all that came before.

    Rows of one instant stay together. Rows with no time count as the earliest, so they are never scored.
    """
    instants, sizes = np.unique(times[times != NO_TIME], return_counts=True)
    if len(instants) <= count:
        raise StreamclfError(
            f"{sample.name}: {count} folds forward in time need {count + 1} different times, and the sample "
            f"has {len(instants)}. Lower --folds or give --validation FILE."
        )
    before, cuts = np.cumsum(sizes) - sizes, [0]
    for number in range(1, count + 1):
        nearest = int(np.abs(before - sizes.sum() * number / (count + 1)).argmin())
        cuts.append(min(max(nearest, cuts[-1] + 1), len(instants) - 1 - (count - number)))
    span = np.searchsorted(instants[cuts[1:]], times, side="right")
    return [_fold(sample, span < n, span == n) for n in range(1, count + 1)]


def _fold(sample: TableSource, learned: np.ndarray, scored: np.ndarray) -> Fold:
    """From two masks of the sample's rows. Both sides share its table."""
    return Fold(replace(sample, rows=np.flatnonzero(learned)), replace(sample, rows=np.flatnonzero(scored)))
