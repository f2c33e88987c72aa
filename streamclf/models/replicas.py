"""What passes between a learner and its shards' replicas: the few slots of a table that a round changed."""

from collections.abc import Iterable, Sequence

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamclf.features.block import Block
from streamclf.jit import kernel, prefetch
from streamclf.models.online import L, slot_shift

SLOTS_AHEAD = 16


def slots_of(table: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
    """The only slots of the table that learning these blocks can change."""
    tokens = [block.tokens for block in blocks] + [block.items.tokens for block in blocks if block.items]
    return union(len(table), tokens, slot_shift(table))


def union(size: int, parts: Iterable[np.ndarray], shift: np.uint32 | int = 0) -> np.ndarray:
    """uint32, ascending: every value of `part >> shift`, which is below `size`."""
    marks = np.zeros(-(-size // 64), np.uint64)
    for part in parts:
        _mark(part.ravel(), np.uint32(shift), marks)
    slots = np.empty(int(np.bitwise_count(marks).sum()), np.uint32)
    _list_marks(marks, slots)
    return slots


def contents(table: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """`table[slots]`"""
    rows = np.empty((len(slots), table.shape[1]), table.dtype)
    _gather(table.view(np.uint64), slots, rows.view(np.uint64))
    return rows


def excerpt(learner: L, slots: np.ndarray) -> tuple[np.ndarray, L]:
    """The slots, and a copy of the learner whose table has only those."""
    return slots, _with_table(learner, contents(learner.table, slots))


def changes(shard: L, slots: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, L]:
    """An `excerpt` of those of the slots that no longer hold what they did `before`. It uses both up."""
    count = _keep_changed(shard.table.view(np.uint64), slots, before.view(np.uint64))
    return slots[:count], _with_table(shard, before[:count])


def caught_up(replica: L, slots: np.ndarray, latest: L) -> L:
    """The replica, whose table is used up, with an `excerpt` of every slot in which it is behind."""
    _scatter(replica.table.view(np.uint64), slots, latest.table.view(np.uint64))
    return _with_table(latest, replica.table)


def _with_table(learner: L, table: np.ndarray) -> L:
    rest = {name: own.copy() for name, own in learner.arrays().items() if name != "table"}
    return type(learner)(**rest | {"table": table})


@kernel
def _mark(values: np.ndarray, shift: np.uint32, marks: np.ndarray) -> None:
    for value in values:
        slot = np.uint64(value >> shift)
        marks[slot >> np.uint64(6)] |= np.uint64(1) << (slot & np.uint64(63))


@kernel
def _list_marks(marks: np.ndarray, slots: np.ndarray) -> None:
    count = 0
    for word, bits in enumerate(marks):
        while bits:
            slots[count] = 64 * word + np.int64(trailing_zeros(bits))
            bits &= bits - np.uint64(1)
            count += 1


@kernel
def _gather(table: np.ndarray, slots: np.ndarray, rows: np.ndarray) -> None:
    for row, slot in enumerate(slots):
        prefetch(table, slots[min(row + SLOTS_AHEAD, len(slots) - 1)] * table.shape[1])
        for k in range(table.shape[1]):
            rows[row, k] = table[slot, k]


@kernel
def _scatter(table: np.ndarray, slots: np.ndarray, rows: np.ndarray) -> None:
    for row, slot in enumerate(slots):
        prefetch(table, slots[min(row + SLOTS_AHEAD, len(slots) - 1)] * table.shape[1])
        for k in range(table.shape[1]):
            table[slot, k] = rows[row, k]


@kernel
def _keep_changed(table: np.ndarray, slots: np.ndarray, rows: np.ndarray) -> int:
    """Move to the front the slots whose `rows` are out of date, with what they hold now. Count them."""
    count = 0
    for row in range(len(slots)):
        prefetch(table, slots[min(row + SLOTS_AHEAD, len(slots) - 1)] * table.shape[1])
        slots[count] = slot = slots[row]
        bits = np.uint64(0)
        for k in range(table.shape[1]):
            bits |= table[slot, k] ^ rows[row, k]
            rows[count, k] = table[slot, k]
        count += int(bits != 0)
    return count
