"""A streaming model: some online members and a bag of forests, blended; or one of them alone."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamclf import modelfile
from streamclf.features.block import Block, FeatureMap
from streamclf.features.encoder import Encoder
from streamclf.features.rows import Rows
from streamclf.models.fm.learner import Factorisation
from streamclf.models.forest.bag import Bag
from streamclf.models.forest.chunk import Chunk, input_count
from streamclf.models.linear import Linear
from streamclf.models.logits import logit_of
from streamclf.models.network.learner import Network
from streamclf.models.online import Member, OnlineLearner
from streamclf.models.settings import StreamParameters
from streamclf.models.statistics import Statistics

ONLINE_MEMBERS: dict[str, type[Linear | Factorisation | Network]] = {
    "linear": Linear,
    "fm": Factorisation,
    "network": Network,
}
LEAF_MARGIN = 1e-4  # How near to 0 or 1 a forest's own probability may come.


@dataclass(frozen=True)
class Learners:
    """All that learns block by block. In training on a cluster, each is a future."""

    members: dict[str, Member]
    statistics: Statistics | None  # They feed the forests, if there are any.

    def chains(self) -> list[OnlineLearner]:
        return [*self.members.values(), *([] if self.statistics is None else [self.statistics])]

    def replaced(self, chains: list[Any]) -> "Learners":
        """With others in the places of `chains()`. The statistics stay if they are left off."""
        statistics = chains[-1] if len(chains) > len(self.members) else self.statistics
        return Learners(dict(zip(self.members, chains, strict=False)), statistics)

    def arrays(self) -> dict[str, np.ndarray]:
        names = [*self.members, "statistics"]
        return modelfile.nest({name: own.arrays() for name, own in zip(names, self.chains(), strict=False)})

    @staticmethod
    def restore(
        arrays: dict[str, np.ndarray], parameters: StreamParameters, features: FeatureMap
    ) -> "Learners":
        names = parameters.member_names()
        return Learners(
            {
                n: own.restore(modelfile.group(arrays, n), features)
                for n, own in ONLINE_MEMBERS.items()
                if n in names
            },
            Statistics.restore(modelfile.group(arrays, "statistics"), features)
            if "forest" in names
            else None,
        )


@dataclass
class Ensemble:
    """Of two classes."""

    features: FeatureMap
    learners: Learners
    bag: Bag | None = None
    blend: np.ndarray | None = None  # The intercept, then a weight per member. A lone one seldom has any.

    @property
    def linear(self) -> Linear | None:
        return own if isinstance(own := self.learners.members.get("linear"), Linear) else None

    @property
    def needs_blend(self) -> bool:
        return self.bag is not None or len(self.learners.members) > 1

    def member_logits(self, block: Block) -> dict[str, np.ndarray]:
        return self.logits_from(block, [learner.predict(block) for learner in self.learners.chains()])

    def logits_from(self, block: Block, outputs: list[np.ndarray]) -> dict[str, np.ndarray]:
        """Each member's logits, given the output for the block of each of the learners' `chains`."""
        logits = dict(zip(self.learners.members, outputs, strict=False))
        if self.bag is not None:
            chunk = Chunk.of(block, outputs[-1], outputs[:-1])
            mean = self.bag.predict(chunk.bins)
            logits["forest"] = chunk.base + mean if logits else logit_of(mean, LEAF_MARGIN)
        return logits

    def blended(self, logits: Mapping[str, np.ndarray]) -> np.ndarray:
        members = [logit.astype(np.float64) for logit in logits.values()]
        if self.blend is None:
            return members[0]
        return self.blend[0] + sum(
            weight * logit for weight, logit in zip(self.blend[1:], members, strict=True)
        )

    def predict(self, block: Block) -> np.ndarray:
        """The logit of the positive class."""
        return self.blended(self.member_logits(block))

    def scores(self, rows: Rows) -> np.ndarray:
        scores = np.zeros((len(rows), 2))
        scores[:, 1] = self.predict(self.features.transform(rows))
        return scores

    def choices(self, encoder: Encoder) -> dict[str, Any]:
        """What training chose, as plain data."""
        facts: dict[str, Any] = {
            "crosses": [own.name for own in self.features.table(encoder) if own.kind == "cross"]
        }
        if self.linear:
            facts["rate"] = round(self.linear.rate, 6)
        if self.bag is not None:
            facts["trees"] = len(self.bag.trees)
        if self.blend is not None:
            names = ["intercept", *self.learners.members, "forest"]
            facts["blend"] = dict(zip(names, self.blend.tolist(), strict=False))
        return facts

    def describe(self, encoder: Encoder) -> dict[str, Any]:
        """Each column's share of the split gains, greatest first. A cross's is divided among its columns."""
        if self.bag is None:
            return {}
        table = [feature.columns for feature in self.features.table(encoder)]
        logits = [(f"({name} model)",) for name in self.learners.members]
        inputs = [*table[: self.features.fields], *table, *logits]  # As in `Chunk.bins`.
        gains = np.array([member.gains for member in self.bag.members], np.float32).sum(axis=0).tolist()
        by_column: dict[str, float] = defaultdict(float)
        for names, gain in zip(inputs, gains, strict=True):
            for name in names:
                by_column[name] += gain / len(names)
        total = sum(by_column.values())
        ranked = sorted(by_column.items(), key=lambda item: -item[1]) if total > 0 else []
        return {
            "forest_importance": [{"column": name, "share": round(gain / total, 6)} for name, gain in ranked]
        }

    def arrays(self) -> dict[str, np.ndarray]:
        rest = {
            "bag": {} if self.bag is None else self.bag.arrays(),
            "blend": {} if self.blend is None else {"weights": self.blend},
        }
        return modelfile.nest(
            {"features": self.features.arrays(), "ensemble": self.learners.arrays() | modelfile.nest(rest)}
        )

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], parameters: StreamParameters, encoder: Encoder) -> "Ensemble":
        columns = len(encoder.token_names), len(encoder.number_names)
        features, own = (
            FeatureMap.restore(modelfile.group(arrays, "features"), *columns, encoder),
            modelfile.group(arrays, "ensemble"),
        )
        learners = Learners.restore(own, parameters, features)
        ensemble = Ensemble(features, learners)
        if learners.statistics is not None:
            ensemble.bag = Bag.restore(
                modelfile.group(own, "bag"), input_count(features, len(learners.members))
            )
        if ensemble.needs_blend or "blend/weights" in own:
            ensemble.blend = modelfile.take(own, "blend/weights", np.float64, (1 + len(learners.chains()),))
        return ensemble
