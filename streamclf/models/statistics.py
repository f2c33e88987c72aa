"""Running click rate and count of every token, in a fixed table, as bins for the forests.

A row's bins are read before the row is counted, so they never hold its own label. Counts are given as
shares of all rows, which mean the same early and late in a log.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamclf import modelfile
from streamclf.features.block import Block, FeatureMap
from streamclf.jit import float_bits, inlined, kernel, prefetch
from streamclf.models.merging import add_moves, with_snapshot
from streamclf.models.online import (
    OnlineLearner,
    new_table,
    positive_share,
    restore_table,
    slot_shift,
)
from streamclf.models.pooling import pool_items
from streamclf.models.settings import StreamParameters

PRIOR_EVENTS = 0.25  # A rate is shrunk towards the overall one by this many rows of the rarer class.
MAX_TOTAL = 2.0**23  # Counts fade past this, well before float32 stops counting at 2^24.
FADE = 0.75
TILE_ROWS = 32
ROWS_AHEAD = 8  # How many rows early a row's slots are asked for.


@dataclass
class Statistics(OnlineLearner):
    table: np.ndarray  # float32 (2^bits, 2); weight of negatives and of positives
    prior: np.ndarray  # float32 (2,); added to each pair
    total: np.ndarray  # float64 (1,); weight of all rows

    @staticmethod
    def start(parameters: StreamParameters, sample: Block) -> "Statistics":
        share = positive_share(sample)
        prior = np.array([1 - share, share]) * PRIOR_EVENTS / min(share, 1 - share)
        return Statistics(new_table(parameters.bits, 2), prior.astype(np.float32), np.zeros(1))

    def learn(self, block: Block) -> np.ndarray:
        return self._with_pools(block, block.y)

    def predict(self, block: Block) -> np.ndarray:
        """uint8 (rows, 2 * fields): the bin of each field's rate, then of each field's share of rows."""
        return self._with_pools(block, block.y[:0])

    def absorb(self, block: Block) -> None:
        self._with_pools(block, block.y, binned=False)

    def _with_pools(self, block: Block, y: np.ndarray, binned: bool = True) -> np.ndarray:
        if block.items is None:
            return self._run(block, y, binned)
        rates, shares = pool_items(self.table, self.prior, float(self.total[0]), block, y, binned)
        bins = self._run(block, y, binned)
        split = bins.shape[1] - block.tokens.shape[1]
        return np.hstack([bins[:, :split], rates, bins[:, split:], shares])

    def _run(self, block: Block, y: np.ndarray, binned: bool = True) -> np.ndarray:
        bins = np.empty((len(block) if binned else 0, 2 * block.tokens.shape[1]), np.uint8)
        _count(
            self.table, slot_shift(self.table), self.prior, self.total, block.tokens, y, block.weight, bins
        )
        return bins

    def age(self, keep: float) -> None:
        if self.total[0] * keep > MAX_TOTAL:
            keep = FADE * MAX_TOTAL / self.total[0]
        if keep < 1:
            self.table *= np.float32(keep)
            self.total *= keep

    def merge(self, shards: Sequence[tuple[np.ndarray, "Statistics"]]) -> None:
        self.total += sum(shard.total - self.total for _, shard in shards)
        for slots, before, shard in with_snapshot(self, shards):
            add_moves(self.table, slots, before, shard.table, np.ones(len(slots), np.float32))

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], features: FeatureMap) -> "Statistics":
        return Statistics(
            restore_table(arrays, 2),
            modelfile.take(arrays, "prior", np.float32, (2,)),
            modelfile.take(arrays, "total", np.float64, (1,)),
        )


@inlined
def _bin(level: int | np.int32, highest: int) -> np.int32:
    return min(max(np.int32(level), np.int32(0)), np.int32(highest))


@kernel
def _count(
    table: np.ndarray,
    shift: np.uint32,
    prior: np.ndarray,
    total: np.ndarray,
    tokens: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    bins: np.ndarray,
) -> None:
    """Bin a row unless `bins` is empty, then count it unless `y` is. A float's bits stand in for its log."""
    fields, pairs = tokens.shape[1], table.view(np.uint64)
    # A tile's cells lie end to end in these, as a loop over one row is too short to vectorise.
    seen = np.empty(TILE_ROWS * fields, np.uint64)
    counts, levels = seen.view(np.float32), np.empty((2, len(seen)), np.uint8)
    everything = np.empty(len(seen), np.int32)  # The bits of the total before each cell's row.
    prior_no, prior_yes, so_far = prior[0], prior[1], total[0]
    prior_odds = float_bits(prior_yes) - float_bits(prior_no)
    for first in range(0, len(tokens), TILE_ROWS):
        rows = min(TILE_ROWS, len(tokens) - first)
        for at in range(rows):
            row, ahead = np.uint64(first + at), np.uint64(min(first + at + ROWS_AHEAD, len(tokens) - 1))
            for k in range(fields):
                prefetch(pairs, tokens[ahead, k] >> shift)
            for k in range(fields if len(bins) else 0):
                seen[np.uint64(at * fields + k)] = pairs[tokens[row, k] >> shift, 0]
                everything[np.uint64(at * fields + k)] = float_bits(so_far + 1)
            if len(y):
                side, amount = np.uint32(y[row] > 0), weight[row]
                for k in range(fields):
                    table[tokens[row, k] >> shift, side] += amount
                so_far += amount
        if len(bins) == 0:
            continue
        for cell in range(rows * fields):
            no, yes = counts[2 * cell], counts[2 * cell + 1]
            odds = np.int32(float_bits(yes + prior_yes) - float_bits(no + prior_no) - prior_odds)
            share = np.int32(float_bits(no + yes) - everything[cell])
            # 8 bins per doubling of the odds, and 4 of the share.
            levels[0, cell], levels[1, cell] = _bin(128 + (odds >> 20), 255), _bin(100 + (share >> 21), 100)
        for at in range(rows):
            row, cell = np.uint64(first + at), at * fields
            for half in range(2):
                for k in range(fields):
                    bins[row, np.uint64(half * fields + k)] = levels[half, np.uint64(cell + k)]
    if len(y):
        total[0] = so_far
