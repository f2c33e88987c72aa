"""What a forest learns from: rows described by what the online learners knew before they met them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from streamclf.features.block import Block, FeatureMap

LOGIT_BINS_PER_UNIT = 12


@dataclass(frozen=True)
class Chunk:
    bins: np.ndarray  # uint8 (rows, inputs); statistics, numbers, then each online member's logit
    base: np.ndarray  # float32; the logit that the forest corrects, or empty if it stands alone
    y: np.ndarray
    weight: np.ndarray

    def __len__(self) -> int:
        return len(self.bins)

    def __getitem__(self, rows: slice | np.ndarray) -> "Chunk":
        return Chunk(
            self.bins[rows], self.base[rows] if len(self.base) else self.base, self.y[rows], self.weight[rows]
        )

    @cached_property
    def varying(self) -> np.ndarray:
        """The inputs worth splitting on. A constant column's statistics change only while they warm up."""
        settled = self.bins[len(self) // 4 :]
        return np.flatnonzero(settled.max(axis=0) > settled.min(axis=0))

    @staticmethod
    def of(block: Block, statistics: np.ndarray, logits: Sequence[np.ndarray]) -> "Chunk":
        """Given the running statistics' bins for the block, and each online member's logits."""
        logit_bins = [np.clip(160 + logit * LOGIT_BINS_PER_UNIT, 0, 255).astype(np.uint8) for logit in logits]
        bins = np.column_stack([statistics, block.bins, *logit_bins])
        base = np.mean(logits, axis=0) if logits else np.empty(0, np.float32)
        return Chunk(bins, base, block.y, block.weight)

    @staticmethod
    def join(parts: Sequence["Chunk"]) -> "Chunk":
        if len(parts) == 1:
            return parts[0]
        return Chunk(
            *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Chunk))
        )


def input_count(features: FeatureMap, members: int, outputs: int = 1) -> int:
    return (outputs + 1) * features.fields + features.numbers + members * outputs
