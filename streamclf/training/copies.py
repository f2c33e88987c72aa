"""Tell rows that are copies of each other from values that merely recur, and weights that are counts.

Copies, as of a doubled export or of one customer, share some columns and their label. A model that has
learned one would be graded on memory by the next. Values that recur, as a site does, are meant to be learned.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from streamclf.features.rows import NO_LABEL, Rows
from streamclf.models.fingerprints import hash_rows, sampling_limit

LEAST_PAIRS = 100  # Of rows that share a key.
LEAST_AGREEMENT = 0.9  # Cohen's kappa, of the labels within a key.
LARGEST_GROUP = 50  # Rows. A key that most rows share with more is a category.
TIMES_CHANCE = 5
TWINNED_SHARE = 0.85
MANY_VALUES, SORTING_COLUMNS, COUNTED_ROWS = 100, 8, 4096
_ODD = np.uint64(0x9E3779B97F4A7C15)
SHARED_WEIGHT = 0.3
DOMINANT = 100  # Times the usual weight of a row's class.
LEAST_COPIES, COPIES_PER_ROW, MOST_ROWS = 400_000, 3, 1 << 20  # In one block.


def labelled(rows: Rows) -> Rows:
    return rows.take(np.flatnonzero(rows.label != NO_LABEL)) if np.any(rows.label == NO_LABEL) else rows


def suspected_keys(sample: Rows, has_token: list[bool]) -> list[np.ndarray]:
    """Sets of columns, as `hash_rows` takes them, that rows share beyond chance, and only with their label.

    `has_token` tells which numbers are tokens too.
    """
    distinct = np.r_[np.ones(sample.tokens.shape[1], bool), ~np.array(has_token, bool), True]
    keys = {own.tobytes(): own for key in _candidates(sample) if (own := key & distinct).any()}
    return [
        key for key in keys.values() if _agree(sample, hash_rows(sample, key)) and _beyond_chance(sample, key)
    ]


def _beyond_chance(rows: Rows, key: np.ndarray) -> bool:
    def shared(columns: np.ndarray) -> float:
        """The share of all pairs of rows that agree on them."""
        sizes = np.unique(hash_rows(rows, columns), return_counts=True)[1]
        return float(sizes @ (sizes - 1)) / len(rows) ** 2

    alone = [shared(np.arange(len(key)) == column) for column in np.flatnonzero(key)]
    if sum(share < 0.99 for share in alone) > 1:
        return bool(shared(key) > TIMES_CHANCE * np.prod(alone))
    # One column's values may recur any number of times, but by chance never equally often.
    sizes = np.unique(hash_rows(rows, key), return_counts=True)[1]
    return bool(sizes.var() < (sizes.mean() - 1) / 2)


def are_copies(rows: Rows, key: np.ndarray) -> bool:
    """`rows` hold every row of the input that has any of their keys."""
    hashes = hash_rows(rows, key)
    sizes = np.unique(hashes, return_counts=True)[1]
    if not _agree(rows, hashes) or sizes[sizes > LARGEST_GROUP].sum() > len(rows) / 2:
        return False
    once, twice, thrice = np.bincount(sizes, minlength=4)[1:4].tolist()
    # Rows drawn independently, from any population, have 3 * thrice * once >= 2 * twice**2.
    too_many_pairs = twice**2 > 6 * (thrice + 3) * once and twice > len(rows) / 50
    return too_many_pairs or once < (1 - TWINNED_SHARE) * len(rows)


def with_groups(rows: Rows, key: np.ndarray | None) -> Rows:
    """Rows that agree on the `key` form a group. A declared group comes first."""
    own = (hash_rows(rows, key) >> np.uint64(32)).astype(np.uint32)
    return replace(rows, group=own if rows.group is None else np.where(rows.group, rows.group, own))


def _candidates(rows: Rows) -> Iterator[np.ndarray]:
    """Bring likely copies side by side in several ways, and see which columns those neighbours share."""
    if len(rows) <= LEAST_PAIRS:
        return
    times = np.zeros(len(rows), np.uint32) if rows.time is None else rows.time.astype(np.uint32)
    parts = rows.tokens, rows.numbers.view(np.uint32), times[:, None]

    def cells(places: np.ndarray) -> np.ndarray:
        return np.hstack([part.take(places, axis=0) for part in parts])

    def column(number: int) -> np.ndarray:
        return [own for part in parts for own in part.T][number].astype(np.uint64)

    def some(places: np.ndarray) -> np.ndarray:
        return places[:: 1 + len(places) // COUNTED_ROWS]

    random = np.random.default_rng(0)
    drawn = cells(random.integers(len(rows), size=COUNTED_ROWS))
    chance = np.mean(drawn[1:] == drawn[:-1], axis=0)
    values = 1 + np.count_nonzero(np.diff(np.sort(drawn, axis=0), axis=0), axis=0)
    yield np.ones(len(values), bool)
    many = [k for k in np.argsort(-values, kind="stable") if values[k] >= MANY_VALUES]
    for first, second in _neighbours(rows, values < MANY_VALUES, [column(k) for k in many[:SORTING_COLUMNS]]):
        if len(first) >= LEAST_PAIRS and _kappa(rows, first, second) > 0.3:
            equal = np.mean(cells(some(first)) == cells(some(second)), axis=0)
            excess = (equal - chance) / np.maximum(1 - chance, 1e-9)
            yield (excess > 0.7 * _kappa(rows, first, second)) & (excess > 0.1)


def _neighbours(
    rows: Rows, coarse: np.ndarray, fine: list[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of rows: adjacent ones, those that share all the `coarse` columns, and one or two `fine` ones."""
    yield np.arange(len(rows) - 1), np.arange(1, len(rows))
    yield _pairs(hash_rows(rows, coarse))
    for number, values in enumerate(fine):
        hashes = values * _ODD
        kept = np.flatnonzero(hashes <= np.uint64(sampling_limit(len(rows))))  # All the rows of some values.
        for other in (values, *fine[number + 1 :]):
            first, second = _pairs((hashes[kept] ^ other[kept]) * _ODD)
            yield kept[first], kept[second]


def _pairs(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row that shares its hash with a later one, and the next such."""
    bits = np.uint64(len(hashes).bit_length())
    packed = np.sort(hashes >> bits << bits | np.arange(len(hashes), dtype=np.uint64))
    places = (packed & ((np.uint64(1) << bits) - np.uint64(1))).view(np.int64)
    same = np.flatnonzero((packed[1:] ^ packed[:-1]) >> bits == 0)
    return places[same], places[same + 1]


def _kappa(rows: Rows, first: np.ndarray, second: np.ndarray) -> float:
    """How much more often these pairs share a label than any two of their rows do: 1 if always."""
    assert rows.label is not None
    left, right = rows.label[first], rows.label[second]
    shares = np.unique(left, return_counts=True)[1] / len(left)
    expected = (1 - np.sum(shares**2)) * len(left)
    return 1 - np.count_nonzero(left != right) / expected if expected >= 10 else 0.0


def _agree(rows: Rows, hashes: np.ndarray) -> bool:
    # Shuffled first, or in a file that is sorted by label nearly all neighbours would agree.
    order = np.random.default_rng(0).permutation(len(rows))
    first, second = _pairs(hashes[order])
    return len(first) >= LEAST_PAIRS and _kappa(rows, order[first], order[second]) >= LEAST_AGREEMENT


@dataclass(frozen=True)
class Counts:
    """Weights that stand for so many rows. Such a row is split, to be learned or held out in parts."""

    unit: float  # The weight of one row.
    least: float  # A lighter row stays whole.

    @staticmethod
    def suspected(sample: Rows) -> "Counts | None":
        """If the weights are multiples of the smallest, and are not just one for each class."""
        if sample.weight is None or sample.label is None or not sample.weight.any():
            return None
        weight, label = sample.weight[sample.weight > 0], sample.label[sample.weight > 0]
        multiples = weight / weight.min()
        if not (np.allclose(multiples, multiples.round(), 1e-5, 0) or np.all(weight % 1 == 0)):
            return None
        by_class = [weight[label == each] for each in np.unique(label)]
        if not any(np.ptp(own) for own in by_class):
            return None
        return Counts(float(weight.min()), DOMINANT * float(max(map(np.median, by_class))))

    def confirmed(self, sample: Rows, rows: Rows) -> "Counts | None":
        """`rows` are as for `are_copies`. In aggregated rows, the heavy ones recur with another label."""
        assert rows.weight is not None and sample.weight is not None
        shared, extra = np.unique(np.concatenate(_pairs(hash_rows(rows)))), rows.weight - self.unit
        if extra[shared].clip(0).sum() > SHARED_WEIGHT * extra.clip(0).sum():
            return replace(self, least=0.0)
        return self if sample.weight.max() >= self.least else None

    def expanded(self, rows: Rows) -> Rows:
        """Where there would be too many copies, each stands for several rows."""
        assert rows.weight is not None
        counts = np.where(rows.weight >= self.least, rows.weight.astype(np.float64) / self.unit, 0)
        counts = counts if rows.count is None else rows.count
        room = min(max(LEAST_COPIES, COPIES_PER_ROW * len(rows)), MOST_ROWS - 2 * len(rows))
        copies = np.maximum(counts * min(1, max(room, 0) / max(counts.sum(), 1)) + 0.5, 1).astype(np.int64)
        source = np.repeat(np.arange(len(rows)), copies)
        shared = (rows.weight / copies).astype(rows.weight.dtype)
        split = replace(rows, weight=shared).take(source)
        if rows.count is None:
            return replace(split, copy=np.diff(source, prepend=-1) == 0)
        each, extra = np.divmod(rows.count, copies)
        rank = np.arange(len(source)) - (np.cumsum(copies) - copies)[source]
        return replace(split, count=each[source] + (rank < extra[source]))
