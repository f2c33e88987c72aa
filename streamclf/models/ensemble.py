"""A streaming model: some online members and some bags, blended; or one of them alone."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamclf import modelfile
from streamclf.features.block import Block, FeatureMap
from streamclf.features.encoder import Encoder
from streamclf.features.rows import Rows
from streamclf.models.fm.learner import Factorisation
from streamclf.models.forest.bag import Bag
from streamclf.models.forest.chunk import Chunk, input_count
from streamclf.models.growing import PERCEPTRONS, TREES
from streamclf.models.linear import Linear
from streamclf.models.logits import logit_of
from streamclf.models.network.learner import Network
from streamclf.models.online import Member, OnlineLearner, unpacked
from streamclf.models.packing import PackedTable, renumbered
from streamclf.models.settings import StreamParameters
from streamclf.models.softmax import ClassStatistics, Softmax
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

    def unpacked(self, block: Block) -> tuple["Learners", Block]:
        """Learners and a block that the kernels can take, and that predict what these would for this one."""
        if not isinstance(self.chains()[0].table, PackedTable):
            return self, block
        block, tokens, size = renumbered(block)
        return self.replaced([unpacked(own, tokens, size) for own in self.chains()]), block

    def arrays(self) -> dict[str, np.ndarray]:
        names = [*self.members, "statistics"]
        return modelfile.nest({name: own.arrays() for name, own in zip(names, self.chains(), strict=False)})

    @staticmethod
    def restore(
        arrays: dict[str, np.ndarray], parameters: StreamParameters, features: FeatureMap, classes: int = 2
    ) -> "Learners":
        names, statistics = parameters.member_names(), modelfile.group(arrays, "statistics")
        if classes > 2:
            linear = Softmax.restore(modelfile.group(arrays, "linear"), features, classes)
            return Learners(
                {"linear": linear},
                ClassStatistics.restore_classes(statistics, classes) if parameters.grows else None,
            )
        return Learners(
            {
                n: own.restore(modelfile.group(arrays, n), features)
                for n, own in ONLINE_MEMBERS.items()
                if n in names
            },
            Statistics.restore(statistics, features) if parameters.grows else None,
        )


def restore_bags(
    arrays: dict[str, np.ndarray], features: FeatureMap, members: int, classes: int
) -> dict[str, Bag]:
    outputs = classes if classes > 2 else 1
    groups = {name: modelfile.group(arrays, _stored(name)) for name in TREES | PERCEPTRONS}
    return {
        name: Bag.restore(own, input_count(features, members, outputs), outputs)
        for name, own in groups.items()
        if own
    }


def bag_logits(name: str, bag: Bag, chunk: Chunk, outputs: int) -> np.ndarray:
    """The forest corrects the online members. The others stand alone."""
    mean = bag.predict(chunk.bins, outputs)
    return chunk.base + mean if name == "forest" and len(chunk.base) else mean


def bag_arrays(bags: Mapping[str, Bag]) -> dict[str, np.ndarray]:
    return modelfile.nest({_stored(name): bag.arrays() for name, bag in bags.items()})


def _stored(name: str) -> str:
    return "bag" if name == "forest" else name


@dataclass
class Ensemble:
    """Its logits are the positive class's, (rows,), or of more than two classes (rows, classes)."""

    features: FeatureMap
    learners: Learners
    bags: dict[str, Bag] = field(default_factory=dict)
    blend: np.ndarray | None = None  # The intercept, then a weight per member. A lone one seldom has any.
    random: bool = False  # Whether the forest is a random one, whose leaves are probabilities if it is alone.

    @property
    def constant(self) -> np.ndarray | None:
        """Of more than two classes, the logarithms of their shares, which the blend's intercept weighs."""
        return own.intercepts if isinstance(own := self.learners.members.get("linear"), Softmax) else None

    @property
    def outputs(self) -> int:
        return 1 if self.constant is None else len(self.constant)

    @property
    def linear(self) -> Linear | None:
        return own if isinstance(own := self.learners.members.get("linear"), Linear) else None

    @property
    def needs_blend(self) -> bool:
        return bool(self.bags) or len(self.learners.members) > 1

    def member_logits(self, block: Block) -> dict[str, np.ndarray]:
        learners, block = self.learners.unpacked(block)
        return self.logits_from(block, [learner.predict(block) for learner in learners.chains()])

    def logits_from(self, block: Block, outputs: list[np.ndarray]) -> dict[str, np.ndarray]:
        """Each member's logits, given the output for the block of each of the learners' `chains`."""
        logits = dict(zip(self.learners.members, outputs, strict=False))
        if self.bags:
            chunk = Chunk.of(block, outputs[-1], outputs[:-1])
            logits |= {name: bag_logits(name, bag, chunk, self.outputs) for name, bag in self.bags.items()}
        if self.random and not self.learners.members:
            logits["forest"] = logit_of(logits["forest"], LEAF_MARGIN)
        return logits

    def blended(self, logits: Mapping[str, np.ndarray]) -> np.ndarray:
        members = [logit.astype(np.float64) for logit in logits.values()]
        if self.blend is None:
            return members[0]
        return self.blend[0] * (1 if self.constant is None else self.constant) + sum(
            weight * logit for weight, logit in zip(self.blend[1:], members, strict=True)
        )

    def predict(self, block: Block) -> np.ndarray:
        return self.blended(self.member_logits(block))

    def scores(self, rows: Rows) -> np.ndarray:
        logits = self.predict(self.features.transform(rows))
        if logits.ndim == 2:
            return logits
        scores = np.zeros((len(rows), 2))
        scores[:, 1] = logits
        return scores

    def choices(self, encoder: Encoder) -> dict[str, Any]:
        """What training chose, as plain data."""
        facts: dict[str, Any] = {
            "crosses": [own.name for own in self.features.table(encoder) if own.kind == "cross"]
        }
        if isinstance(linear := self.learners.members.get("linear"), Linear | Softmax):
            facts["rate"] = round(linear.rate, 6)
        if trees := sum(len(bag.trees) for bag in self.bags.values() if bag.has_trees):
            facts["trees"] = trees
        if self.blend is not None:
            names = ["intercept", *self.learners.members, *self.bags]
            facts["blend"] = dict(zip(names, self.blend.tolist(), strict=True))
        return facts

    def describe(self, encoder: Encoder) -> dict[str, Any]:
        """Each column's share of the split gains, greatest first. A cross's is divided among its columns."""
        if not (forests := [own for bag in self.bags.values() if bag.has_trees for own in bag.members]):
            return {}
        table = [feature.columns for feature in self.features.table(encoder)]
        rates = [names for names in table[: self.features.fields] for _ in range(self.outputs)]
        logits = [(f"({name} model)",) for name in self.learners.members] * self.outputs
        inputs = [*rates, *table, *logits]  # As in `Chunk.bins`.
        gains = np.array([own.gains for own in forests], np.float32).sum(axis=0).tolist()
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
        blend = {} if self.blend is None else {"blend/weights": self.blend}
        own = self.learners.arrays() | bag_arrays(self.bags) | blend
        return modelfile.nest({"features": self.features.arrays(), "ensemble": own})

    @staticmethod
    def restore(
        arrays: dict[str, np.ndarray], parameters: StreamParameters, encoder: Encoder, classes: int = 2
    ) -> "Ensemble":
        columns, own = (
            (len(encoder.token_names), len(encoder.number_names)),
            modelfile.group(arrays, "ensemble"),
        )
        features = FeatureMap.restore(modelfile.group(arrays, "features"), *columns, encoder)
        learners = Learners.restore(own, parameters, features, classes)
        bags = restore_bags(own, features, len(learners.members), classes)
        if bool(bags) != parameters.grows or (bags and not parameters.boosts and "forest" not in bags):
            raise modelfile.damaged("its members are not those that it names")
        ensemble = Ensemble(features, learners, bags, random=parameters.grows and not parameters.boosts)
        if ensemble.needs_blend or "blend/weights" in own:
            ensemble.blend = modelfile.take(
                own, "blend/weights", np.float64, (1 + len(learners.members) + len(bags),)
            )
        return ensemble
