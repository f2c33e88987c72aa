"""What a block makes of the rows' items: scaled values, overlaps, crosses, and numbers of their own.

A block's items come in parts, which `Items.columns` then numbers: each text or list column, each text
column's word pairs, and each cross. A part's items lie together in their row.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from streamclf import modelfile
from streamclf.features.hashing import seeds_of
from streamclf.features.items import Items, offsets_of
from streamclf.features.vocabulary import Vocabulary
from streamclf.features.words import combine
from streamclf.jit import inlined, kernel, prefetch

POOLS = ("mean", "highest", "lowest")  # The trees see a part through these of its items' rates.
PAIR_SCALE = 0.5  # Of a word pair, beside a word. Pairs are rarer, and most only repeat what the words say.
CROSSED_ITEMS, CROSSED_PAIRS = 64, 12  # A list's first so many are crossed with a field, or with a list's.
MAX_OVERLAPS, OVERLAP_COLUMNS, OVERLAP_SHARE = 8, 8, 0.005
MOST_SHARED = 5  # Larger overlaps are alike.
MAX_NUMBERS, NUMBER_SHARE = 256, 0.02  # A key with varying values in this share of the rows is a number too.

_ROWS_AHEAD, _LINE_ITEMS = 8, 16
_SEEN_BITS = 14
_CODES, _ODD = np.uint32(4 * MOST_SHARED + 4), np.uint32(0x9E3779B1)


@dataclass(frozen=True, eq=False)
class ItemMap:
    names: tuple[str, ...] = ()  # Of the columns.
    texts: int = 0  # The first so many are text.
    units: np.ndarray = field(default_factory=partial(np.ones, 0, np.float32))  # (columns,); a usual value
    # int64 (keys, 2); the token and the column of each key whose value is a number too
    keys: np.ndarray = field(default_factory=partial(np.empty, (0, 2), np.int64))
    overlaps: np.ndarray = field(
        default_factory=partial(np.empty, (0, 2), np.int64)
    )  # (overlaps, 2); columns
    # int64 (crosses, 2); a column, and a plain field or the complement (~) of another column
    crosses: np.ndarray = field(default_factory=partial(np.empty, (0, 2), np.int64))
    per_row: float = 0.0  # The sample's items, which only size a new table.

    @staticmethod
    def fit(sample: Items | None, names: tuple[str, ...], texts: int) -> "ItemMap":
        if sample is None:
            return NO_ITEMS
        rows, units = max(len(sample.offsets) - 1, 1), np.ones(len(names), np.float32)
        valued = np.flatnonzero(sample.values != 1)
        for column in np.unique(sample.columns[valued]):
            units[column] = np.median(np.abs(sample.values[sample.columns == column])) or 1
        tokens, first, counts = np.unique(sample.tokens[valued], return_index=True, return_counts=True)
        top = np.argsort(-counts, kind="stable")[:MAX_NUMBERS]
        top = top[counts[top] >= max(NUMBER_SHARE * rows, 2)]
        keys = np.column_stack([tokens[top], sample.columns[valued[first[top]]]]).astype(np.int64)
        fitted = ItemMap(names, texts, units, keys, per_row=len(sample.tokens) / rows)
        return fitted._with_overlaps(*fitted.scaled(sample, np.arange(min(len(sample.offsets) - 1, 20_000))))

    def _with_overlaps(self, sample: Items, runs: np.ndarray) -> "ItemMap":
        """Those of the pairs of the longest columns that most often share an item."""
        sizes = runs[:, :, 1].sum(axis=0)
        longest = np.sort(np.argsort(-sizes, kind="stable")[:OVERLAP_COLUMNS])
        pairs = np.array(list(combinations(longest, 2)), np.int64).reshape(-1, 2)
        shared = replace(self, overlaps=pairs).shared(sample, runs)
        rows = np.count_nonzero(shared, axis=0)
        best = np.argsort(-rows, kind="stable")[:MAX_OVERLAPS]
        return replace(self, overlaps=pairs[np.sort(best[rows[best] > OVERLAP_SHARE * len(shared)])])

    @property
    def parts(self) -> int:
        return len(self.names) + self.texts + len(self.crosses)

    def numbers(self, items: Items) -> np.ndarray:
        """float32 (rows, keys): the value of each of the `keys`, which is 0 where it is left out."""
        numbers = np.zeros((len(items.offsets) - 1, len(self.keys) + 1), np.float32)
        numbers[items.rows, self._key_places.codes(items.tokens)] = items.values
        return numbers[:, :-1]

    @cached_property
    def _key_places(self) -> Vocabulary:
        return Vocabulary.numbering(self.keys[:, 0].astype(np.uint32))

    def scaled(self, items: Items, order: np.ndarray) -> tuple[Items, np.ndarray]:
        """The items of the rows at `order`, in parts but for the crosses, and their `runs_of`."""
        taken = Items.allocate(offsets_of(np.diff(items.offsets)[order]))
        runs = np.empty((len(order), len(self.names), 2), np.int64)
        _take_scaled(items.arrays, order, self.units, self.texts, taken.arrays, runs)
        return taken, runs

    def shared(self, items: Items, runs: np.ndarray) -> np.ndarray:
        """uint32 (rows, overlaps): 0 for no item in common, or a code for how many, and what share of all."""
        codes = np.empty((len(items.offsets) - 1, len(self.overlaps)), np.uint32)
        salts = (seeds_of(self.names) >> np.uint64(32)).astype(np.uint32)
        _count_shared(runs, items.tokens, salts, self.overlaps, codes)
        return codes

    def overlap_tokens(self, items: Items, runs: np.ndarray) -> np.ndarray:
        return (
            self.shared(items, runs) + np.arange(1, 1 + len(self.overlaps), dtype=np.uint32) * _CODES
        ) * _ODD

    def with_crosses(self, crosses: list[tuple[int, ...]], plain: int) -> "ItemMap":
        """`crosses` are ascending pairs, in which the columns are numbered after the `plain` fields."""
        pairs = dict.fromkeys(
            [*map(tuple, self.crosses.tolist()), *(stored_cross(own, plain) for own in crosses)]
        )
        return replace(self, crosses=np.array(list(pairs), np.int64).reshape(-1, 2))

    def crossed(self, items: Items, runs: np.ndarray, tokens: np.ndarray) -> Items:
        """With the crosses added. `tokens` are the block's."""
        if not len(self.crosses):
            return items
        return cross_items(items, runs, tokens, self.crosses, len(self.names) + self.texts, True)

    def arrays(self) -> dict[str, np.ndarray]:
        stored = ("units", "keys", "overlaps", "crosses") if self.names else ()
        return {f"item_{name}": getattr(self, name) for name in stored}

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], names: tuple[str, ...], texts: int) -> "ItemMap":
        if not names:
            return NO_ITEMS
        units = modelfile.take(arrays, "item_units", np.float32, (len(names),))
        keys, overlaps, crosses = (
            modelfile.take(arrays, f"item_{name}", np.int64, (None, 2))
            for name in ("keys", "overlaps", "crosses")
        )
        columns = np.r_[keys[:, 1], overlaps.ravel(), crosses[:, 0], ~crosses[crosses[:, 1] < 0, 1]]
        restored = ItemMap(names, texts, units, keys, overlaps, crosses)
        if np.any((columns < 0) | (columns >= len(names))) or restored.parts >= 1 << 16:
            raise modelfile.damaged("a feature names a list that the model does not have")
        return restored


NO_ITEMS = ItemMap()


def runs_of(items: Items, columns: int) -> np.ndarray:
    """int64 (rows, columns, 2): where the items of each of the first parts start, and how many they are."""
    runs = np.zeros((len(items.offsets) - 1, columns, 2), np.int64)
    _find_runs(items.offsets, items.columns, runs)
    return runs


def stored_cross(cross: tuple[int, ...], plain: int) -> tuple[int, int]:
    other, column = cross
    return column - plain, other if other < plain else ~(other - plain)


def cross_items(
    items: Items, runs: np.ndarray, tokens: np.ndarray, crosses: np.ndarray, first_part: int, keep: bool
) -> Items:
    """The items of `crosses`, as `ItemMap` holds them, after each row's own if those are to `keep`."""
    counts = np.diff(items.offsets) * keep
    for column, other in crosses.tolist():
        own = runs[:, column, 1].clip(max=CROSSED_ITEMS if other >= 0 else CROSSED_PAIRS)
        counts += own if other >= 0 else own * runs[:, ~other, 1].clip(max=CROSSED_PAIRS)
    crossed = Items.allocate(offsets_of(counts))
    _cross(items.arrays, runs, tokens, crosses, first_part, keep, crossed.arrays)
    return crossed


@inlined
def run_end(columns: np.ndarray, start: np.uint64, stop: np.uint64) -> np.uint64:
    """Where the part that begins at `start` ends, in a row that ends at `stop`."""
    end = start + np.uint64(1)
    while end < stop and columns[end] == columns[start]:
        end += np.uint64(1)
    return end


@kernel
def _take_scaled(
    items: tuple[np.ndarray, ...],
    order: np.ndarray,
    units: np.ndarray,
    texts: int,
    taken: tuple[np.ndarray, ...],
    runs: np.ndarray,
) -> None:
    """Each cell is scaled to the length of one token.

    Every loop is over a whole row or over the columns, as one for each cell would be mispredicted.
    """
    (offsets, tokens, values, columns), (starts, new_tokens, new_values, parts) = items, taken
    width, one = len(units), np.float32(1)
    ends, splits, scales = np.zeros(width, np.int64), np.zeros(width, np.int64), np.ones(width, np.float32)
    for row in range(len(order)):
        prefetch(offsets, order[min(row + 2 * _ROWS_AHEAD, len(order) - 1)])
        ahead = offsets[order[min(row + _ROWS_AHEAD, len(order) - 1)]]
        for k in range(0, 3 * _LINE_ITEMS, _LINE_ITEMS):
            prefetch(tokens, ahead + k)
            prefetch(values, ahead + k)
            prefetch(columns, ahead + k)
        old, new, start = offsets[order[row]], starts[row], 0
        for k in range(starts[row + 1] - new):
            ends[columns[np.uint64(old + k)]] = k + 1
        for column in range(width):
            end = max(ends[column], start)
            count = (end - start + 1) >> 1 if column < texts else end - start
            runs[row, column, 0], runs[row, column, 1] = new + start, count
            scales[column] = one / np.sqrt(np.float32(max(count, 1)))
            splits[column], ends[column], start = start + count, 0, end
        for k in range(starts[row + 1] - new):
            source, item = np.uint64(old + k), np.uint64(new + k)
            column, value = columns[source], values[source]
            if value != one or units[column] != one:
                value = _tamed(value / units[column])
            is_pair = k >= splits[column]
            new_values[item] = value * scales[column] * (np.float32(PAIR_SCALE) if is_pair else one)
            new_tokens[item], parts[item] = tokens[source], column + width * is_pair


@inlined
def _tamed(value: np.float32) -> np.float32:
    """Beyond 1 a value grows as its logarithm, so that no outlier swamps a row."""
    size = min(abs(value), np.float32(1e6))
    return value if size <= 1 else np.copysign(np.float32(1) + np.log(size), value)


@kernel
def _find_runs(offsets: np.ndarray, columns: np.ndarray, runs: np.ndarray) -> None:
    for row in range(len(runs)):
        start, stop = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        while start < stop:
            end = run_end(columns, start, stop)
            if columns[start] < runs.shape[1]:
                runs[row, columns[start], 0], runs[row, columns[start], 1] = start, end - start
            start = end


@kernel
def _count_shared(
    runs: np.ndarray, tokens: np.ndarray, salts: np.ndarray, overlaps: np.ndarray, codes: np.ndarray
) -> None:
    """The longer list's items are entered in a table with the row's number, so that it needs no clearing."""
    seen, shift, mark = np.zeros(1 << _SEEN_BITS, np.uint64), np.uint32(32 - _SEEN_BITS), np.uint64(0)
    for row in range(len(runs)):
        for k in range(len(overlaps)):
            short, long = overlaps[k, 0], overlaps[k, 1]
            if runs[row, short, 1] > runs[row, long, 1]:
                short, long = long, short
            mark, shared, count = mark + np.uint64(1 << 32), 0, runs[row, short, 1]
            for item in range(runs[row, long, 1]):
                bare = np.uint32(tokens[np.uint64(runs[row, long, 0] + item)] ^ salts[long])
                seen[bare >> shift] = mark | np.uint64(bare)
            for item in range(count):
                bare = np.uint32(tokens[np.uint64(runs[row, short, 0] + item)] ^ salts[short])
                shared += seen[bare >> shift] == mark | np.uint64(bare)
            codes[row, k] = 4 * min(shared, MOST_SHARED) + (2 * shared >= count > 0) + (shared == count > 0)


@kernel
def _cross(
    items: tuple[np.ndarray, ...],
    runs: np.ndarray,
    fields: np.ndarray,
    crosses: np.ndarray,
    first_part: int,
    keep: bool,
    crossed: tuple[np.ndarray, ...],
) -> None:
    (offsets, tokens, values, columns), (starts, new_tokens, new_values, new_columns) = items, crossed
    for row in range(len(runs)):
        at, one = np.uint64(starts[row]), np.uint64(1)
        for item in range(np.uint64(offsets[row]), np.uint64(offsets[row + keep])):
            new_tokens[at], new_values[at], new_columns[at] = tokens[item], values[item], columns[item]
            at += one
        for k in range(len(crosses)):
            column, other = crosses[k, 0], crosses[k, 1]
            first, count = runs[row, column, 0], runs[row, column, 1]
            count = min(count, CROSSED_ITEMS if other >= 0 else CROSSED_PAIRS)
            for partner in range(1 if other >= 0 else min(runs[row, ~other, 1], CROSSED_PAIRS)):
                if other >= 0:
                    token, value = fields[row, other], np.float32(1)
                else:
                    token, value = (
                        tokens[runs[row, ~other, 0] + partner],
                        values[runs[row, ~other, 0] + partner],
                    )
                for item in range(np.uint64(first), np.uint64(first + count)):
                    new_tokens[at], new_values[at] = combine(tokens[item], token), values[item] * value
                    new_columns[at] = first_part + k
                    at += one
