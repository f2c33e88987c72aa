"""Which slices make each block, and which blocks make each chunk."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import dask
import numpy as np

from streamclf.features.rows import NO_TIME, Rows
from streamclf.training.order import deal_blocks, mixed_slices, sample_slices, timely

USUAL_COLUMNS = 48
LAGS = 40  # In a log of one block, labels arrive in this many batches.


@dataclass(frozen=True)
class Sizes:
    """Rows, for a table of up to USUAL_COLUMNS. They shrink for a wider one, so that memory does not grow."""

    block: int = 1 << 16
    sample: int = 1 << 17
    whole: int = 1 << 19  # An input up to this size is one block, so it is shuffled perfectly.
    chunk: int = 1_000_000
    holdout: int = 300_000
    tree: int = 160_000  # More rows than this cost a tree more time than they gain. Whatever the width.
    graph: int = 32  # Chunks in one Dask graph.
    # A round's shards do not see each other's rows, which costs little if the round is this small a share of
    # what has been learned.
    round_share: float = 1 / 8

    @staticmethod
    def configured() -> "Sizes":
        """Dask's configuration can set them, so that a test takes a small input down a large one's path."""
        return Sizes(**dask.config.get("streamclf.sizes", {}))


@dataclass(frozen=True)
class Plan:
    rows: int
    columns: int
    seed: int
    heads: np.ndarray | None  # The `moments` of each slice's first row, if the rows have an order.
    chunk_rows: int | None
    holdout: float
    sizes: Sizes
    lagged: bool = True
    timed: bool = False
    times: tuple[int, ...] = ()  # A time outside this span is a mistake, and counts as missing.
    until: int | None = None  # From then on the labels are incomplete.
    grouped: bool = False  # Whether `Rows.group` marks rows that must be held out, and scored, together.
    declared_groups: bool = False
    chunk_columns: int = 0  # If more than `columns`: as many as make a chunk or a held-out row so wide.

    def within(self, times: tuple[int, ...]) -> "Plan":
        if self.heads is None or not times:
            return self
        heads = self.heads.copy()
        heads[(heads[:, 0] < times[0]) | (heads[:, 0] > times[1]), 0] = NO_TIME
        return replace(self, heads=heads, times=times)

    def before(self, time: int | None) -> "Plan":
        """With nothing to learn from `time` on."""
        if self.heads is None or time is None:
            return self
        return replace(self, heads=self.heads * np.where(self.heads[:, :1] < time, 1, [1, 0]), until=time)

    def timely(self, rows: Rows) -> Rows:
        return timely(rows, self.times)

    @property
    def holds_out_latest(self) -> bool:
        """A declared group may span any time, so whole groups are drawn at random."""
        return self.timed and not self.declared_groups

    def sized(self, rows: int, columns: int = 0) -> int:
        return max(1024, rows * USUAL_COLUMNS // max(self.columns, columns, USUAL_COLUMNS))

    @property
    def whole(self) -> bool:
        return self.rows <= self.sized(self.sizes.whole)

    @property
    def holdout_share(self) -> float:
        return min(self.holdout, self.sized(self.sizes.holdout, self.chunk_columns) / self.rows)

    @property
    def learned_rows(self) -> int:
        return ceil(self.rows * (1 - self.holdout_share))

    @property
    def lag(self) -> int:
        """How many rows late the forests get to know labels: a model of a timed log predicts later rows."""
        if not (self.timed and self.lagged):
            return 0
        return min(ceil(self.rows / LAGS), self.sized(self.sizes.block))

    def blocks(self, pass_number: int = 0) -> list[np.ndarray]:
        slices = mixed_slices(self.rows, self.seed + pass_number, self.heads)
        return (
            [np.sort(slices)] if self.whole else deal_blocks(slices, self.sized(self.sizes.block), self.heads)
        )

    @cached_property
    def sample(self) -> np.ndarray:
        """Slices from all over the input, whatever their time, to settle features and rates on."""
        if self.whole:
            return self.blocks()[0]
        return sample_slices(self.rows, self.sized(self.sizes.sample), self.seed)

    def sample_blocks(self) -> list[np.ndarray]:
        return deal_blocks(self.sample, self.sized(self.sizes.block))

    @property
    def trial_rows(self) -> int:
        """The most rows to try crosses and rates on. Only an input of one block has a larger sample."""
        return self.sized(2 * self.sizes.sample)

    @cached_property
    def chunks(self) -> list[range]:
        """The blocks of each chunk."""
        blocks = len(self.blocks())
        learned = blocks
        if self.heads is not None and self.holds_out_latest:
            # In a log in time order the last blocks are held out or unlabelled: they join the last chunk.
            usable = np.flatnonzero(self.heads[mixed_slices(self.rows, self.seed, self.heads), 1])
            if len(usable):
                last = usable[int((len(usable) - 1) * (1 - self.holdout_share))]
                learned = ceil(blocks * (last + 1) / len(self.heads))
        count = min(self._forests, learned)
        edges = [chunk * learned // count for chunk in range(count)] + [blocks]
        return [range(edges[chunk], edges[chunk + 1]) for chunk in range(count)]

    @property
    def forests_per_chunk(self) -> int:
        """More than one only where --chunk-rows is less than a block, which is then divided among them."""
        return ceil(self._forests / len(self.chunks))

    @property
    def _forests(self) -> int:
        return ceil(self.learned_rows / (self.chunk_rows or self.sized(self.sizes.chunk, self.chunk_columns)))
