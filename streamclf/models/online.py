"""What the online driver asks of a learner."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self, TypeVar, cast

import numpy as np

from streamclf import modelfile
from streamclf.features.block import Block
from streamclf.models.packing import PackedTable
from streamclf.models.settings import MAX_BITS

L = TypeVar("L", bound="OnlineLearner")

BITS = 22
CACHE_LINE = 64
GROUPED_ROWS = 512  # Scored at once, where rows come in groups.


class OnlineLearner(ABC):
    """A dataclass of arrays, made by `start(parameters, sample)` or by `restore(arrays, features)`."""

    table: np.ndarray  # float32 (2^bits, width); in an export a `PackedTable`, which no kernel takes

    @abstractmethod
    def learn(self, block: Block) -> np.ndarray:
        """Learn by rows or small batches. Return what `predict` gave each row just before it was learned."""

    def absorb(self, block: Block) -> None:
        """As `learn`, for rows whose outputs nobody wants."""
        self.learn(block)

    def progressive(self, block: Block, lag: int = 0, stride: int = 1) -> np.ndarray:
        """As `learn`, for one row in `stride`. Rows are scored `lag` at a time, and a group all at once."""
        if not len(block) or not (lag or block.group is not None):
            return self.learn(block)[::stride].copy()
        starts = np.arange(0, len(block), lag or GROUPED_ROWS)
        if block.group is not None:
            firsts = np.append(0, 1 + np.flatnonzero(block.group[1:] != block.group[:-1]))
            starts = np.unique(firsts[np.searchsorted(firsts, starts, "right") - 1])
        known = []
        for start, stop in pairwise([*starts.tolist(), len(block)]):
            rows = block[start:stop]
            known.append(self.predict(rows[-start % stride :: stride]))
            self.absorb(rows)
        return np.concatenate(known)

    @abstractmethod
    def predict(self, block: Block) -> np.ndarray: ...

    @abstractmethod
    def age(self, keep: float) -> None:
        """Let the evidence so far count only `keep` times as much. Called before every block or round."""

    @abstractmethod
    def merge(self, shards: Sequence[tuple[np.ndarray, Self]]) -> None:
        """Take in what copies of this state learned, each given as by `changes`."""

    def arrays(self) -> dict[str, np.ndarray]:
        own = dict(vars(self))
        if isinstance(self.table, PackedTable):
            own |= modelfile.nest({"table": vars(own.pop("table"))})
        return own


class Member(OnlineLearner):
    """An online learner whose output is a logit. Any other's output only feeds the forests."""

    @abstractmethod
    def add_to_intercept(self, logit: float) -> None:
        """Add this to every prediction."""

    def steady(self, tokens: np.ndarray, squares: float) -> None:
        """Slow these tokens' steps, as if their squared gradients already added up to `squares`."""


def blended(left: L, right: L, share: float, in_place: bool) -> L:
    """The state `share` of the way from `left` to `right`, which learned the same rows in another order.

    `in_place` uses both up, and saves allocating two tables.
    """
    left, right = (left, right) if in_place else (copied(left), copied(right))
    for own, move in zip(left.arrays().values(), right.arrays().values(), strict=True):
        move -= own
        own += np.multiply(move, share, out=move, casting="unsafe")
    return left


def positive_share(sample: Block) -> float:
    """The share of positives, kept off 0 and 1."""
    return float((np.sum(sample.y * sample.weight, dtype=np.float64) + 0.5) / (sample.weight.sum() + 1))


def new_table(bits: int | None, width: int, fewer_bits: int = 0) -> np.ndarray:
    return _aligned_zeros(1 << max((bits or BITS) - fewer_bits, 1), width)


def copied(learner: L) -> L:
    arrays = learner.arrays()
    table = _aligned_zeros(*arrays.pop("table").shape)
    table[:] = learner.table
    return type(learner)(**{name: own.copy() for name, own in arrays.items()} | {"table": table})


def unpacked(learner: L, tokens: np.ndarray, size: int) -> L:
    """An export's learner with an ordinary table of `size` slots, of which `tokens` have the first."""
    table = _aligned_zeros(size, learner.table.shape[1])
    cast(PackedTable, learner.table).unpack(tokens >> slot_shift(learner.table), table)
    return type(learner)(**vars(learner) | {"table": table})


def _aligned_zeros(slots: int, width: int) -> np.ndarray:
    """A table that starts on a cache line, so that a wide slot spans as few lines as it can."""
    memory = np.zeros(4 * slots * width + CACHE_LINE, np.uint8)
    return np.ndarray((slots, width), np.float32, memory, -memory.ctypes.data % CACHE_LINE)


def slot_shift(table: np.ndarray) -> np.uint32:
    """A token's slot in a table of 2^bits rows is its top bits: `token >> slot_shift(table)`."""
    return np.uint32(33 - len(table).bit_length())


def restore_table(arrays: dict[str, np.ndarray], width: int) -> np.ndarray:
    packed = modelfile.group(arrays, "table")
    table: Any = (
        PackedTable.restore(packed, width)
        if packed
        else modelfile.take(arrays, "table", np.float32, (None, width))
    )
    if len(table).bit_count() != 1 or not 2 <= len(table) <= 1 << MAX_BITS:
        raise modelfile.damaged("a hash table's size is not a power of two")
    return table
