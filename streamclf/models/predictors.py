"""From encoded rows to a score for each class: the part of a model that training learns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamclf import modelfile
from streamclf.features.design import Design
from streamclf.features.encoder import Encoder
from streamclf.features.roles import Roles
from streamclf.features.rows import Rows
from streamclf.models.ensemble import Ensemble
from streamclf.models.exact.contract import ExactParameters, Fitted
from streamclf.models.logits import sigmoid
from streamclf.models.settings import StreamParameters

AnyParameters = StreamParameters | ExactParameters
CELLS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class OneVsRest:
    """Of three or more classes: each class's probability against the rest, divided by their sum."""

    members: tuple[Ensemble, ...]

    def scores(self, rows: Rows) -> np.ndarray:
        logits = np.column_stack([member.scores(rows)[:, 1] for member in self.members])
        return np.log(sigmoid(logits))

    def describe(self, encoder: Encoder) -> dict[str, Any]:
        if not self.members[0].bags:
            return {}
        return {"note": "Each class has forests of its own. Rank the columns with 'evaluate --importance'."}

    def arrays(self) -> dict[str, np.ndarray]:
        return modelfile.nest({f"class{k}": member.arrays() for k, member in enumerate(self.members)})


@dataclass(frozen=True)
class ExactPredictor:
    design: Design
    fitted: Fitted

    def scores(self, rows: Rows) -> np.ndarray:
        size = max(256, CELLS_AT_ONCE // len(self.design.order))
        some = [slice(start, start + size) for start in range(0, max(len(rows), 1), size)]
        return np.concatenate(
            [self.fitted.scores(self.design.matrix(rows.tokens[own], rows.numbers[own])) for own in some]
        )

    def describe(self, encoder: Encoder) -> dict[str, Any]:
        return {}

    def arrays(self) -> dict[str, np.ndarray]:
        return modelfile.nest({"design": self.design.arrays(), "fitted": self.fitted.arrays()})


Predictor = Ensemble | OneVsRest | ExactPredictor


def encoder_for(parameters: AnyParameters, roles: Roles) -> Encoder:
    return Encoder(roles, np.float64 if isinstance(parameters, ExactParameters) else np.float32)


def restore_predictor(
    arrays: dict[str, np.ndarray], parameters: AnyParameters, encoder: Encoder, classes: int
) -> Predictor:
    if isinstance(parameters, ExactParameters):
        design = Design.restore(modelfile.group(arrays, "design"), encoder)
        if not len(design.order):
            raise modelfile.damaged("it has no terms")
        return ExactPredictor(
            design, parameters.restore(modelfile.group(arrays, "fitted"), len(design.order), classes)
        )
    if classes > 2 and not (parameters.suits_softmax and modelfile.group(arrays, "features")):
        groups = (modelfile.group(arrays, f"class{k}") for k in range(classes))
        return OneVsRest(tuple(Ensemble.restore(own, parameters, encoder) for own in groups))
    return Ensemble.restore(arrays, parameters, encoder, classes)
