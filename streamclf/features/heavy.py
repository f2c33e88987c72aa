"""Which tokens of a column may be frequent: the mergeable form of Misra and Gries's summary."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class HeavyHitters:
    """Holds at most `capacity` tokens, among them all that are in over 1 / (capacity + 1) of the rows."""

    capacity: int
    tokens: np.ndarray  # uint32, ascending
    counts: np.ndarray  # int64; each is short of the truth by at most `error`
    error: int = 0

    @staticmethod
    def of(tokens: np.ndarray, capacity: int) -> "HeavyHitters":
        return HeavyHitters(capacity, *np.unique(tokens, return_counts=True))._trimmed()

    def __add__(self, other: "HeavyHitters") -> "HeavyHitters":
        tokens = np.concatenate([self.tokens, other.tokens])
        order = np.argsort(tokens, kind="stable")
        tokens, starts = np.unique(tokens[order], return_index=True)
        counts = np.add.reduceat(np.concatenate([self.counts, other.counts])[order], starts)
        return HeavyHitters(self.capacity, tokens, counts, self.error + other.error)._trimmed()

    def candidates(self, top: int, min_count: int) -> np.ndarray:
        """The tokens that could be among the `top` most frequent, with `min_count` rows or more."""
        return self.tokens[self.counts + self.error >= max(self._largest(top), min_count)]

    def _largest(self, rank: int) -> int:
        return int(np.partition(self.counts, -rank)[-rank]) if rank <= len(self.counts) else 0

    def _trimmed(self) -> "HeavyHitters":
        cut = self._largest(self.capacity + 1)
        kept = self.counts > cut
        return HeavyHitters(self.capacity, self.tokens[kept], self.counts[kept] - cut, self.error + cut)
