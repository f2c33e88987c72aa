"""Give each field of a cross its main effect, so that only the interaction is left to be shared equally.

A cross of a strong column with an idle one learns much of the strong one's effect. Half of that is not the
idle one's.
"""

from collections.abc import Callable

import numpy as np

from streamclf.features.bins import Bins
from streamclf.features.block import Block, FeatureMap
from streamclf.features.rows import Rows
from streamclf.features.vocabulary import Vocabulary

PARTNERS = 64  # The reference rows that each value is crossed with.


class MainEffects:
    """A value's main effect is the cross's mean weight with it. That of a rare value is taken as 0."""

    def __init__(
        self, weights: Callable[[np.ndarray], np.ndarray], crosses: np.ndarray, reference: Block
    ) -> None:
        fields, self.first = np.unique(crosses[crosses >= 0]), reference.tokens.shape[1] - reference.crosses
        nothing, places = (
            np.empty((0, 0), np.float32),
            np.where(crosses < 0, -1, np.searchsorted(fields, crosses)),
        )
        crossing = FeatureMap(len(fields), Bins.fit(nothing), fields[:0], places, np.ones(1, np.float32))
        # For each field: its crosses, its frequent values, and the effects as (crosses, values + 1, width).
        self.tables: dict[int, tuple[np.ndarray, Vocabulary, np.ndarray]] = {}
        for place, field in enumerate(fields.tolist()):
            values, counts = np.unique(reference.tokens[:, field], return_counts=True)
            values, counts = values[counts > 1], counts[counts > 1]
            if not len(values):
                continue
            tokens = np.tile(reference.tokens[:PARTNERS].take(fields, axis=1), (len(values), 1))
            tokens[:, place] = values.repeat(PARTNERS)
            rows = Rows(tokens, nothing.reshape(len(tokens), 0), np.zeros(len(tokens), np.bool_))
            own = np.flatnonzero((crosses == field).any(axis=1))
            crossed = crossing.transform(rows).tokens[:, len(fields) + own].T.ravel()
            means = weights(crossed).reshape(len(own), len(values), PARTNERS, -1).mean(axis=2)
            means -= np.average(means, 1, counts)[:, None]
            self.tables[field] = own, Vocabulary.numbering(values), np.pad(means, [(0, 0), (0, 1), (0, 0)])

    def move(self, block: Block, parts: np.ndarray) -> None:
        """From the crosses' `parts`, (terms, rows, width), to their fields'."""
        for field, (crosses, values, table) in self.tables.items():
            effects = table.take(values.codes(block.tokens[:, field]), axis=1)
            parts[self.first + crosses] -= effects
            parts[field] += effects.sum(axis=0)

    def fractions(self, crosses: np.ndarray, reference: Block, interactions: np.ndarray) -> np.ndarray:
        """Each field's share of its cross's variance, like `crosses`. `move` left the `interactions`."""
        named = crosses >= 0
        left = np.square(interactions[self.first : self.first + len(crosses)]).mean(axis=(1, 2)) + 1e-12
        variances = named * (left / named.sum(axis=1))[:, None]
        for field, (_, values, table) in self.tables.items():
            effects = table.take(values.codes(reference.tokens[:, field]), axis=1)
            variances[crosses == field] += np.square(effects).mean(axis=(1, 2))
        return variances / variances.sum(axis=1, keepdims=True)
