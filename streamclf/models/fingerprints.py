"""Recognise rows that a model has learned, whatever file they come back in, in a few bytes for each slice.

Two records serve. As in rsync, each slice has a checksum, which is looked for at every offset of later input:
that finds the very rows, provided that they are still in the same order. And a sample of the rows' hashes,
those below a limit, tells how many have come back in any order.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from streamclf import modelfile
from streamclf.features.rows import NO_LABEL, Rows
from streamclf.features.words import mixed
from streamclf.jit import inlined, kernel
from streamclf.reading import SLICE_ROWS

SAMPLED_KEYS = 1 << 14
MAX_CHECKSUMS = 1 << 20  # Of the latest 268 million rows.
LEAST_CHANGES = 16  # From one row to the next. A slice with fewer could recur by chance.
MARGIN_SLICES = (
    2  # `Fingerprints.matches` needs to see so many before and after the rows that it is to judge.
)
_HAS_BEFORE, _HAS_AFTER = 1, 2  # The low bits of a checksum: whether its input had rows on that side of it.
_BASE = 0x9E3779B97F4A7C15
_ALL = 2**64 - 1


def hash_rows(rows: Rows, columns: np.ndarray | None = None) -> np.ndarray:
    """uint64 (rows,): of the items, and of the tokens, numbers and time, or the `columns` of those."""
    tokens, numbers = rows.tokens, rows.numbers.view(np.uint32)
    hashes = np.zeros(len(rows), np.uint64)
    used = np.ones(tokens.shape[1] + numbers.shape[1] + 1, bool) if columns is None else columns
    if rows.time is not None and used[-1]:
        hashes[:] = rows.time.view(np.uint64)
    _hash_rows(tokens, numbers, used, hashes)
    if rows.items:
        _hash_items(rows.items.offsets, rows.items.tokens, rows.items.values.view(np.uint32), hashes)
    return hashes


def row_keys(rows: Rows) -> np.ndarray:
    """What makes two rows the same. A timed row is known without its label, which may be revised."""
    assert rows.label is not None
    label = rows.label if rows.time is None else rows.label != NO_LABEL
    keys = hash_rows(rows)
    _add_labels(keys, label.astype(np.uint32, copy=False))
    return keys


def sampling_limit(rows: int, wanted: int = SAMPLED_KEYS) -> int:
    """About `wanted` of so many different hashes are at most this."""
    return min(_ALL, (wanted << 64) // max(rows, 1))


def _no_hashes() -> np.ndarray:
    return np.empty(0, np.uint64)


@dataclass(frozen=True, eq=False)
class Fingerprints:
    checksums: np.ndarray = field(default_factory=_no_hashes)  # uint64; oldest first
    keys: np.ndarray = field(default_factory=_no_hashes)  # uint64, ascending; every one up to `limit`
    counts: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))  # Of each key's rows, up to 3.
    limit: int = _ALL
    rows: int = 0
    unrecorded: int = 0  # Further rows that were learned.

    @staticmethod
    def of(rows: Rows, slices: np.ndarray, total: int) -> "Fingerprints":
        """Of these slices of an input of `total` rows."""
        keys, limit = row_keys(rows), sampling_limit(total)
        flags = _HAS_BEFORE * (slices > 0) + _HAS_AFTER * ((slices + 1) * SLICE_ROWS < total)
        checksums = np.zeros(len(slices), np.uint64)
        _sum_slices(keys, flags, checksums)
        sampled = np.flatnonzero(keys <= np.uint64(limit))
        counts = _multiplicities(rows.take(sampled))
        return Fingerprints(checksums[checksums > 0], keys[sampled], counts, limit, len(rows))

    @staticmethod
    def of_sample(rows: Rows, total: int) -> "Fingerprints":
        """Of rows from all over an input of `total`."""
        own = Fingerprints.join([Fingerprints.of(rows, np.empty(0, np.int64), len(rows))])
        return replace(own, unrecorded=max(total - len(rows), 0))

    @staticmethod
    def join(parts: Sequence["Fingerprints"]) -> "Fingerprints":
        """`parts` are oldest first, and their keys may be in any order."""
        parts = [Fingerprints(), *parts]
        rows = sum(part.rows for part in parts)
        limit = min(sampling_limit(rows), *(part.limit for part in parts))
        keys, counts = (np.concatenate([vars(part)[name] for part in parts]) for name in ("keys", "counts"))
        kept = (keys <= np.uint64(limit)) & (counts > 0)
        keys, places = np.unique(keys[kept], return_inverse=True)
        counts = np.bincount(places, counts[kept], len(keys)).clip(max=3).astype(np.uint8)
        checksums = np.concatenate([part.checksums for part in parts])[-MAX_CHECKSUMS:]
        return Fingerprints(checksums, keys, counts, limit, rows, sum(part.unrecorded for part in parts))

    def matches(self, keys: np.ndarray, starts: bool, ends: bool) -> np.ndarray:
        """Which consecutive rows lie in learned slices. `starts` and `ends` say if their input does."""
        found = np.zeros(len(keys), np.bool_)
        if len(self.checksums):
            _match(*self._index, keys, starts, ends, found)
        return found

    def hits(self, keys: np.ndarray, rows: Rows) -> np.ndarray:
        """The places of the rows whose key is sampled, and was learned just once."""
        sampled = np.flatnonzero(keys <= np.uint64(self.limit))
        sampled = sampled[_multiplicities(rows.take(sampled)) == 1]
        return sampled[np.isin(keys[sampled], self.keys[self.counts == 1])]

    def copies(self, hit_keys: np.ndarray, rows: int) -> int:
        """About how many of `rows` new ones were learned, or 0 if chance explains their `hits`."""
        hits = np.count_nonzero(np.unique(hit_keys, return_counts=True)[1] == 1)
        # By Good and Turing's rule, values seen once recur as often as there were pairs among the rows.
        chance = 2 * np.count_nonzero(self.counts == 2) * rows / max(self.rows, 1)
        copies = min(int((hits - chance) / self.sampled_share), rows) if hits and self.sampled_share else 0
        return copies if hits > 4 * chance + 3 and copies > rows / 100 else 0

    @property
    def sampled_share(self) -> float:
        return (
            self.limit / _ALL * self.rows / (self.rows + self.unrecorded)
            if len(self.keys) and self.rows
            else 0.0
        )

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray, np.uint64]:
        """The checksums in order, where each bucket of them starts, and the shift to a bucket."""
        ordered, shift = np.sort(self.checksums), np.uint64(62 - len(self.checksums).bit_length())
        sizes = np.bincount((ordered >> shift).astype(np.intp), minlength=1 << (64 - int(shift)))
        return ordered, np.append(0, np.cumsum(sizes)).astype(np.uint32), shift

    def arrays(self) -> dict[str, np.ndarray]:
        sizes = np.array([self.limit, self.rows, self.unrecorded], np.uint64)
        return {"checksums": self.checksums, "keys": self.keys, "counts": self.counts, "sizes": sizes}

    @staticmethod
    def restore(arrays: dict[str, np.ndarray]) -> "Fingerprints":
        checksums, keys = (modelfile.take(arrays, name, np.uint64, (None,)) for name in ("checksums", "keys"))
        counts = modelfile.take(arrays, "counts", np.uint8, (len(keys),))
        limit, rows, unrecorded = modelfile.take(arrays, "sizes", np.uint64, (3,)).tolist()
        return Fingerprints(checksums, keys, counts, max(limit, 1), rows, unrecorded)


def _multiplicities(rows: Rows) -> np.ndarray:
    """How many rows each stands for, up to 3. A weight that is a whole number may be a count."""
    weight = np.ones(len(rows)) if rows.weight is None else rows.weight
    return (np.where(weight % 1, 1, weight.clip(0, 3)) * (rows.label != NO_LABEL)).astype(np.uint8)


@kernel
def _hash_rows(tokens: np.ndarray, numbers: np.ndarray, used: np.ndarray, hashes: np.ndarray) -> None:
    factors = np.empty(len(used), np.uint64)
    for column in range(len(used)):
        factors[column] = (mixed(np.uint64(column + 1)) | np.uint64(1)) * np.uint64(used[column])
    later = factors[tokens.shape[1] :]
    for row in range(len(hashes)):
        total = hashes[row] * factors[-1]
        for column in range(tokens.shape[1]):
            total += tokens[row, column] * factors[column]
        for column in range(numbers.shape[1]):
            total += numbers[row, column] * later[column]
        hashes[row] = mixed(total)


@kernel
def _hash_items(offsets: np.ndarray, tokens: np.ndarray, values: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(hashes)):
        total = hashes[row]
        for item in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            total += mixed(np.uint64(tokens[item]) << np.uint64(32) | np.uint64(values[item]))
        hashes[row] = total


@kernel
def _add_labels(keys: np.ndarray, labels: np.ndarray) -> None:
    for row in range(len(keys)):
        keys[row] += labels[row] * np.uint64(_BASE)


@inlined
def _checksum(polynomial: np.uint64) -> np.uint64:
    return mixed(polynomial) & ~np.uint64(_HAS_BEFORE | _HAS_AFTER)


@kernel
def _sum_slices(keys: np.ndarray, flags: np.ndarray, checksums: np.ndarray) -> None:
    """A slice that could recur by chance gets 0. A short last one is only looked for after a match."""
    for number in range(len(flags)):
        own = keys[number * SLICE_ROWS : (number + 1) * SLICE_ROWS]
        polynomial, changes = np.uint64(0), 0
        for row in range(len(own)):
            polynomial = polynomial * np.uint64(_BASE) + own[row]
            changes += own[row] != own[max(row - 1, 0)]
        if changes >= LEAST_CHANGES or (len(own) < SLICE_ROWS and flags[number] & _HAS_BEFORE):
            checksums[number] = _checksum(polynomial) | np.uint64(flags[number])


@inlined
def _flags(ordered: np.ndarray, buckets: np.ndarray, shift: np.uint64, polynomial: np.uint64) -> int:
    """Those of the learned slice with this sum, or -1 if there is none."""
    wanted = _checksum(polynomial)
    bucket = np.int64(wanted >> shift)
    for place in range(buckets[bucket], buckets[bucket + 1]):
        if ordered[place] ^ wanted <= _HAS_BEFORE | _HAS_AFTER:
            return int(np.int64(ordered[place] ^ wanted))
    return -1


@kernel
def _match(
    ordered: np.ndarray,
    buckets: np.ndarray,
    shift: np.uint64,
    keys: np.ndarray,
    starts: bool,
    ends: bool,
    found: np.ndarray,
) -> None:
    base, power = np.uint64(_BASE), np.uint64(1)
    for _ in range(SLICE_ROWS):
        power *= base
    window, adjoining = np.uint64(0), 0 if starts else -1  # Where a short slice may start.
    for stop in range(1, len(keys) + SLICE_ROWS):
        start = stop - SLICE_ROWS
        if stop <= len(keys):
            window = window * base + keys[stop - 1] - (keys[start - 1] * power if start > 0 else np.uint64(0))
        flags = _flags(ordered, buckets, shift, window) if start >= 0 and stop <= len(keys) else -1
        if flags >= 0:
            # An export may begin or end within a learned slice, whose checksum then cannot be met.
            from_start = starts and start < SLICE_ROWS and flags & _HAS_BEFORE
            to_end = ends and len(keys) - stop < SLICE_ROWS and flags & _HAS_AFTER
            found[0 if from_start else start : len(keys) if to_end else stop] = True
            adjoining = stop
        elif start == adjoining and start >= 0:
            polynomial = np.uint64(0)
            for row in range(start, min(stop - 1, len(keys))):
                polynomial = polynomial * base + keys[row]
                if _flags(ordered, buckets, shift, polynomial) >= 0:
                    found[start : row + 1] = True
                    adjoining = row + 1
