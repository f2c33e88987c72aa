"""The ways to split. Each counts keys in a first pass, and then says which output every row goes to.

None looks at where a piece starts or ends, so the split does not depend on how the input is cut.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from streamclf.features.encoder import Encoder
from streamclf.features.hashing import hash_column
from streamclf.features.labels import label_token
from streamclf.features.notation import Notation
from streamclf.features.rows import NO_TIME
from streamclf.jit import kernel
from streamclf.metrics.columns import CoarseTally, Tally
from streamclf.reading import Batch
from streamclf.running.scheduler import Position
from streamclf.tables.unlabelled import check_few, label_codes, well_formed

_BUCKET_BITS = 20
_LARGE_GROUPS, _TRIES = 1000, 16
_TIME_BINS = 1 << 18


class Way(Protocol):
    column: str

    def keys(self, batch: Batch) -> tuple[Any, np.ndarray]:
        """The keys of the rows that can be read, and those rows."""

    def count(self, keys: Any) -> Any:
        """A summary of one piece's keys."""

    def add(self, counted: Any, position: Position) -> None: ...

    def settle(self, shares: np.ndarray) -> np.ndarray:
        """Decide the split, once all pieces are added. Gives the rows of each output."""

    def outputs(self, keys: Any, position: Position) -> np.ndarray: ...


@dataclass
class AtRandom:
    """Each class's rows are ranked by a seeded permutation, and the ranks cut into exact quotas."""

    column: str
    label: str  # "" puts all rows in one class.
    seed: int
    totals: Counter[str] = field(default_factory=Counter)
    before: dict[Position, dict[str, int]] = field(default_factory=dict)
    cuts: dict[str, np.ndarray] = field(default_factory=dict)

    def keys(self, batch: Batch) -> tuple[Any, np.ndarray]:
        notation = Notation(missing=batch.style.missing)
        (classes, codes), rows = label_codes(batch, self.label, notation), well_formed(batch)
        return (classes, codes[rows]), rows

    def count(self, keys: Any) -> dict[str, int]:
        return {
            name: rows for name, rows in zip(keys[0], np.bincount(keys[1]).tolist(), strict=False) if rows
        }

    def add(self, counted: dict[str, int], position: Position) -> None:
        self.before[position] = {name: self.totals[name] for name in counted}
        self.totals.update(counted)
        check_few(self.totals, self.label)

    def settle(self, shares: np.ndarray) -> np.ndarray:
        sizes = np.zeros(len(shares), np.int64)
        for name, rows in sorted(self.totals.items()):
            quotas = np.floor(rows * shares + 1e-6).astype(np.int64)
            # A class's odd rows go to the outputs that are furthest behind, so the totals are near too.
            behind = (sizes.sum() + rows) * shares - sizes - quotas
            behind[rows * shares - quotas < 1e-6] = -np.inf
            quotas[np.argsort(-behind, kind="stable")[: rows - quotas.sum()]] += 1
            self.cuts[name] = np.cumsum(quotas)
            sizes += quotas
        return sizes

    def outputs(self, keys: Any, position: Position) -> np.ndarray:
        classes, codes = keys
        outputs = np.empty(len(codes), np.int64)
        for name, start in self.before[position].items():
            rows = np.flatnonzero(codes == classes.index(name))
            random = np.random.default_rng((self.seed, label_token(name)))
            rounds = tuple(random.integers(2**64, size=6, dtype=np.uint64))
            size = self.totals[name]
            ranks = _permuted(start, len(rows), size, max(((size - 1).bit_length() + 1) // 2, 4), rounds)
            outputs[rows] = np.searchsorted(self.cuts[name], ranks, "right")
        return outputs


@dataclass
class ByGroup:
    """Groups are hashed into a fixed number of buckets, and whole buckets are dealt out."""

    column: str
    seed: int
    sizes: np.ndarray | None = None
    chosen: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))

    def keys(self, batch: Batch) -> tuple[Any, np.ndarray]:
        rows = well_formed(batch)
        notation = Notation(missing=batch.style.missing, per_file=True)
        cells = notation.prepared(batch, [self.column]).table.column(self.column)
        tokens = hash_column(cells, self.column, notation.token_rules(self.column, batch.style))
        return tokens[rows] >> (32 - _BUCKET_BITS), rows

    def count(self, keys: Any) -> Any:
        return np.unique(keys, return_counts=True)

    def add(self, counted: Any, position: Position) -> None:
        if self.sizes is None:
            self.sizes = np.zeros(1 << _BUCKET_BITS, np.int64)
        self.sizes[counted[0]] += counted[1]

    def settle(self, shares: np.ndarray) -> np.ndarray:
        sizes, self.sizes, random = self.sizes, None, np.random.default_rng(self.seed)
        assert sizes is not None
        buckets = random.permutation(np.flatnonzero(sizes))
        buckets = buckets[np.argsort(-sizes[buckets], kind="stable")]
        large, small = buckets[:_LARGE_GROUPS], random.permutation(buckets[_LARGE_GROUPS:])
        wanted = shares * sizes.sum()
        deals = [_deal(sizes[large], wanted, each) for each in [*[random] * _TRIES, None]]
        self.chosen = np.zeros(len(sizes), np.uint8)
        self.chosen[large], room = min(deals, key=lambda deal: -np.minimum(deal[1], 0).sum())
        if len(small):
            room = np.maximum(room, 0)
            self.chosen[small] = _cut_near(sizes[small], room / room.sum())
        return np.bincount(self.chosen, sizes, len(shares)).astype(np.int64)

    def outputs(self, keys: Any, position: Position) -> np.ndarray:
        return self.chosen[keys]


@dataclass
class ByTime:
    """The earliest rows go to the first output, as do those with no time. Equal times stay together."""

    column: str
    clock: Encoder  # Of the time column alone.
    bins: CoarseTally | None = None
    starts: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # Of the later outputs.

    def keys(self, batch: Batch) -> tuple[Any, np.ndarray]:
        encoded = self.clock.encode(batch)
        assert encoded.time is not None
        rows = np.flatnonzero(~encoded.bad)
        return encoded.time[rows], rows

    def count(self, keys: Any) -> CoarseTally:
        return CoarseTally(
            _TIME_BINS, Tally.of_rows(("",), keys, np.zeros(len(keys), np.int64))[0]
        ).coarsened()

    def add(self, counted: CoarseTally, position: Position) -> None:
        self.bins = counted if self.bins is None else self.bins + counted

    def settle(self, shares: np.ndarray) -> np.ndarray:
        bins, self.bins = self.bins, None
        assert bins is not None
        chosen = np.where(bins.starts <= NO_TIME, 0, _cut_near(bins.tally.rows, shares))
        firsts = np.searchsorted(chosen, np.arange(1, len(shares)))
        self.starts = np.append(bins.starts, np.iinfo(np.int64).max)[firsts]
        return np.bincount(chosen, bins.tally.rows, len(shares)).astype(np.int64)

    def outputs(self, keys: Any, position: Position) -> np.ndarray:
        return np.searchsorted(self.starts, keys, "right")


def _cut_near(sizes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The output of each of a run of units, with the cuts at the edges nearest to the shares."""
    return np.searchsorted(np.cumsum(shares)[:-1] * sizes.sum(), np.cumsum(sizes) - sizes / 2)


def _deal(
    sizes: np.ndarray, wanted: np.ndarray, random: np.random.Generator | None
) -> tuple[Any, np.ndarray]:
    """Each unit's output, drawn among those where it fits or else the emptiest, and the room that is left."""
    room, chosen = wanted.copy(), []
    for size in sizes.tolist():
        fits = np.cumsum(room * (room >= size))
        drawn = np.searchsorted(fits, random.random() * fits[-1], "right") if random and fits[-1] else None
        chosen.append(room.argmax() if drawn is None else drawn)
        room[chosen[-1]] -= size
    return chosen, room


@kernel
def _permuted(start: int, count: int, size: int, half: int, keys: tuple[np.uint64, ...]) -> np.ndarray:
    """Where a permutation of `range(size)` sends `count` places from `start`.

    It is a Feistel network on two halves of `half` bits, applied until the result is in range.
    """
    ranks, bits, waiting = np.arange(start, start + count), np.uint64(half), np.arange(count)
    while count:  # A step for every place in turn, so that no branch waits on the arithmetic.
        places, count = waiting[:count], 0
        for at in places:
            value = np.uint64(ranks[at])
            left, right = value >> bits, value & np.uint64((1 << half) - 1)
            for key in keys:
                mixed = (right + key) * np.uint64(0x9E3779B97F4A7C15)
                mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
                left, right = right, left ^ (mixed >> np.uint64(64 - half))
            ranks[at], waiting[count] = left << bits | right, at
            count += ranks[at] >= size
    return ranks
