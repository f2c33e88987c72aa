"""An export's hash table, at about a byte a slot.

The slots that matter most have rows of their own, and each of the others shares the nearest of a few typical
rows. No kernel reads this form: a block's slots are first unpacked into a small table of the usual one.
"""

from dataclasses import dataclass, replace

import numpy as np

from streamclf import modelfile
from streamclf.features.block import NO_TOKEN, Block
from streamclf.jit import kernel

PAGE_BITS = 6
SHARED_ROWS = 256 - (1 << PAGE_BITS)  # A higher code counts on among the own rows of its page of slots.
RECENT_BITS = 16  # So many tokens are remembered in renumbering, which fit the processor's cache.


@dataclass(frozen=True)
class PackedTable:
    """Indexed by an array of slots, it gives what the float32 table that it stands for would."""

    codes: np.ndarray  # uint8 (slots,)
    pages: np.ndarray  # uint32 (pages,); how many own rows come before each page's
    rows: np.ndarray  # float32 (SHARED_ROWS + own rows, columns)
    columns: np.ndarray  # bool (width,); those that `rows` hold. The others are training state, and read as 0

    @staticmethod
    def of(codes: np.ndarray, rows: np.ndarray, own: np.ndarray, columns: np.ndarray) -> "PackedTable":
        """`codes` name shared rows. The `own` slots, ascending, take the rows after those instead."""
        pages = np.searchsorted(own, np.arange(0, len(codes), 1 << PAGE_BITS))
        codes = codes.copy()
        codes[own] = SHARED_ROWS + np.arange(len(own)) - pages[own >> PAGE_BITS]
        return PackedTable(codes, pages.astype(np.uint32), rows, columns)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), len(self.columns)

    def __getitem__(self, slots: np.ndarray) -> np.ndarray:
        table = np.zeros((*slots.shape, len(self.columns)), np.float32)
        self.unpack(slots.ravel(), table.reshape(-1, len(self.columns)))
        return table

    def unpack(self, slots: np.ndarray, table: np.ndarray) -> None:
        """Into the first rows of a table of zeros."""
        _unpack(self.codes, self.pages, self.rows, np.flatnonzero(self.columns), slots, table)

    def __post_init__(self) -> None:
        for array in (self.codes, self.pages, self.rows):  # Mapped or not, one compiled kernel then serves.
            array.flags.writeable = False

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], width: int) -> "PackedTable":
        codes = modelfile.take(arrays, "codes", np.uint8, (None,))
        columns = modelfile.take(arrays, "columns", np.bool_, (width,))
        pages = modelfile.take(arrays, "pages", np.uint32, (-(-len(codes) >> PAGE_BITS),))
        rows = modelfile.take(arrays, "rows", np.float32, (None, int(columns.sum())))
        if len(rows) < SHARED_ROWS:
            raise modelfile.damaged("a packed table lacks its shared rows")
        return PackedTable(codes, pages, rows, columns)


def renumbered(block: Block) -> tuple[Block, np.ndarray, int]:
    """The block with tokens for a small table, the old token of each slot in use, and that table's size."""
    cells = block.tokens.size
    tokens = np.concatenate([block.tokens.ravel(), *([block.items.tokens] if block.items else [])])
    old = _renumber(tokens, min(len(tokens).bit_length() + 1, RECENT_BITS))
    bits = len(old).bit_length()
    tokens <<= 32 - bits
    items = block.items and replace(block.items, tokens=tokens[cells:])
    return replace(block, tokens=tokens[:cells].reshape(block.tokens.shape), items=items), old, 1 << bits


@kernel
def _renumber(tokens: np.ndarray, bits: int) -> np.ndarray:
    """Replace each token by a place in the result, which holds it. `NO_TOKEN` stays as it is.

    A token that has dropped out of the recent ones takes a second place, which does no harm.
    """
    old, recent = np.empty(len(tokens) + 1, np.uint32), np.zeros((1 << bits, 2), np.uint32)
    old[0], count = NO_TOKEN, 1
    for cell, token in enumerate(tokens):
        at = np.uint32(token * np.uint32(0x9E3779B1)) >> np.uint32(32 - bits)
        if token != NO_TOKEN:
            if recent[at, 0] != token:
                recent[at, 0], recent[at, 1], old[count] = token, count, token
                count += 1
            tokens[cell] = recent[at, 1]
    return old[:count]


@kernel
def _unpack(
    codes: np.ndarray,
    pages: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    slots: np.ndarray,
    table: np.ndarray,
) -> None:
    places = np.empty(len(slots), np.uint64)  # Found first, so that the cache misses overlap.
    for at, slot in enumerate(slots):
        code = np.int64(codes[slot])
        # Bounded here, not on loading, as a mapped file can change afterwards.
        place = code + (code >= SHARED_ROWS) * np.int64(pages[slot >> PAGE_BITS])
        places[at] = place if place < len(rows) else 0
    for at in range(len(places)):
        for k in range(len(columns)):
            table[at, np.uint64(columns[k])] = rows[places[at], k]
