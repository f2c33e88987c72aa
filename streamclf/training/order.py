"""The order in which rows are learned, and which are held out.

Both depend only on the rows' numbers and times and on the seed: not on the file format, the threads or the
machine. A block is a set of slices from all over the input, and its rows are then shuffled one by one.
"""

from dataclasses import dataclass, replace
from math import isqrt

import numpy as np

from streamclf.features.rows import NO_LABEL, NO_TIME, Rows
from streamclf.features.words import combine
from streamclf.jit import kernel
from streamclf.reading import SLICE_ROWS

SORTED_SHARE = 0.1  # Of the variance of the labels, between slices.
STRAY_SHARE = 0.02  # Of the rows: those that may be out of place in a log.
_NEVER = np.iinfo(np.int64).max
SHORT_RUN = 64
DAY = 86_400
GOLDEN = (5**0.5 - 1) / 2

# A row's sort key, from the top: its time, its lot, its place in the block.
TIME_BITS, LOT_BITS, PLACE_BITS = 22, 22, 20


def slice_count(rows: int) -> int:
    return -(-rows // SLICE_ROWS)


def moments(rows: Rows) -> np.ndarray:
    """int64 (rows, 2): each row's time or else its group, and whether it has anything to learn from."""
    key = rows.group if rows.time is None else rows.time
    assert key is not None
    usable = (rows.label != NO_LABEL) & (rows.weight is None or rows.weight > 0)
    return np.column_stack([key.astype(np.int64, copy=False), usable])


def plausible_times(times: np.ndarray) -> tuple[int, ...]:
    """The span outside which a time is a mistake: a few rows beyond a gap far longer than the others."""
    times = np.sort(times[times != NO_TIME])
    if not len(times):
        return ()
    few, gaps = int(np.ceil(STRAY_SHARE * (len(times) - 2))), np.diff(times)
    reach = max(DAY, 3 * int(gaps[few : len(gaps) - few].max(initial=0)))
    breaks = np.flatnonzero(gaps > reach)
    first = breaks[breaks < few].max(initial=-1) + 1
    last = breaks[breaks >= few].min(initial=len(gaps))
    return int(times[first]) - reach, int(times[last]) + reach


def timely(rows: Rows, span: tuple[int, ...]) -> Rows:
    """With no time for those outside the `span`."""
    if (
        rows.time is None
        or not span
        or not len(rows)
        or span[0] <= rows.time.min() <= rows.time.max() <= span[1]
    ):
        return rows
    return replace(rows, time=np.where((rows.time < span[0]) | (rows.time > span[1]), NO_TIME, rows.time))


def is_in_order(keys: np.ndarray, own_heads: np.ndarray, heads: np.ndarray, blur: int) -> bool:
    """Whether nearly every row would be learned within `blur` slices of its turn, if slices go by heads."""
    known, heads = (keys != NO_TIME) & (own_heads != NO_TIME), np.sort(heads)
    low, high = np.minimum(keys, own_heads)[known][::7], np.maximum(keys, own_heads)[known][::7]
    between = np.searchsorted(heads, high, "right") - np.searchsorted(heads, low, "right")
    return bool(np.count_nonzero(between > blur) <= 2 * STRAY_SHARE * len(between))


def sample_slices(rows: int, wanted: int, seed: int) -> np.ndarray:
    """One from each run of slices, such that an input which holds everything twice shows it.

    In short runs, random places see to that. A long run has a prime length and its place is a square, so that
    for almost any distance two of the slices lie that far apart.
    """
    count, random = slice_count(rows), np.random.default_rng(seed)
    run = -(-count // slice_count(wanted))
    while run > SHORT_RUN and any(run % factor == 0 for factor in range(2, isqrt(run) + 1)):
        run += 1
    runs = np.arange(-(-count // run))
    places = runs**2 + random.integers(run) if run > SHORT_RUN else random.integers(run, size=len(runs))
    slices = runs * run + places % run
    return slices[slices < count]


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


def group_lots(groups: np.ndarray, seed: int) -> np.ndarray:
    """As `draw_lots`, but one for all the rows of a group."""
    factors = np.random.default_rng(seed % (1 << 32)).integers(1 << 63, size=2, dtype=np.uint64)
    return (groups * (factors[0] << 1 | 1) + factors[1]) >> (64 - LOT_BITS)


def shuffled(lots: np.ndarray, times: np.ndarray | None, wanted: np.ndarray) -> np.ndarray:
    """The places of the `wanted` rows, by time and then by lot."""
    keys = _sort_keys(lots, np.empty(0, np.int64) if times is None else times, wanted)
    keys.sort()
    keys &= (1 << PLACE_BITS) - 1
    return keys.view(np.int64)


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
            return Holdout(_NEVER, round((1 - share) * (1 << LOT_BITS)))
        time = np.sort(times)[min(int((1 - share) * len(times)), len(times) - 1)]
        tied_share = (share - np.mean(times > time)) / np.mean(times == time)
        return Holdout(int(time), round((1 - tied_share) * (1 << LOT_BITS)))

    def holds(self, lots: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        if times is None or self.time == _NEVER:
            return lots >= self.lot
        return (times > self.time) | ((times == self.time) & (lots >= self.lot))


@kernel
def _draw_lots(slices: np.ndarray, seed: int, lots: np.ndarray) -> None:
    for place in range(len(lots)):
        stream = combine(seed, slices[place // SLICE_ROWS])
        lots[place] = combine(stream, place % SLICE_ROWS) >> (32 - LOT_BITS)


@kernel
def _sort_keys(lots: np.ndarray, times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`times` may be empty. A row with no time goes with the earliest."""
    earliest, latest = _NEVER, NO_TIME
    for time in times:
        earliest, latest = min(earliest, _NEVER if time == NO_TIME else time), max(latest, time)
    coarser = np.uint64(0)
    while latest > earliest and np.uint64(latest - earliest) >> coarser >= np.uint64(1 << TIME_BITS):
        coarser += np.uint64(1)
    keys, count = np.empty(len(lots), np.uint64), np.uint64(0)
    for place in range(len(lots)):
        elapsed = np.uint64(max(times[place], earliest) - earliest if len(times) else 0) >> coarser
        key = elapsed << np.uint64(LOT_BITS) | lots[place]
        keys[count] = key << np.uint64(PLACE_BITS) | np.uint64(place)
        count += np.uint64(wanted[place])
    return keys[:count]
