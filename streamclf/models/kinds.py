"""The models that `--model` can name, each by its parameters."""

from collections.abc import Mapping
from typing import Any

from streamclf.errors import StreamclfError, suggestion
from streamclf.models.exact.discriminants import LDAParameters, QDAParameters
from streamclf.models.exact.glm import GLMParameters
from streamclf.models.exact.kernel_lda import KernelLDAParameters
from streamclf.models.exact.knn import KNNParameters
from streamclf.models.exact.svm import SVMParameters
from streamclf.models.predictors import AnyParameters
from streamclf.models.settings import (
    EnsembleParameters,
    FactorisationAlone,
    ForestAlone,
    LinearAlone,
    NetworkAlone,
)

KINDS: dict[str, type[AnyParameters]] = {
    "ensemble": EnsembleParameters,
    "linear": LinearAlone,
    "forest": ForestAlone,
    "fm": FactorisationAlone,
    "network": NetworkAlone,
    "glm": GLMParameters,
    "svm": SVMParameters,
    "lda": LDAParameters,
    "qda": QDAParameters,
    "knn": KNNParameters,
    "kernel-lda": KernelLDAParameters,
}


def parameters_for(kind: str, values: Mapping[str, Any]) -> AnyParameters:
    if kind not in KINDS:
        raise StreamclfError(
            f"There is no model {kind!r}.{suggestion(kind, KINDS)} Choose from {', '.join(KINDS)}."
        )
    return KINDS[kind].of(values)
