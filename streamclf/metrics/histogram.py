"""The weight of each class by predicted probability, on a grid that fits itself to the scores.

Each probability has a 63-bit key that sorts as it does. A bin is the keys that agree but for their last
`shift` bits. Only bins that hold rows are kept, and `shift` is the least that leaves at most `MAX_BINS`.
More rows can only raise that least shift, so merging chunks gives the very bins that one pass would.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_BINS = 1 << 15

_HALF = np.float64(0.5).view(np.int64)


@dataclass(frozen=True, eq=False)
class ScoreHistogram:
    shift: int
    bins: np.ndarray  # uint64, ascending: key >> shift.
    negative: np.ndarray  # Per bin: int64 rows, or float64 weight.
    positive: np.ndarray

    @classmethod
    def of(cls, positive: np.ndarray, probability: np.ndarray, weight: np.ndarray | None) -> "ScoreHistogram":
        """Bin rows given as bool labels, float64 probabilities from 0 to 1, and weights above 0."""
        keys = _keys(probability)
        if weight is not None:
            order = np.argsort(keys)
            keys, weight, positive = keys[order], weight[order], positive[order]
            shift, ends = _cut(keys, 0)
            return cls(
                shift, keys[ends] >> shift, _sums(weight * ~positive, ends), _sums(weight * positive, ends)
            )
        # With the label in the spare bit a plain sort will do, which is several times faster than argsort.
        keys <<= 1
        keys |= positive
        keys.sort()
        labels = (keys & 1).view(np.int64)
        keys >>= 1
        shift, ends = _cut(keys, 0)
        positives = _sums(labels, ends)
        return cls(shift, keys[ends] >> shift, np.diff(ends, prepend=-1) - positives, positives)

    def __add__(self, other: "ScoreHistogram") -> "ScoreHistogram":
        keys = np.concatenate([self.bins << self.shift, other.bins << other.shift])
        order = np.argsort(keys, kind="stable")  # Finds the two sorted runs, and only merges them.
        keys = keys[order]
        shift, ends = _cut(keys, max(self.shift, other.shift))
        negative = _sums(np.concatenate([self.negative, other.negative])[order], ends)
        positive = _sums(np.concatenate([self.positive, other.positive])[order], ends)
        return ScoreHistogram(shift, keys[ends] >> shift, negative, positive)

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel as gaps and counts in the narrowest integers that hold them."""
        arrays = (np.diff(self.bins), self.negative, self.positive)
        return _restored, (self.shift, self.bins[:1], *map(_narrowed, arrays))

    def auc(self) -> float | None:
        """The chance that a positive outranks a negative. Rows of one bin tie, and a tie counts half."""
        if not self.positive.any() or not self.negative.any():
            return None
        negative, positive = self.negative / self.negative.sum(), self.positive / self.positive.sum()
        return min(1.0, float((positive * (np.cumsum(negative) - negative / 2)).sum()))

    def average_precision(self) -> float | None:
        """The mean, over positives, of the precision among the rows that score at least as high."""
        if not self.positive.any():
            return None
        positive, negative = self.positive[::-1], self.negative[::-1]
        precision = np.cumsum(positive) / np.cumsum(positive + negative)
        return min(1.0, float((positive * precision).sum() / positive.sum()))


def _keys(probability: np.ndarray) -> np.ndarray:
    """A float's bits grow like its logarithm. Mirrored at 0.5, they are as fine near 1 as near 0."""
    keys = np.abs(np.minimum(probability, 1.0 - probability)).view(np.int64)  # abs clears the sign of -0.0.
    keys -= _HALF
    keys *= 1 - 2 * (probability > 0.5).view(np.int8)
    keys += _HALF
    return keys.view(np.uint64)


def _cut(keys: np.ndarray, shift: int) -> tuple[int, np.ndarray]:
    """For sorted keys: the least shift, from `shift` up, that leaves few enough bins, and each bin's last row."""
    if not len(keys):
        return shift, np.empty(0, np.intp)
    changed = keys[1:] ^ keys[:-1]
    if np.count_nonzero(changed >= 1 << shift) >= MAX_BINS:
        shift = int(np.partition(changed, -MAX_BINS)[-MAX_BINS]).bit_length()
    return shift, np.flatnonzero(np.append(changed >= 1 << shift, True))


def _sums(values: np.ndarray, ends: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "i":
        return np.diff(np.cumsum(values)[ends], prepend=0)
    # Differences of a running float sum would lose a small weight that follows large ones.
    return np.add.reduceat(values, np.append(0, ends + 1)[:-1])


def _narrowed(values: np.ndarray) -> np.ndarray:
    return values if values.dtype.kind == "f" else values.astype(np.min_scalar_type(values.max(initial=0)))


def _restored(shift: int, first: np.ndarray, gaps: np.ndarray, *sides: np.ndarray) -> ScoreHistogram:
    negative, positive = (side if side.dtype.kind == "f" else side.astype(np.int64) for side in sides)
    return ScoreHistogram(shift, np.cumsum(np.concatenate([first, gaps])), negative, positive)
