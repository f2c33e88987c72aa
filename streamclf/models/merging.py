"""Merging what shards learned from one snapshot, at a cost that follows the slots that they changed.

A sum of the shards' moves overshoots a common token's weight, which each shard has corrected already. A mean
wastes most of the evidence on a rare one. Under AdaGrad, rows whose squared gradients add `gained` to a
weight's sum close a share of its error of about

    gained / (root before + root after + stiffness * gained)

up to a constant. So each shard's move is multiplied by its own divisor, and their sum is divided by that of
all the rows together: one shard's move is kept, small moves add up, and large ones are averaged.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamclf.jit import inlined, kernel, prefetch, vector_kernel
from streamclf.models.ftrl import L1, L2, RATE, SMOOTHING
from streamclf.models.online import L
from streamclf.models.replicas import SLOTS_AHEAD, contents


def with_snapshot(
    learner: L, shards: Sequence[tuple[np.ndarray, L]]
) -> list[tuple[np.ndarray, np.ndarray, L]]:
    """Each shard's slots, what they held in the snapshot, and the shard."""
    return [(slots, contents(learner.table, slots), shard) for slots, shard in shards]


def crowding(gained: np.ndarray) -> np.float32:
    """At least how many weights a row moves at once, from the squared gradients that each one gained.

    They all correct the same error, so a merge is stable if its stiffness is this many times the rate.
    """
    return gained.sum() / gained.max() if np.any(gained > 0) else np.float32(1)


@inlined
def _shares(
    start: np.float32, so_far: np.float32, own: np.float32, smoothing: np.float32, stiffness: np.float32
) -> tuple[np.float32, np.float32]:
    """How much to take of the move merged so far and of a shard's, given each one's sum of squares."""
    root = np.sqrt(smoothing + start)
    earlier = root + np.sqrt(smoothing + so_far) + stiffness * (so_far - start)
    later = root + np.sqrt(smoothing + own) + stiffness * (own - start)
    both = root + np.sqrt(smoothing + so_far + own - start) + stiffness * (so_far + own - start - start)
    return earlier / both * np.float32(so_far > start), later / both


@dataclass(frozen=True)
class AdaGrad:
    """Columns `first` to `stop` of a table, whose summed squared gradients are in column `squares`."""

    first: int
    stop: int
    squares: int
    smoothing: float
    rate: float

    def merge(self, table: np.ndarray, slots: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
        """Take in one shard, which changed these slots from `before` to `after`."""
        stiffness = np.float32(self.rate * crowding(after[:, self.squares] - before[:, self.squares]))
        columns = self.first, self.stop, self.squares
        _merge_adagrad(table, slots, before, after, columns, np.float32(self.smoothing), stiffness)


@vector_kernel
def _merge_adagrad(
    table: np.ndarray,
    slots: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    columns: tuple[int, int, int],
    smoothing: np.float32,
    stiffness: np.float32,
) -> None:
    first, stop, at = np.uint64(columns[0]), np.uint64(columns[1]), np.uint64(columns[2])
    for row in range(len(slots)):
        prefetch(table, slots[min(row + SLOTS_AHEAD, len(slots) - 1)] * table.shape[1])
        slot = slots[row]
        if after[row, at] > before[row, at]:
            earlier, later = _shares(before[row, at], table[slot, at], after[row, at], smoothing, stiffness)
            table[slot, at] += after[row, at] - before[row, at]
            for k in range(first, stop):
                start = before[row, k]
                table[slot, k] = start + (table[slot, k] - start) * earlier + (after[row, k] - start) * later


@inlined
def _weight(
    z: np.float32, root: np.float32, settings: np.ndarray, k: int, penalised: np.float32
) -> np.float32:
    l1, l2 = settings[k, L1] * penalised, settings[k, L2] * penalised
    return (min(max(z, -l1), l1) - z) / ((settings[k, SMOOTHING] + root) / settings[k, RATE] + l2)


@vector_kernel
def merge_ftrl(
    pairs: np.ndarray,
    slots: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    settings: np.ndarray,
    stiffness: np.float32,
    unpenalised: int,
) -> None:
    """Take in a shard's pairs of z and root. The first `unpenalised` of them have no penalty.

    `settings` has three rows of `Linear.settings`: the snapshot's, the merged state's and the shard's.
    """
    rate, smoothing = settings[1, RATE], settings[1, SMOOTHING]
    for row in range(len(slots)):
        prefetch(pairs, slots[min(row + SLOTS_AHEAD, len(slots) - 1)] * 2)
        z, root, penalised = pairs[slots[row], 0], pairs[slots[row], 1], np.float32(row >= unpenalised)
        first, own = before[row, 1] ** 2, after[row, 1] ** 2
        earlier, later = _shares(first, root**2, own, smoothing**2, stiffness)
        start = _weight(before[row, 0], before[row, 1], settings, 0, penalised)
        weight = start + (_weight(z, root, settings, 1, penalised) - start) * earlier
        weight += (_weight(after[row, 0], after[row, 1], settings, 2, penalised) - start) * later
        root, l1 = np.sqrt(root**2 + max(own - first, np.float32(0))), settings[1, L1] * penalised
        if weight == 0 or (l1 > 0 and weight * start < 0):
            # L1 stops a weight at zero. There it does not move, so the gradients on it do add up.
            z = min(max(z + after[row, 0] - before[row, 0], -l1), l1)
        else:
            z = -weight * ((smoothing + root) / rate + settings[1, L2] * penalised) - np.sign(weight) * l1
        pairs[slots[row], 0], pairs[slots[row], 1] = z, root


@kernel
def add_moves(
    table: np.ndarray, slots: np.ndarray, before: np.ndarray, after: np.ndarray, share: np.ndarray
) -> None:
    """`table[slots] += (after - before) * share[:, None]`"""
    for row in range(len(slots)):
        for k in range(table.shape[1]):
            table[slots[row], k] += (after[row, k] - before[row, k]) * share[row]
