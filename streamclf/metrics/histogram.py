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
from numpy.typing import DTypeLike

from streamclf.jit import kernel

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
        labels = (keys & 1).view(np.int64).astype(np.float64)
        keys >>= 1
        return _binned(keys, 1 - labels, labels, 0)._as(np.int64)

    def __add__(self, other: "ScoreHistogram") -> "ScoreHistogram":
        keys = np.concatenate([self.keys, other.keys])
        order = np.argsort(keys, kind="stable")  # Finds the two sorted runs, and only merges them.
        negative = np.concatenate([self.negative, other.negative], dtype=np.float64)[order]
        positive = np.concatenate([self.positive, other.positive], dtype=np.float64)[order]
        merged = _binned(keys[order], negative, positive, max(self.shift, other.shift))
        return merged._as(np.result_type(self.positive, other.positive))

    def _as(self, dtype: DTypeLike) -> "ScoreHistogram":
        return ScoreHistogram(self.shift, self.keys, self.negative.astype(dtype), self.positive.astype(dtype))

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
    """Gather sorted keys and their float64 weights into bins, raising `shift` until there are few enough."""
    if not len(keys):
        return ScoreHistogram(shift, keys, negative, positive)._as(np.int64)
    changed = keys[1:] ^ keys[:-1]
    if np.count_nonzero(changed >= 1 << shift) >= MAX_BINS:
        changed.partition(-MAX_BINS)
        shift = int(changed[-MAX_BINS]).bit_length()

    def gathered(shift: int) -> ScoreHistogram:
        size = 1 + np.count_nonzero(changed >= 1 << shift)
        lows, sums = np.empty(size, np.uint64), np.zeros((2, size))
        _sum_bins(keys, negative, positive, np.uint64(shift), lows, sums)
        return ScoreHistogram(shift, lows, *sums)

    bins = gathered(shift)
    weight = bins.negative + bins.positive
    crowded = weight > CROWDED_SHARE * weight.sum()
    return _split(gathered(0), shift, crowded) if shift and crowded.any() else bins


@kernel
def _sum_bins(
    keys: np.ndarray,
    negative: np.ndarray,
    positive: np.ndarray,
    shift: np.uint64,
    lows: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill `lows` (bins,) with each bin's lowest possible key, and add its weights to `sums` (2, bins)."""
    at, last = np.uint64(0), keys[0] >> shift
    for row in range(len(keys)):
        own = keys[row] >> shift
        at += np.uint64(own != last)
        lows[at], last = own << shift, own
        sums[0, at] += negative[row]
        sums[1, at] += positive[row]


def _split(distinct: ScoreHistogram, shift: int, crowded_bins: np.ndarray) -> ScoreHistogram:
    """Bin distinct keys, cutting the crowded bins at quantiles too. A heavy tie ends up on its own."""
    keys, weight = distinct.keys, distinct.negative + distinct.positive
    new_bin = np.diff(keys >> shift) > 0
    crowded, running = crowded_bins[np.append(0, np.cumsum(new_bin))], np.cumsum(weight)
    quantile = np.floor((running - weight / 2) / running[-1] * QUANTILES)
    ends = np.flatnonzero(np.append(new_bin | (crowded[1:] & (np.diff(quantile) > 0)), True))
    starts = np.append(0, ends[:-1] + 1)
    negative, positive = (np.add.reduceat(side, starts) for side in (distinct.negative, distinct.positive))
    middles = np.searchsorted(running, running[ends] - (negative + positive) / 2)
    middles = middles.clip(starts, ends)  # Rounding must not lead into a neighbour.
    kept = np.where(crowded[ends], keys[middles], keys[ends] >> shift << shift)
    return ScoreHistogram(shift, kept, negative, positive)


def _narrowed(values: np.ndarray) -> np.ndarray:
    return values if values.dtype.kind == "f" else values.astype(np.min_scalar_type(values.max(initial=0)))


def _restored(
    shift: int, first: np.ndarray, gaps: np.ndarray, split: np.ndarray, within: np.ndarray, *sides: np.ndarray
) -> ScoreHistogram:
    keys = np.cumsum(np.concatenate([first, gaps])) << shift
    keys[split] += within
    negative, positive = (side if side.dtype.kind == "f" else side.astype(np.int64) for side in sides)
    return ScoreHistogram(shift, keys, negative, positive)
