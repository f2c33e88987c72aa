"""From encoded rows to the block that learners see: tokens, tokens for numbers, crosses, bins and scores."""

from dataclasses import dataclass, replace

import numpy as np

from streamclf import modelfile
from streamclf.features.bins import LEVELS, Bins
from streamclf.features.rows import Rows
from streamclf.jit import inlined, kernel

CROSS_WIDTH = 3  # A cross names up to this many fields; -1 fills the rest.


@dataclass(frozen=True)
class Block:
    tokens: np.ndarray  # uint32 (rows, fields); the plain fields, then the crosses
    bins: np.ndarray  # uint8 (rows, numbers)
    scores: np.ndarray  # float32 (rows, numbers)
    y: np.ndarray  # float32 (rows,); empty when predicting
    weight: np.ndarray  # float32 (rows,); empty when predicting

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, rows: slice) -> "Block":
        return Block(**{name: array[rows] for name, array in vars(self).items()})


@dataclass(frozen=True)
class FeatureMap:
    """Fitted once, on a sample from all over the input, and fixed from then on."""

    columns: int  # Token columns in the encoded rows.
    bins: Bins
    levelled: np.ndarray  # int64; the number columns whose level is a field
    crosses: np.ndarray  # int64 (crosses, CROSS_WIDTH); plain fields
    weight_unit: np.ndarray  # float32 (1,); the sample's mean weight, so that weights may be on any scale

    @staticmethod
    def fit(sample: Rows, has_token: list[bool]) -> "FeatureMap":
        """`has_token` tells, for each number column, whether its exact value is a field already."""
        bins = Bins.fit(sample.numbers)
        many_values = np.isfinite(bins.edges).sum(axis=1) >= LEVELS
        levelled = np.flatnonzero(many_values | ~np.array(has_token, bool))
        unit = 1 if sample.weight is None or not sample.weight.any() else sample.weight.mean(dtype=np.float64)
        no_crosses = np.empty((0, CROSS_WIDTH), np.int64)
        return FeatureMap(sample.tokens.shape[1], bins, levelled, no_crosses, np.array([unit], np.float32))

    @property
    def plain_fields(self) -> int:
        return self.columns + len(self.levelled)

    @property
    def fields(self) -> int:
        return self.plain_fields + len(self.crosses)

    @property
    def numbers(self) -> int:
        return len(self.bins.edges)

    def with_crosses(self, crosses: list[tuple[int, ...]]) -> "FeatureMap":
        padded = [cross + (-1,) * (CROSS_WIDTH - len(cross)) for cross in crosses]
        return replace(self, crosses=np.array(padded, np.int64).reshape(-1, CROSS_WIDTH))

    def transform(self, rows: Rows, order: np.ndarray | None = None, y: np.ndarray | None = None) -> Block:
        """The block of the rows at `order`. `y` has an entry for each of `rows`."""
        order = np.arange(len(rows)) if order is None else order
        bins, scores = self.bins.transform(rows.numbers.take(order, axis=0))
        tokens = np.empty((len(order), self.fields), np.uint32)
        _fill_tokens(rows.tokens, order, bins, self.bins.levels, self.levelled, self.crosses, tokens)
        if y is None:
            return Block(tokens, bins, scores, np.empty(0, np.float32), np.empty(0, np.float32))
        weight = (
            np.ones(len(order), np.float32) if rows.weight is None else rows.weight[order] / self.weight_unit
        )
        return Block(tokens, bins, scores, y[order].astype(np.float32), weight)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            **vars(self.bins),
            "levelled": self.levelled,
            "crosses": self.crosses,
            "weight_unit": self.weight_unit,
        }

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], columns: int, numbers: int) -> "FeatureMap":
        levelled = modelfile.take(arrays, "levelled", np.int64, (None,))
        crosses = modelfile.take(arrays, "crosses", np.int64, (None, CROSS_WIDTH))
        if np.any((levelled < 0) | (levelled >= numbers)) or np.any(crosses >= columns + len(levelled)):
            raise modelfile.damaged("a feature names a column that the model does not have")
        unit = modelfile.take(arrays, "weight_unit", np.float32, (1,))
        return FeatureMap(columns, Bins.restore(arrays, numbers), levelled, crosses, unit)


@inlined
def combine(left: int, right: int) -> np.uint32:
    """One well-mixed token from two 32-bit values."""
    word = ((np.uint64(left) << np.uint64(32)) | np.uint64(right)) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.uint32(word >> np.uint64(32))


@kernel
def _fill_tokens(
    encoded: np.ndarray,
    order: np.ndarray,
    bins: np.ndarray,
    levels: np.ndarray,
    levelled: np.ndarray,
    crosses: np.ndarray,
    tokens: np.ndarray,
) -> None:
    columns = encoded.shape[1]
    plain = columns + len(levelled)
    for row in range(len(order)):
        source, out = encoded[order[row]], tokens[row]
        for field in range(columns):
            out[field] = source[field]
        for k, column in enumerate(levelled):
            out[columns + k] = combine(column + 1, levels[column, bins[row, column]])
        for k in range(len(crosses)):
            token = np.uint32(k)
            for place in range(CROSS_WIDTH):
                if crosses[k, place] >= 0:
                    token = combine(token, out[crosses[k, place]])
            out[plain + k] = token
