"""From a block's encoded rows to what is learned, in what order, and what is held out."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamclf.features.block import Block, FeatureMap
from streamclf.features.labels import LATE, UNKNOWN, class_codes, tally
from streamclf.features.rows import Rows
from streamclf.jit import vector_kernel
from streamclf.models.fingerprints import Fingerprints
from streamclf.models.history import Span, span_of
from streamclf.training.order import LOT_BITS, Holdout, draw_lots, group_lots, shuffled, timely


class UnseenClass(Exception):
    """A label that the sample did not have. Training starts again once every label has been counted."""


class Prepared(NamedTuple):
    block: Block
    held_out: Rows
    tally: Counter[str]
    span: Span
    fingerprints: Fingerprints


@dataclass(frozen=True)
class Preparer:
    classes: tuple[str, ...]
    holdout: Holdout
    seed: int
    negative_rate: float = 1.0
    times: Span = ()  # A time outside it counts as missing.
    until: int | None = None  # Later rows' labels are incomplete.
    fingerprinted: int = 0  # The rows of the input, if its fingerprints are to be taken.

    def split(
        self, rows: Rows, slices: np.ndarray, shuffle: int = 0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every row's class, the places to learn in the `shuffle`'s order, and the places held out."""
        codes = class_codes(rows, self.classes)
        if np.any(codes == UNKNOWN):
            assert rows.label is not None
            label = rows.label_names[int(rows.label[np.argmax(codes == UNKNOWN)])]
            named = (" and " if len(self.classes) == 2 else ", ").join(map(repr, self.classes))
            raise UnseenClass(f"the label {label!r} is not one of the classes, {named}.")
        times = timely(rows, self.times).time
        if self.until is not None and times is not None:
            codes[(times >= self.until) & (codes >= 0)] = LATE
        lots = self._lots(rows, slices, 0)
        held, usable = self.holdout.holds(lots, times), codes >= 0
        if shuffle:
            lots = self._lots(rows, slices, shuffle)
        return codes, shuffled(lots, times, usable & ~held), np.flatnonzero(usable & held)

    def _lots(self, rows: Rows, slices: np.ndarray, shuffle: int) -> np.ndarray:
        if rows.group is not None:
            return group_lots(rows.group, self.seed + shuffle)
        return draw_lots(slices, len(rows), self.seed + shuffle)

    def prepare(self, rows: Rows, features: FeatureMap, slices: np.ndarray, shuffle: int) -> Prepared:
        codes, order, held = self.split(rows, slices, shuffle)
        if self.negative_rate < 1:
            lots = draw_lots(slices, len(rows), ~(self.seed + shuffle))
            order = order[((codes != 0) | (lots < self.negative_rate * (1 << LOT_BITS)))[order]]
        block = features.transform(rows, order, codes)
        if self.negative_rate < 1:  # Each negative stands for those left out, so probabilities stay true.
            block.weight[block.y == 0] /= self.negative_rate
        counts = tally(rows, codes)
        counts.update(
            dict(zip(("weight", "positive_weight"), _total_weights(block.weight, block.y), strict=True))
        )
        wanted = self.fingerprinted and not shuffle
        fingerprints = Fingerprints.of(rows, slices, self.fingerprinted) if wanted else Fingerprints()
        return Prepared(block, rows.take(held), counts, self.span(rows, codes), fingerprints)

    def span(self, rows: Rows, codes: np.ndarray) -> Span:
        times = timely(rows, self.times).time
        return () if times is None else span_of(times[codes >= 0])

    def held_out_block(self, features: FeatureMap, parts: list[Rows]) -> Block:
        rows = Rows.join(parts)
        return features.transform(rows, self.held_out_order(rows), class_codes(rows, self.classes))

    def held_out_order(self, rows: Rows) -> np.ndarray:
        """Mixed, and in time order if time is declared."""
        lots = np.random.default_rng(self.seed).integers(1 << LOT_BITS, size=len(rows), dtype=np.uint64)
        lots = lots if rows.group is None else group_lots(rows.group, ~self.seed)
        return shuffled(lots, timely(rows, self.times).time, np.ones(len(rows), bool))


@vector_kernel
def _total_weights(weight: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Of all the rows, and of the positives."""
    everything = positives = 0.0
    for row in range(len(y)):
        everything += weight[row]
        positives += weight[row] * y[row]
    return everything, positives
