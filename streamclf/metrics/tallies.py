"""Rows counted by key and class, and a histogram of such counts that coarsens to stay small."""

from dataclasses import dataclass

import numpy as np

from streamclf.jit import kernel

MAX_CLASSES_APART = 20
POOLED = ("", "")  # Stands for more classes than are counted apart. Every row is then in the first column.
_MAGNITUDE = np.int64(2**63 - 1)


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

    def fitted(self, least: int = 0) -> "CoarseTally":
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
        both = self.fitted(shift).tally + other.fitted(shift).tally
        return CoarseTally(self.capacity, both, shift).fitted()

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
