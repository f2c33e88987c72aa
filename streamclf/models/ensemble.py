"""The streaming models. Each is an ensemble of some online learners and a bag of forests, or one of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from streamclf import modelfile
from streamclf.errors import StreamclfError, suggestion
from streamclf.features.block import Block, FeatureMap
from streamclf.models.blend import fit_blend
from streamclf.models.fm.learner import Factorisation, FactorisationParameters
from streamclf.models.forest.bag import Bag
from streamclf.models.forest.chunk import Chunk, input_count
from streamclf.models.forest.recipe import ForestParameters
from streamclf.models.linear import Linear, LinearParameters
from streamclf.models.logits import logit_of
from streamclf.models.network.learner import Network, NetworkParameters
from streamclf.models.online import OnlineLearner, StreamParameters
from streamclf.models.parameters import parameter
from streamclf.models.statistics import Statistics

ONLINE_LEARNERS: dict[str, Any] = {
    "linear": Linear,
    "fm": Factorisation,
    "network": Network,
    "statistics": Statistics,  # Last, since the forest that they feed corrects the others.
}
MEMBERS = tuple("forest" if name == "statistics" else name for name in ONLINE_LEARNERS)
FM_ROWS = 500_000  # On fewer rows the factorisation machine adds nothing to the crosses.
LEAF_MARGIN = 1e-4  # How near to 0 or 1 a forest's own probability may come.


@dataclass(frozen=True)
class EnsembleParameters(NetworkParameters, FactorisationParameters, ForestParameters, LinearParameters):
    members: str | None = parameter(None, "of linear,fm,network,forest; by default fm only for large inputs")
    crosses: int | None = parameter(None, "most column crosses to find; by default 8 to 64", 0, 256)
    boost_rate: float | None = parameter(None, "learning rate within a forest; 0 for random forests", 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.member_names()

    def boosting(self) -> float | None:
        return 0 if self.member_names() == ("forest",) else self.boost_rate

    def member_names(self) -> tuple[str, ...]:
        named = [name.strip() for name in (self.members or "linear,forest").replace("+", ",").split(",")]
        for name in named:
            if name not in MEMBERS:
                raise StreamclfError(
                    f"Parameter members has {name!r}.{suggestion(name, MEMBERS)} "
                    f"Choose from {', '.join(MEMBERS)}."
                )
        return tuple(name for name in MEMBERS if name in named)

    def settled(self, rows: int) -> Self:
        return replace(
            self, members=self.members or ("linear,fm,forest" if rows > FM_ROWS else "linear,forest")
        )


def learner_names(parameters: StreamParameters) -> list[str]:
    """The online learners that the members need: forests are fed by the running statistics."""
    return ["statistics" if name == "forest" else name for name in parameters.member_names()]


@dataclass
class Ensemble:
    learners: dict[str, OnlineLearner]
    bag: Bag | None = None
    blend: np.ndarray | None = (
        None  # The intercept, then a weight per member. One online member seldom has any.
    )

    def member_logits(self, block: Block) -> dict[str, np.ndarray]:
        return self.logits_from(block, {name: own.predict(block) for name, own in self.learners.items()})

    def logits_from(self, block: Block, known: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Each member's logits, given each online learner's output for the block."""
        logits = {name: output for name, output in known.items() if name != "statistics"}
        if self.bag is not None:
            chunk = Chunk.of(block, known)
            mean = self.bag.predict(chunk.bins)
            logits["forest"] = chunk.base + mean if logits else logit_of(mean, LEAF_MARGIN)
        return logits

    @property
    def needs_blend(self) -> bool:
        return self.bag is not None or len(self.learners) > 1

    def fit_blend(
        self, logits: dict[str, np.ndarray], rows: Block, offset: float = 0, loose: bool = False
    ) -> float:
        """Return how far the blend's level follows these rows, from 0 to 1."""
        # A forest that corrects the online members holds their mean already.
        prior = np.array([self.bag is None or name == "forest" for name in logits], float)
        columns = np.column_stack(list(logits.values()))
        self.blend, trust = fit_blend(columns, rows.y, rows.weight, prior / prior.sum(), offset, loose)
        return trust

    def blended(self, logits: dict[str, np.ndarray]) -> np.ndarray:
        members = [logit.astype(np.float64) for logit in logits.values()]
        if self.blend is None:
            return members[0]
        return self.blend[0] + sum(
            weight * logit for weight, logit in zip(self.blend[1:], members, strict=True)
        )

    def predict(self, block: Block) -> np.ndarray:
        """The logit of the positive class."""
        return self.blended(self.member_logits(block))

    def describe(self) -> dict[str, Any]:
        """What training chose, as plain data."""
        facts: dict[str, Any] = {}
        if isinstance(linear := self.learners.get("linear"), Linear):
            facts["rate"] = round(linear.rate, 6)
        if self.bag is not None:
            facts["trees"] = len(self.bag.trees)
        if self.blend is not None:
            members = ["forest" if name == "statistics" else name for name in self.learners]
            facts["blend"] = dict(zip(["intercept", *members], self.blend.tolist(), strict=True))
        return facts

    def arrays(self) -> dict[str, np.ndarray]:
        groups = {name: learner.arrays() for name, learner in self.learners.items()}
        if self.bag is not None:
            groups["bag"] = self.bag.arrays()
        if self.blend is not None:
            groups["blend"] = {"weights": self.blend}
        return modelfile.nest(groups)

    @staticmethod
    def restore(
        arrays: dict[str, np.ndarray], parameters: StreamParameters, features: FeatureMap
    ) -> "Ensemble":
        names = learner_names(parameters)
        ensemble = Ensemble(
            {name: ONLINE_LEARNERS[name].restore(modelfile.group(arrays, name), features) for name in names}
        )
        if "statistics" in names:
            ensemble.bag = Bag.restore(modelfile.group(arrays, "bag"), input_count(features, len(names) - 1))
        if ensemble.needs_blend or "blend/weights" in arrays:
            ensemble.blend = modelfile.take(arrays, "blend/weights", np.float64, (1 + len(names),))
        return ensemble
