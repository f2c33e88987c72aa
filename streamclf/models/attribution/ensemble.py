"""The parts of a streaming model: its members', blended as their logits are."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from streamclf.features.encoder import Encoder
from streamclf.features.itemmap import POOLS
from streamclf.features.rows import Rows
from streamclf.models.attribution.bags import PerceptronParts, TreeParts
from streamclf.models.attribution.online import member_parts
from streamclf.models.attribution.rescale import through
from streamclf.models.attribution.shares import Shares, equally
from streamclf.models.ensemble import LEAF_MARGIN, Ensemble
from streamclf.models.forest.chunk import Chunk
from streamclf.models.logits import logit_of

CANCELLING = 0.1  # Parts count as cancelling once their sum, squared, is below this share of their squares.


class EnsembleParts:
    def __init__(self, ensemble: Ensemble, encoder: Encoder, columns: Sequence[str], reference: Rows) -> None:
        features, members = ensemble.features, ensemble.learners.members
        block, table = (
            features.transform(reference),
            [equally(own.columns) for own in features.table(encoder)],
        )
        tokens, fields = features.token_fields, features.fields
        self.ensemble = ensemble
        self.terms = Shares.of(
            [*table[:tokens], *table[tokens : fields : len(POOLS)], *table[fields:]], columns
        )
        self.members = [member_parts(member, features.crosses, block) for member in members.values()]
        if self.members:  # A cross's statistics are shared as the first member's weights for it are.
            own = self.members[0]
            fractions = own.main_effects.fractions(features.crosses, block, own.centred(block))
            for at, cross in enumerate(features.crosses):
                table[features.plain_fields + at] = [
                    (name, share * fraction)
                    for field, fraction in zip(cross[cross >= 0], fractions[at], strict=False)
                    for name, share in table[field]
                ]
        rates = [shares for shares in table[:fields] for _ in range(ensemble.outputs)]
        self.statistics, self.inputs = Shares.of([*rates, *table], columns), len(rates) + len(table)
        self.bags = [(TreeParts if bag.has_trees else PerceptronParts)(bag) for bag in ensemble.bags.values()]
        weights = np.ones(1) if ensemble.blend is None else ensemble.blend[1:]
        self.member_weights, self.bag_weights = np.split(weights.astype(np.float32), [len(members)])
        if members and "forest" in ensemble.bags:  # It starts from the online members' mean.
            self.member_weights += self.bag_weights[list(ensemble.bags).index("forest")] / len(members)

    def parts(self, rows: Rows, contrast: np.ndarray) -> np.ndarray:
        ensemble, contrast = self.ensemble, contrast[:, -self.ensemble.outputs :].astype(np.float32)
        block = ensemble.features.transform(rows)
        learners, renumbered = ensemble.learners.unpacked(block)
        outputs = [learner.predict(renumbered) for learner in learners.chains()]
        online = [
            self.terms.by_column(member.parts(block, logits))
            for member, logits in zip(self.members, outputs, strict=False)
        ]
        parts = np.zeros((len(rows), self.terms.columns), np.float32)
        for weight, own in zip(self.member_weights, online, strict=True):
            parts += np.einsum("rk,rkc->rc", weight * contrast, own)
        if not self.bags:
            return parts
        bins = Chunk.of(block, outputs[-1], outputs[:-1]).bins
        by_input = np.zeros(bins.shape, np.float32)
        if ensemble.random and not online:  # Its leaves are probabilities.
            self.bags[0].add(bins, np.ones_like(contrast), by_input)
            means, curve = ensemble.bags["forest"].predict(bins), partial(logit_of, margin=LEAF_MARGIN)
            return through(curve, means, self.statistics.by_column(by_input)) * self.bag_weights * contrast
        for weight, bag in zip(self.bag_weights, self.bags, strict=True):
            bag.add(bins, weight * contrast, by_input)
        credits = by_input[:, self.inputs :].reshape(len(rows), len(online), ensemble.outputs)
        for member, own in enumerate(online):
            parts += _passed_back(credits[:, member], own)
        return parts + self.statistics.by_column(by_input)


def _passed_back(credit: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Share what a bag owes to a member's logits, (rows, outputs), among that member's `parts`.

    It goes in proportion to them. Where they nearly cancel that would magnify them, so it goes by size.
    """
    squares = parts * parts + np.float32(1e-12)
    total, size = np.einsum("rkc->rk", parts), np.einsum("rkc->rk", squares)
    slope = credit * total / (total * total + CANCELLING * size)
    rest = (credit - slope * total) / size
    return np.einsum("rk,rkc->rc", slope, parts) + np.einsum("rk,rkc->rc", rest, squares)
