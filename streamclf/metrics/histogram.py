"""The weight of each class by predicted probability, on a grid that fits itself to the scores.

Each probability has a 63-bit key that sorts as it does. A bin is the keys that agree but for their last
`shift` bits. Only bins that hold rows are kept, and `shift` is the least that leaves at most `MAX_BINS`.
More rows can only raise that least shift, so merging chunks gives the very bins that one pass would.

When most scores bunch together and the rest spread widely, the bunch falls into a few bins. Such a crowded
bin is split at quantiles. That is the one step that depends, slightly, on where the chunks were cut.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_BINS = 1 << 14
CROWDED_SHARE = 1 / 1024
QUANTILES = 4096

_HALF = np.float64(0.5).view(np.int64)


@dataclass(frozen=True, eq=False)
class ScoreHistogram:
    shift: int
    keys: np.ndarray  # uint64, ascending: a bin's lowest possible key, or the median of a part of a bin.
    negative: np.ndarray  # Per bin: int64 rows, or float64 weight.
    positive: np.ndarray

    @classmethod
    def of(cls, positive: np.ndarray, probability: np.ndarray, weight: np.ndarray | None) -> "ScoreHistogram":
        """Bin rows given as bool labels, float64 probabilities from 0 to 1, and weights above 0."""
        return cls._of_keys(positive, _keys(probability), weight)

    @classmethod
    def of_scores(
        cls, positive: np.ndarray, score: np.ndarray, weight: np.ndarray | None
    ) -> "ScoreHistogram":
        """The same for float64 scores of any sign and scale. The two kinds do not add up with each other."""
        size = np.abs(score).view(np.int64) >> 1
        return cls._of_keys(positive, (np.where(score < 0, -size, size) + (1 << 62)).view(np.uint64), weight)

    @staticmethod
    def _of_keys(positive: np.ndarray, keys: np.ndarray, weight: np.ndarray | None) -> "ScoreHistogram":
        if weight is not None:
            order = np.argsort(keys)
            weight, positive = weight[order], positive[order]
            return _binned(keys[order], weight * ~positive, weight * positive, 0)
        # With the label in the spare bit a plain sort will do, which is several times faster than argsort.
        keys <<= 1
        keys |= positive
        keys.sort()
        labels = keys.astype(np.int8) & 1
        keys >>= 1
        return _binned(keys, 1 - labels, labels, 0)

    def __add__(self, other: "ScoreHistogram") -> "ScoreHistogram":
        keys = np.concatenate([self.keys, other.keys])
        order = np.argsort(keys, kind="stable")  # Finds the two sorted runs, and only merges them.
        negative = np.concatenate([self.negative, other.negative])[order]
        positive = np.concatenate([self.positive, other.positive])[order]
        return _binned(keys[order], negative, positive, max(self.shift, other.shift))

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel as gaps and counts in the narrowest integers that hold them."""
        bins = self.keys >> self.shift
        within = self.keys - (bins << self.shift)
        split = np.flatnonzero(within)
        arrays = (np.diff(bins), split, within[split], self.negative, self.positive)
        return _restored, (self.shift, bins[:1], *map(_narrowed, arrays))

    def probabilities(self) -> np.ndarray:
        """The probability that each key stands for. Not for a histogram `of_scores`."""
        above = self.keys.view(np.int64) - _HALF
        nearer = (_HALF - np.abs(above)).view(np.float64)
        return np.where(above > 0, 1 - nearer, nearer)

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
    nearer = 1.0 - probability
    np.minimum(probability, nearer, out=nearer)
    keys = np.abs(nearer, out=nearer).view(np.int64)  # abs clears the sign of -0.0.
    keys -= _HALF
    keys *= 1 - 2 * (probability > 0.5).view(np.int8)
    keys += _HALF
    return keys.view(np.uint64)


def _binned(keys: np.ndarray, negative: np.ndarray, positive: np.ndarray, shift: int) -> ScoreHistogram:
    """Gather sorted keys into bins, raising `shift` until there are few enough."""
    if not len(keys):
        return ScoreHistogram(shift, keys, negative.astype(np.int64), positive.astype(np.int64))
    changed = keys[1:] ^ keys[:-1]
    if np.count_nonzero(changed >= 1 << shift) >= MAX_BINS:
        shift = int(np.partition(changed, -MAX_BINS)[-MAX_BINS]).bit_length()
    ends = _ends(changed >= 1 << shift)
    bins = ScoreHistogram(shift, keys[ends] >> shift << shift, _sums(negative, ends), _sums(positive, ends))
    weight = bins.negative + bins.positive
    crowded = weight > CROWDED_SHARE * weight.sum()
    if not shift or not crowded.any():
        return bins
    distinct = _ends(changed > 0)
    in_crowded = np.repeat(crowded, np.diff(ends, prepend=-1))[distinct]
    return _split(keys[distinct], _sums(negative, distinct), _sums(positive, distinct), shift, in_crowded)


def _split(
    keys: np.ndarray, negative: np.ndarray, positive: np.ndarray, shift: int, crowded: np.ndarray
) -> ScoreHistogram:
    """Bin distinct keys, cutting also at quantiles where `crowded`. A heavy tie ends up on its own."""
    weight = negative + positive
    running = np.cumsum(weight)
    quantile = np.floor((running - weight / 2) / running[-1] * QUANTILES)
    ends = _ends((np.diff(keys >> shift) > 0) | (crowded[1:] & (np.diff(quantile) > 0)))
    middles = np.searchsorted(running, running[ends] - _sums(weight, ends) / 2)
    middles = middles.clip(np.append(0, ends[:-1] + 1), ends)  # Rounding must not lead into a neighbour.
    kept = np.where(crowded[ends], keys[middles], keys[ends] >> shift << shift)
    return ScoreHistogram(shift, kept, _sums(negative, ends), _sums(positive, ends))


def _ends(differs_from_next: np.ndarray) -> np.ndarray:
    """The last index of each run."""
    return np.flatnonzero(np.append(differs_from_next, True))


def _sums(values: np.ndarray, ends: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "i":
        return np.diff(np.cumsum(values, dtype=np.int64)[ends], prepend=0)
    # Differences of a running float sum would lose a small weight that follows large ones.
    return np.add.reduceat(values, np.append(0, ends + 1)[:-1])


def _narrowed(values: np.ndarray) -> np.ndarray:
    return values if values.dtype.kind == "f" else values.astype(np.min_scalar_type(values.max(initial=0)))


def _restored(
    shift: int, first: np.ndarray, gaps: np.ndarray, split: np.ndarray, within: np.ndarray, *sides: np.ndarray
) -> ScoreHistogram:
    keys = np.cumsum(np.concatenate([first, gaps])) << shift
    keys[split] += within
    negative, positive = (side if side.dtype.kind == "f" else side.astype(np.int64) for side in sides)
    return ScoreHistogram(shift, keys, negative, positive)
