"""Ranking within groups: AUC, NDCG and MRR, in one scan of rows sorted by group and then by falling score.

Tied rows count as the mean over their orders. The scan can stop and go on at any row, so that no group has to
fit in memory.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamclf.jit import inlined, kernel
from streamclf.metrics.scores import ratio

# Sums over the groups that have ended, and then over the open group's ties that have ended, and the open tie.
_GROUPS, _MIXED_GROUPS, _MIXED_WEIGHT, _AUC, _POSITIVE_GROUPS, _NDCG, _MRR = range(7)
_ROWS, _POSITIVES, _POSITIVE_WEIGHT, _NEGATIVE_WEIGHT, _PAIRS, _GAIN, _BEST_GAIN = range(7)
_TOTAL, _GROUP, _TIE = range(3)


def sortable(groups: np.ndarray, scores: np.ndarray, positive: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """uint64 (3, rows): the group, a key that rises as the score falls, and the weight, signed by class."""
    bits = (0.0 - scores.astype(np.float64)).view(np.uint64)  # Subtracting makes the two zeros one.
    keys = bits ^ ((bits.view(np.int64) >> 63).view(np.uint64) | np.uint64(1 << 63))
    return np.stack([groups, keys, np.copysign(weight, positive - 0.5, dtype=np.float64).view(np.uint64)])


def in_order(rows: np.ndarray) -> np.ndarray:
    """`sortable` rows, sorted.

    Stable sorts are several times slower than plain ones. So the second sort is of words that hold a group's
    leading bits above the row's place by score, and a stable one only parts groups that share those bits.
    """
    if not (count := rows.shape[1]):
        return rows
    by_score, place_bits = np.argsort(rows[1]), count.bit_length()
    words = rows[0].take(by_score) - rows[0].min()
    words >>= max(0, int(words.max()).bit_length() + place_bits - 64)
    words <<= place_bits
    words |= np.arange(count, dtype=np.uint64)
    words.sort()
    rows = rows.take(by_score.take((words & ((1 << place_bits) - 1)).view(np.int64)), axis=1)
    return (
        rows.take(np.argsort(rows[0], kind="stable"), axis=1) if (rows[0, 1:] < rows[0, :-1]).any() else rows
    )


@dataclass(frozen=True, eq=False)
class GroupScores:
    """A summary that adds up, over rows that share no group."""

    sums: np.ndarray

    def __add__(self, other: "GroupScores") -> "GroupScores":
        return GroupScores(self.sums + other.sums)

    def report(self) -> dict[str, Any]:
        sums = self.sums.tolist()
        return {
            "group_auc": ratio(sums[_AUC], sums[_MIXED_WEIGHT]),
            "ndcg": ratio(sums[_NDCG], sums[_POSITIVE_GROUPS]),
            "mrr": ratio(sums[_MRR], sums[_POSITIVE_GROUPS]),
            "groups": int(sums[_GROUPS]),
            "groups_with_a_positive": int(sums[_POSITIVE_GROUPS]),
            "groups_with_both_classes": int(sums[_MIXED_GROUPS]),
        }


@dataclass(frozen=True, eq=False)
class GroupScan:
    sums: np.ndarray = field(default_factory=lambda: np.zeros((3, 7)))
    last: np.ndarray = field(default_factory=lambda: np.zeros(2, np.uint64))  # The latest group and key.

    def after(self, rows: np.ndarray) -> "GroupScan":
        """`rows` are `in_order`, and follow those so far. Their weights are above 0."""
        scan = GroupScan(self.sums.copy(), self.last.copy())
        groups, keys, weights = np.require(rows, requirements=["C", "W"])
        _scan(groups, keys, weights.view(np.float64), scan.last, scan.sums)
        return scan

    def finished(self) -> GroupScores:
        """A row of another group ends the last one, and is itself never counted."""
        return GroupScores(self.after(np.array([[~self.last[0]], [0], [0]], np.uint64)).sums[_TOTAL])


@kernel
def _scan(
    groups: np.ndarray, keys: np.ndarray, weights: np.ndarray, last: np.ndarray, sums: np.ndarray
) -> None:
    total, group, tie = sums[_TOTAL], sums[_GROUP], sums[_TIE]
    for row in range(len(groups)):
        if tie[_ROWS] and (groups[row] != last[0] or keys[row] != last[1]):
            _end_tie(total, group, tie)
            if groups[row] != last[0]:
                _end_group(total, group)
        last[0], last[1] = groups[row], keys[row]
        tie[_ROWS] += 1
        tie[_POSITIVES] += weights[row] > 0
        tie[_POSITIVE_WEIGHT] += max(weights[row], 0.0)
        tie[_NEGATIVE_WEIGHT] += max(-weights[row], 0.0)


@inlined
def _end_tie(total: np.ndarray, group: np.ndarray, tie: np.ndarray) -> None:
    rows, positives, above = int(tie[_ROWS]), int(tie[_POSITIVES]), group[_ROWS]
    group[_PAIRS] += tie[_NEGATIVE_WEIGHT] * (group[_POSITIVE_WEIGHT] + tie[_POSITIVE_WEIGHT] / 2)
    if positives:
        for place in range(rows):
            group[_GAIN] += positives / rows / np.log2(above + place + 2)
        for place in range(positives):
            group[_BEST_GAIN] += 1 / np.log2(group[_POSITIVES] + place + 2)
    if positives and not group[_POSITIVES]:
        none_yet = 1.0  # The chance that the places so far all hold negatives.
        for place in range(rows - positives + 1):
            first = none_yet * positives / (rows - place)
            total[_MRR] += first / (above + place + 1)
            none_yet -= first
    for each in range(_PAIRS):
        group[each] += tie[each]
        tie[each] = 0


@inlined
def _end_group(total: np.ndarray, group: np.ndarray) -> None:
    positive, negative = group[_POSITIVE_WEIGHT], group[_NEGATIVE_WEIGHT]
    total[_GROUPS] += 1
    if positive:
        total[_POSITIVE_GROUPS] += 1
        total[_NDCG] += group[_GAIN] / group[_BEST_GAIN]
    if positive and negative:
        total[_MIXED_GROUPS] += 1
        total[_MIXED_WEIGHT] += positive + negative
        total[_AUC] += (positive + negative) * group[_PAIRS] / (positive * negative)
    for each in range(len(group)):
        group[each] = 0
