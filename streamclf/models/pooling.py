"""The running statistics of a row's items, pooled for the trees into a few fields for each part.

The fields are `POOLS`. Their rates are the mean, highest and lowest of the items' log odds, each shrunk by
how little of the item has been seen. In place of a share they give the number of items, the items' mean
share of rows, and the rarest one's.
"""

import numpy as np

from streamclf.features.block import Block
from streamclf.features.itemmap import POOLS, run_end
from streamclf.features.segments import signed
from streamclf.jit import float_bits, kernel, prefetch
from streamclf.models.online import slot_shift

HALF_TRUST = 4  # An item's odds count half once it has been seen so many times the prior's weight.
ITEMS_AHEAD = 32

_POOLS = len(POOLS)


def pool_items(
    table: np.ndarray, prior: np.ndarray, total: float, block: Block, y: np.ndarray, binned: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Bin each row's rates, (rows, fields * outputs), and shares. Then count it unless `y` is empty.

    `table` has a column for each class of the `prior`. Of two classes, only the last is an output.
    """
    assert block.items
    rows, fields, outputs = len(block) * binned, _POOLS * block.item_parts, len(prior) - (len(prior) == 2)
    rates, shares = np.full((rows, fields * outputs), 128, np.uint8), np.zeros((rows, fields), np.uint8)
    _pool(table, slot_shift(table), prior, total, outputs, block.items.arrays, y, block.weight, rates, shares)
    return rates, shares


@kernel
def _pool(
    table: np.ndarray,
    shift: np.uint32,
    prior: np.ndarray,
    total: float,
    outputs: int,
    items: tuple[np.ndarray, ...],
    y: np.ndarray,
    weight: np.ndarray,
    rates: np.ndarray,
    shares: np.ndarray,
) -> None:
    """A float's bits stand in for its logarithm: 2^23 to a doubling."""
    offsets, tokens, _, parts = items
    classes, all_prior, pools = len(prior), prior.sum(), np.empty((_POOLS, outputs), np.float32)
    prior_odds = np.array([float_bits(own) - float_bits(all_prior - own) for own in prior], np.int32)
    for row in range(len(offsets) - 1):
        start, stop = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        for item in range(offsets[row] + ITEMS_AHEAD, min(offsets[row + 1] + ITEMS_AHEAD, len(tokens))):
            prefetch(table, (tokens[np.uint64(item)] >> shift) * table.shape[1])
        while start < stop and len(rates):
            end, field = run_end(parts, start, stop), _POOLS * parts[start]
            for k in range(outputs):
                pools[0, k], pools[1, k], pools[2, k] = 0, -np.inf, np.inf
            trusted, sizes, rarest = np.float32(0.5), 0, 1 << 31
            for item in range(start, end):
                slot, seen = tokens[item] >> shift, np.float32(0)
                for k in range(classes):
                    seen += table[slot, k]
                trust = seen / (seen + np.float32(HALF_TRUST) * all_prior)
                size = signed(float_bits(seen + np.float32(0.25)))
                trusted, sizes, rarest = trusted + trust, sizes + size, min(rarest, size)
                for k in range(outputs):
                    at = np.uint64(classes - outputs + k)
                    own, rest = table[slot, at] + prior[at], seen - table[slot, at] + (all_prior - prior[at])
                    odds = np.float32(float_bits(own) - float_bits(rest) - prior_odds[at]) * trust
                    pools[0, k] += odds
                    pools[1, k], pools[2, k] = max(pools[1, k], odds), min(pools[2, k], odds)
            for pool in range(_POOLS):
                per_bin = np.float32(2**-20) if pool else np.float32(2**-19) / trusted
                for k in range(outputs):
                    level = np.int64(pools[pool, k] * per_bin + np.float32(128))
                    rates[row, (field + pool) * outputs + k] = min(max(level, 0), 255)
            count, everything = np.int64(end - start), float_bits(total + 1)
            shares[row, field] = 1 + ((float_bits(count) - float_bits(1)) >> 21)
            shares[row, field + 1] = min(max(100 + ((sizes // count - everything) >> 21), 0), 100)
            shares[row, field + 2] = min(max(100 + ((rarest - everything) >> 21), 0), 100)
            start = end
        if len(y):
            side = np.uint64(y[row] > 0) if classes == 2 else np.uint64(y[row])
            for item in range(np.uint64(offsets[row]), stop):
                table[tokens[item] >> shift, side] += weight[row]
            total += weight[row]
