"""The order in which rows are learned, and which are held out.

Both depend only on the rows' numbers and times and on the seed: not on the file format, the threads or the
machine. A block is a set of slices from all over the input, and its rows are then shuffled one by one.
"""

from dataclasses import dataclass

import numpy as np

from streamclf.features.block import combine
from streamclf.features.rows import NO_LABEL, NO_TIME, Rows
from streamclf.jit import kernel
from streamclf.reading import SLICE_ROWS

SORTED_SHARE = 0.1  # Of the variance of the labels, between slices.
GOLDEN = (5**0.5 - 1) / 2

# A row's sort key, from the top: its time, its lot, its place in the block.
TIME_BITS, LOT_BITS, PLACE_BITS = 22, 22, 20


def slice_count(rows: int) -> int:
    return -(-rows // SLICE_ROWS)


def moments(rows: Rows) -> np.ndarray:
    """int64 (rows, 2): each row's declared time, and whether there is anything to learn from the row."""
    assert rows.time is not None
    return np.column_stack([rows.time, (rows.label != NO_LABEL) & (rows.weight is None or rows.weight > 0)])


def mixed_slices(rows: int, seed: int, heads: np.ndarray | None = None) -> np.ndarray:
    """Every slice, in time order, and otherwise so that any run of them is spread evenly over the input.

    Steps of the golden ratio spread better than random draws: in a file sorted by label, every block gets
    nearly the same share of positives.
    """
    start = np.random.default_rng(seed).random()
    spread = (start + GOLDEN * np.arange(slice_count(rows))) % 1
    return np.argsort(spread) if heads is None else np.lexsort((spread, heads[:, 0]))


def deal_blocks(slices: np.ndarray, block_rows: int, heads: np.ndarray | None = None) -> list[np.ndarray]:
    """Cut mixed slices into blocks of about `block_rows`, where the time changes if that is near."""
    count = min(len(slices), -(-len(slices) * SLICE_ROWS // block_rows))
    cuts = np.arange(1, count) * len(slices) // count
    if heads is not None:
        starts = np.searchsorted(heads[slices, 0], heads[slices[cuts], 0])
        cuts = np.where(cuts - starts <= len(slices) // count // 2, starts, cuts)
    return [np.sort(block) for block in np.split(slices, cuts)]


def sorted_by_label(labels: np.ndarray) -> bool:
    """Whether these whole slices differ in their labels far more than chance or a log's drift explains."""
    slices = labels[: len(labels) // SLICE_ROWS * SLICE_ROWS].reshape(-1, SLICE_ROWS)
    usual = slices == np.sort(labels)[len(labels) // 2]
    return bool(usual.mean(axis=1).var() >= SORTED_SHARE * usual.var())


def draw_lots(slices: np.ndarray, rows: int, seed: int) -> np.ndarray:
    """A number below 2^LOT_BITS for each of the `rows` in these slices."""
    lots = np.empty(rows, np.uint64)
    _draw_lots(slices, seed % (1 << 32), lots)
    return lots


def shuffled(lots: np.ndarray, times: np.ndarray | None, wanted: np.ndarray) -> np.ndarray:
    """The places of the `wanted` rows, by time and then by lot."""
    keys = lots << PLACE_BITS | np.arange(len(lots), dtype=np.uint64)
    if times is not None and (known := times != NO_TIME).any():
        earliest = times.min(where=known, initial=times.max())
        elapsed = (np.maximum(times, earliest) - earliest).astype(np.uint64)
        elapsed >>= max(0, int(elapsed.max()).bit_length() - TIME_BITS)
        keys |= elapsed << (LOT_BITS + PLACE_BITS)
    keys = keys[wanted]
    keys.sort()
    return (keys & ((1 << PLACE_BITS) - 1)).view(np.int64)


@dataclass(frozen=True)
class Holdout:
    """Rows later than `time` are held out, and so are those at `time` whose lot is at least `lot`."""

    time: int
    lot: int

    @staticmethod
    def choose(share: float, sample: np.ndarray | None) -> "Holdout":
        """`sample` holds the `moments` of rows from all over the input, if time is declared."""
        times = () if sample is None else sample[sample[:, 1] > 0, 0]
        if len(times) == 0 or share == 0:
            return Holdout(np.iinfo(np.int64).max, round((1 - share) * (1 << LOT_BITS)))
        time = np.sort(times)[min(int((1 - share) * len(times)), len(times) - 1)]
        tied_share = (share - np.mean(times > time)) / np.mean(times == time)
        return Holdout(int(time), round((1 - tied_share) * (1 << LOT_BITS)))

    def holds(self, lots: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        if times is None:
            return lots >= self.lot
        return (times > self.time) | ((times == self.time) & (lots >= self.lot))


@kernel
def _draw_lots(slices: np.ndarray, seed: int, lots: np.ndarray) -> None:
    for place in range(len(lots)):
        stream = combine(seed, slices[place // SLICE_ROWS])
        lots[place] = combine(stream, place % SLICE_ROWS) >> (32 - LOT_BITS)
