"""The ragged part of encoded rows: the words of text, the items of lists and the keys of maps.

Saved models hold what they learned under these hashes, so any change to them is a new model format.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamclf.features.words import mixed, word_at
from streamclf.jit import inlined, kernel, prefetch

MAX_CELL_ITEMS = 4096  # Any further items of one cell are left out.

_START = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Items:
    """Row `r` has the items `offsets[r]:offsets[r + 1]`, in order of column. A token may recur in a row."""

    offsets: np.ndarray  # int64 (rows + 1,); from 0
    tokens: np.ndarray  # uint32 (items,)
    values: np.ndarray  # float32 (items,); finite, and 1 unless a map gives another
    columns: np.ndarray  # uint16 (items,); places in `Encoder.item_names`

    @staticmethod
    def allocate(offsets: np.ndarray) -> "Items":
        count = offsets[-1]
        return Items(
            offsets, np.empty(count, np.uint32), np.empty(count, np.float32), np.empty(count, np.uint16)
        )

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """As kernels take them."""
        return self.offsets, self.tokens, self.values, self.columns

    @property
    def rows(self) -> np.ndarray:
        """The row of each item."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def take(self, rows: np.ndarray | slice) -> "Items":
        """`rows` may be a mask too."""
        starts, counts = np.ascontiguousarray(self.offsets[:-1][rows]), np.diff(self.offsets)[rows]
        taken = Items.allocate(offsets_of(counts))
        _gather(starts, *self.arrays[1:], *taken.arrays)
        return taken

    def distinct(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows and tokens of a column's items, each pair just once."""
        pairs = np.sort((self.rows << 32 | self.tokens)[self.columns == column])
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        return pairs >> 32, pairs.astype(np.uint32)

    def with_column(self, column: int, other: "Items") -> "Items":
        """With that column's items from the same rows of `other`."""
        kept, given = self.columns != column, other.columns == column
        rows = np.append(self.rows[kept], other.rows[given])
        pairs = zip(self.arrays[1:], other.arrays[1:], strict=True)
        tokens, values, columns = (np.append(own[kept], theirs[given]) for own, theirs in pairs)
        order, counts = np.lexsort((columns, rows)), np.bincount(rows, minlength=len(self.offsets) - 1)
        return Items(offsets_of(counts), tokens[order], values[order], columns[order])

    @staticmethod
    def join(parts: Sequence["Items"]) -> "Items":
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        return Items(offsets, *map(np.concatenate, zip(*(part.arrays[1:] for part in parts), strict=True)))


def offsets_of(counts: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


@inlined
def most_items(offsets: np.ndarray) -> int:
    """Of any row."""
    most = 0
    for row in range(len(offsets) - 1):
        most = max(most, offsets[row + 1] - offsets[row])
    return most


@inlined
def item_token(seed: np.uint64, data: np.ndarray, start: int, end: int) -> np.uint32:
    """The token of the item `data[start:end]`, which has no spaces around it, in the column of that seed."""
    return salted(item_hash(data, start, end), seed)


@inlined
def item_hash(data: np.ndarray, start: int, end: int) -> np.uint64:
    state = mixed(_START ^ word_at(data, start, end))
    for at in range(start + 8, end, 8):
        state = mixed(state ^ word_at(data, at, end))
    return state


@inlined
def salted(state: np.uint64, seed: np.uint64) -> np.uint32:
    """The column is mixed in by XOR, so that it can be taken out again to compare two columns' items."""
    return np.uint32((state ^ seed) >> np.uint64(32))


@kernel
def _gather(
    starts: np.ndarray,
    tokens: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    new_tokens: np.ndarray,
    new_values: np.ndarray,
    new_columns: np.ndarray,
) -> None:
    for row in range(len(starts)):
        ahead = starts[min(row + 8, len(starts) - 1)]
        prefetch(tokens, ahead)
        prefetch(values, ahead)
        prefetch(columns, ahead)
        for k in range(offsets[row + 1] - offsets[row]):
            old, new = np.uint64(starts[row] + k), np.uint64(offsets[row] + k)
            new_tokens[new], new_values[new], new_columns[new] = tokens[old], values[old], columns[old]
