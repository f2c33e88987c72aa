"""What a profile keeps of one column: counts by value and class, distinct values, and a histogram."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamclf.jit import kernel
from streamclf.reading.source import take_rows

MAX_CLASSES_APART = 20
POOLED = ("", "")  # Stands for more classes than are counted apart. Every row is then in the first column.
_MAGNITUDE = np.int64(2**63 - 1)

QUANTILES = {"p01": 0.01, "p05": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95, "p99": 0.99}
MIN_MATCH_ROWS = 30  # With fewer, a column can match the label by chance.
_NAME_BYTES = 200
_TOKENS = 2**32


@dataclass(frozen=True, eq=False)
class Tally:
    classes: tuple[str, ...]  # Sorted, and so starting with "", the rows that have no label.
    keys: np.ndarray  # int64 (keys,), ascending
    counts: np.ndarray  # int64 (keys, classes)

    @staticmethod
    def of(classes: tuple[str, ...], keys: np.ndarray, counts: np.ndarray) -> tuple["Tally", np.ndarray]:
        """From keys that may repeat, in any order. Also gives a place in `keys` of each that is left."""
        order = np.argsort(keys, kind="stable")
        places, sums = np.empty(len(keys), np.int64), np.zeros(counts.shape, np.int64)
        size = _sum_runs(keys, counts, order, places, sums)
        return Tally(classes, keys[places[:size]], sums[:size]), places[:size]

    @staticmethod
    def of_rows(classes: tuple[str, ...], keys: np.ndarray, codes: np.ndarray) -> tuple["Tally", np.ndarray]:
        """From each row's key and its index into `classes`. Also gives the first row of each key."""
        keys, firsts = keys.astype(np.int64), np.empty(len(keys), np.int64)
        counts = np.empty((len(keys), len(classes)), np.int64)
        size = _count_rows(keys, codes, len(keys).bit_length() + 1, firsts, counts)
        order = np.argsort(keys[firsts[:size]])
        return Tally(classes, keys[firsts[order]], counts.take(order, axis=0)), firsts[order]

    @property
    def rows(self) -> np.ndarray:
        return np.einsum("ij->i", self.counts)  # Several times quicker than `sum` over a short axis.

    def take(self, places: np.ndarray) -> "Tally":
        return Tally(self.classes, self.keys[places], self.counts.take(places, axis=0))

    def merged(self, other: "Tally") -> tuple["Tally", np.ndarray]:
        """The sum, and a place of each of its keys among both tallies' keys laid end to end."""
        classes = tuple(sorted({*self.classes, *other.classes}))
        if len(classes) > MAX_CLASSES_APART + 1 or POOLED in (self.classes, other.classes):
            classes = POOLED
        counts = np.concatenate([self.by(classes), other.by(classes)])
        return Tally.of(classes, np.concatenate([self.keys, other.keys]), counts)

    def __add__(self, other: "Tally") -> "Tally":
        return self.merged(other)[0]

    def by(self, classes: tuple[str, ...]) -> np.ndarray:
        """The counts of these classes, in their order."""
        if classes == self.classes:
            return self.counts
        counts = np.zeros((len(self.keys), len(classes)), np.int64)
        if classes == POOLED:
            counts[:, 0] = self.rows
            return counts
        for column, name in enumerate(classes):
            if name in self.classes:
                counts[:, column] = self.counts[:, self.classes.index(name)]
        return counts


@dataclass(frozen=True, eq=False)
class CoarseTally:
    """Keys without their last `shift` bits: the fewest that leave at most `capacity` bins.

    More rows can only call for a greater shift, so the bins do not depend on where the pieces were cut.
    """

    capacity: int
    tally: Tally
    shift: int = 0

    def coarsened(self, least: int = 0) -> "CoarseTally":
        keys, more = self.tally.keys, max(least - self.shift, 0)
        if len(keys) > self.capacity:
            # Two neighbours share a bin once the highest bit in which they differ is gone.
            differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
            more = max(more, int(np.partition(differences, -self.capacity)[-self.capacity]).bit_length())
        if not more:
            return self
        tally = Tally.of(self.tally.classes, keys >> more, self.tally.counts)[0]
        return CoarseTally(self.capacity, tally, self.shift + more)

    def __add__(self, other: "CoarseTally") -> "CoarseTally":
        shift = max(self.shift, other.shift)
        both = self.coarsened(shift).tally + other.coarsened(shift).tally
        return CoarseTally(self.capacity, both, shift).coarsened()

    @property
    def starts(self) -> np.ndarray:
        """The least key of each bin."""
        return self.tally.keys << self.shift


def ordered(bits: np.ndarray) -> np.ndarray:
    """From the int64 bits of floats to keys that sort as the floats do, and back."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)


@kernel
def _sum_runs(
    keys: np.ndarray, counts: np.ndarray, order: np.ndarray, places: np.ndarray, sums: np.ndarray
) -> int:
    size, last, first = 0, 0, np.int64(0)
    for at in order.view(np.uint64):
        is_new = (size == 0) | (keys[at] != last)  # As likely as not, so nothing branches on it.
        size, last, first = size + is_new, keys[at], np.int64(at) if is_new else first
        places[np.uint64(size - 1)] = first
        for column in range(counts.shape[1]):
            sums[np.uint64(size - 1), column] += counts[at, column]
    return size


@kernel
def _count_rows(
    keys: np.ndarray, codes: np.ndarray, bits: int, firsts: np.ndarray, counts: np.ndarray
) -> int:
    """Fill `firsts` and `counts` for each distinct key, through a hash table of 2^bits slots."""
    slots, found = np.zeros(1 << bits, np.uint32), np.empty(len(keys), np.int64)
    one, mask, size = np.uint64(1), np.uint64((1 << bits) - 1), 0
    for row in range(len(keys)):
        key = keys[row]
        slot = (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - bits)
        while slots[slot] and found[slots[slot] - one] != key:
            slot = (slot + one) & mask
        if not slots[slot]:
            found[size], firsts[size] = key, row
            for column in range(counts.shape[1]):
                counts[size, column] = 0
            size += 1
            slots[slot] = size
        counts[slots[slot] - one, np.uint64(codes[row])] += 1
    return size


@dataclass(frozen=True, eq=False)
class Values:
    """Keyed by token. While there are at most `capacity` values, both tallies hold them all."""

    capacity: int
    frequent: Tally
    names: pa.Array  # Of the frequent values.
    sample: Tally  # The least tokens, which are a random sample of the values. Their counts are exact.
    error: int = 0  # The most that a frequent value's count can be short by.

    @staticmethod
    def of(tally: Tally, text: pa.Array, capacity: int) -> "Values":
        """`text` has each of the tally's values as it is written."""
        kept, error = _most_frequent(tally, capacity)
        names = pc.binary_slice(take_rows(text.view(pa.binary()), kept), 0, _NAME_BYTES)
        return Values(capacity, tally.take(kept), names, _least(tally, capacity), error)

    def __add__(self, other: "Values") -> "Values":
        tally, places = self.frequent.merged(other.frequent)
        kept, error = _most_frequent(tally, self.capacity)
        names = take_rows(pa.concat_arrays([self.names, other.names]), places[kept])
        error += self.error + other.error
        sample = _least(self.sample + other.sample, self.capacity) if error else tally
        return Values(self.capacity, tally.take(kept), names, sample, error)

    def distinct(self) -> int:
        if not self.error:
            return len(self.sample.keys)
        filled = min((self.capacity - 1) / (int(self.sample.keys[-1]) + 1), 0.99)
        # The logarithm allows for values that share a token.
        return max(round(-_TOKENS * math.log1p(-filled)), self.capacity + 1)

    def confusion(self, classes: tuple[str, ...], balance: np.ndarray) -> float:
        """`confusion` of the rows with a value, of which each class has `balance`.

        The sample speaks for the rare values.
        """
        sure = self.frequent.take(np.flatnonzero(self.frequent.rows > self.error))
        frequent, rare = sure.by(classes), self.sample.by(classes)[~np.isin(self.sample.keys, sure.keys)]
        rest = balance - frequent.sum(axis=0)
        # A share of what is left, as the sample may hold too few rows of a rare class to say how many.
        pooled = confusion(rare.sum(axis=0)[None])
        share = confusion(rare) / pooled if pooled >= MIN_MATCH_ROWS else 1.0
        return confusion(frequent) + share * confusion(rest[None])


def confusion(counts: np.ndarray) -> float:
    """The rows expected to be wrong if each takes the class of another row of its group.

    `counts` is (groups, classes). No row sees its own class, and the groups of one row are pooled, so a
    column gains nothing by being unique.
    """
    alone = np.einsum("ij->i", counts) == 1  # As in `Tally.rows`.
    groups = np.vstack([counts.compress(~alone, axis=0), alone @ counts]).astype(np.float64)
    rows, alike = np.einsum("ij->i", groups), np.einsum("ij,ij->i", groups, groups)
    return float(((rows**2 - alike) / np.maximum(rows - 1, 1)).sum())


@dataclass(frozen=True, eq=False)
class Numbers:
    """The finite numbers of a column."""

    bins: CoarseTally
    ends: dict[str, tuple[float, float]]  # The least and the greatest, by class.

    @staticmethod
    def of(values: np.ndarray, tally: Tally, capacity: int) -> "Numbers":
        """`values` has the number that each of the tally's keys stands for."""
        finite = np.isfinite(values)
        values, counts = values[finite] + 0.0, tally.counts[finite]  # The sum turns -0 into 0.
        by_class = [values[column > 0] for column in counts.T]
        pairs = zip(tally.classes, by_class, strict=True)
        ends = {name: (float(own.min()), float(own.max())) for name, own in pairs if len(own)}
        keys = ordered(values.view(np.int64))
        order = np.argsort(keys)  # Far quicker on keys in no order than the stable sort that follows.
        exact = Tally.of(tally.classes, keys[order], counts.take(order, axis=0))[0]
        return Numbers(CoarseTally(capacity, exact).coarsened(), ends)

    def __add__(self, other: "Numbers") -> "Numbers":
        ends = dict(self.ends)
        for name, (low, high) in other.ends.items():
            own = ends.get(name, (low, high))
            ends[name] = min(low, own[0]), max(high, own[1])
        return Numbers(self.bins + other.bins, ends)

    def quantiles(self, label: str | None = None) -> dict[str, float] | None:
        """Of one class or of all rows: the least number with at least that share of rows at or below it."""
        ends = [own for name, own in self.ends.items() if label in (None, name)]
        if not ends:
            return None
        tally, low, high = self.bins.tally, min(end[0] for end in ends), max(end[1] for end in ends)
        below = np.cumsum(tally.rows if label is None else tally.by((label,))[:, 0])
        places = np.searchsorted(below, np.array(list(QUANTILES.values())) * below[-1])
        starts = self.bins.starts[places]
        # The end of a bin that is nearer to zero, so that a whole number stays whole.
        keys = np.where(starts < 0, starts + ((1 << self.bins.shift) - 1), starts)
        values = ordered(keys).view(np.float64).clip(low, high).tolist()
        return {"min": low, **dict(zip(QUANTILES, values, strict=True)), "max": high}


def _most_frequent(tally: Tally, capacity: int) -> tuple[np.ndarray, int]:
    """The places to keep, in order, and the greatest count that is left out."""
    rows = tally.rows
    if len(rows) <= capacity:
        return np.arange(len(rows)), 0
    cut = int(np.partition(rows, -capacity - 1)[-capacity - 1])
    kept = rows > cut
    kept[np.flatnonzero(rows == cut)[: capacity - np.count_nonzero(kept)]] = True
    return np.flatnonzero(kept), cut


def _least(tally: Tally, capacity: int) -> Tally:
    return Tally(tally.classes, tally.keys[:capacity], tally.counts[:capacity])
