"""From a block's encoded rows to what is learned, in what order, and what is held out."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamclf.features.block import Block, FeatureMap
from streamclf.features.labels import BLANK, UNKNOWN, class_codes
from streamclf.features.rows import Rows
from streamclf.training.history import History, Span, span_of
from streamclf.training.order import LOT_BITS, Holdout, draw_lots, shuffled

SIDES = ("0", "1")  # The classes of a run that learns one class against the rest.


class UnseenClass(Exception):
    """A label that the sample did not have. Training starts again once every label has been counted."""


def tally(rows: Rows, codes: np.ndarray) -> Counter[str]:
    """How many rows are used, and how many are left out for each reason."""
    bad, unused, positives = (int(np.count_nonzero(mask)) for mask in (rows.bad, codes == BLANK, codes == 1))
    return Counter(rows=len(rows) - unused, positives=positives, bad_rows=bad, blank_labels=unused - bad)


class Prepared(NamedTuple):
    block: Block
    held_out: Rows
    tally: Counter[str]
    span: Span = ()


@dataclass(frozen=True)
class Preparer:
    classes: tuple[str, ...]
    holdout: Holdout
    seed: int
    negative_rate: float = 1.0
    learned: History = field(default_factory=History)  # Rows that overlap its span are refused.

    def split(
        self, rows: Rows, slices: np.ndarray, shuffle: int = 0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every row's class, the places to learn in the `shuffle`'s order, and the places held out."""
        codes = class_codes(rows, self.classes)
        if np.any(codes == UNKNOWN):
            assert rows.label is not None
            label = rows.label_names[int(rows.label[np.argmax(codes == UNKNOWN)])]
            raise UnseenClass(
                f"the label {label!r} is not one of the classes, {' and '.join(map(repr, self.classes))}."
            )
        lots = draw_lots(slices, len(rows), self.seed)
        held, usable = self.holdout.holds(lots, rows.time), codes != BLANK
        if shuffle:
            lots = draw_lots(slices, len(rows), self.seed + shuffle)
        return codes, shuffled(lots, rows.time, usable & ~held), np.flatnonzero(usable & held)

    def prepare(self, rows: Rows, features: FeatureMap, slices: np.ndarray, shuffle: int) -> Prepared:
        codes, order, held = self.split(rows, slices, shuffle)
        if self.negative_rate < 1:
            lots = draw_lots(slices, len(rows), ~(self.seed + shuffle))
            order = order[((codes != 0) | (lots < self.negative_rate * (1 << LOT_BITS)))[order]]
        block = features.transform(rows, order, codes)
        if self.negative_rate < 1:  # Each negative stands for those left out, so probabilities stay true.
            block.weight[block.y == 0] /= self.negative_rate
        counts = tally(rows, codes)
        weights = {"weight": block.weight, "positive_weight": block.weight * block.y}
        counts.update({name: float(own.sum(dtype=np.float64)) for name, own in weights.items()})
        return Prepared(block, rows.take(held), counts, self.span(rows, codes))

    def span(self, rows: Rows, codes: np.ndarray) -> Span:
        span = () if rows.time is None else span_of(rows.time[codes != BLANK])
        self.learned.refuse_overlap(span)
        return span

    def held_out_block(self, features: FeatureMap, parts: list[Rows]) -> Block:
        """The held-out rows, mixed, and in time order if time is declared."""
        rows = Rows.join(parts)
        lots = np.random.default_rng(self.seed).integers(1 << LOT_BITS, size=len(rows), dtype=np.uint64)
        order = shuffled(lots, rows.time, np.ones(len(rows), bool))
        return features.transform(rows, order, class_codes(rows, self.classes))
