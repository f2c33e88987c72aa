"""What a forest learns from: rows described by what the online learners knew before they met them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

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

    def __getitem__(self, rows: slice) -> "Chunk":
        return Chunk(**{name: array[rows] for name, array in vars(self).items()})

    @staticmethod
    def of(block: Block, known: Mapping[str, np.ndarray]) -> "Chunk":
        """`known` holds each online learner's output for the block."""
        logits = [output for name, output in known.items() if name != "statistics"]
        logit_bins = [np.clip(160 + logit * LOGIT_BINS_PER_UNIT, 0, 255).astype(np.uint8) for logit in logits]
        bins = np.column_stack([known["statistics"], block.bins, *logit_bins])
        base = np.mean(logits, axis=0) if logits else np.empty(0, np.float32)
        return Chunk(bins, base, block.y, block.weight)

    @staticmethod
    def join(parts: Sequence["Chunk"]) -> "Chunk":
        if len(parts) == 1:
            return parts[0]
        return Chunk(
            **{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])}
        )


def input_count(features: FeatureMap, logits: int) -> int:
    return 2 * features.fields + features.numbers + logits
