"""Which slices make each block, and which blocks make each forest's chunk."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from streamclf.training.order import deal_blocks, mixed_slices

# Sizes for a table of up to USUAL_COLUMNS. They shrink in proportion for a wider one, so that memory does not grow.
USUAL_COLUMNS = 48
BLOCK_ROWS = 1 << 16
SAMPLE_ROWS = 1 << 17
WHOLE_ROWS = 1 << 19  # An input up to this size is one block, so it is shuffled perfectly.
CHUNK_ROWS = 1_000_000
MAX_HOLDOUT_ROWS = 400_000


@dataclass(frozen=True)
class Plan:
    rows: int
    columns: int
    seed: int
    head_times: np.ndarray | None

    def sized(self, rows: int) -> int:
        return max(1024, rows * USUAL_COLUMNS // max(self.columns, USUAL_COLUMNS))

    @property
    def whole(self) -> bool:
        return self.rows <= self.sized(WHOLE_ROWS)

    def holdout_share(self, asked: float) -> float:
        return min(asked, self.sized(MAX_HOLDOUT_ROWS) / self.rows)

    def blocks(self, pass_number: int = 0) -> list[np.ndarray]:
        slices = mixed_slices(self.rows, self.seed + pass_number, self.head_times)
        return [np.sort(slices)] if self.whole else deal_blocks(slices, self.sized(BLOCK_ROWS))

    def sample(self) -> np.ndarray:
        """Slices from all over the input, whatever their time, to settle features and rates on."""
        if self.whole:
            return self.blocks()[0]
        return deal_blocks(mixed_slices(self.rows, self.seed), self.sized(SAMPLE_ROWS))[0]

    def chunks(self, chunk_rows: int | None, holdout: float) -> tuple[list[range], int]:
        """Runs of blocks, and how many chunks each run is cut into: one, unless a chunk is less than a block."""
        kept = 1 - self.holdout_share(holdout)
        chunks = ceil(self.rows * kept / (chunk_rows or self.sized(CHUNK_ROWS)))
        blocks = len(self.blocks())
        # In a log in time order the last blocks are all held out; they join the last run.
        learned = blocks if self.head_times is None else ceil(blocks * kept)
        runs = min(chunks, learned)
        edges = [run * learned // runs for run in range(runs)] + [blocks]
        return [range(edges[run], edges[run + 1]) for run in range(runs)], ceil(chunks / runs)
