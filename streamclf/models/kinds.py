"""The models that `--model` can name, each by its parameters."""

from collections.abc import Mapping
from typing import Any

from streamclf.errors import StreamclfError, suggestion
from streamclf.models.ensemble import EnsembleParameters
from streamclf.models.fm.learner import FactorisationParameters
from streamclf.models.forest.recipe import ForestParameters
from streamclf.models.linear import LinearParameters
from streamclf.models.network.learner import NetworkParameters
from streamclf.models.predictors import AnyParameters

KINDS: dict[str, type[AnyParameters]] = {
    "ensemble": EnsembleParameters,
    "linear": LinearParameters,
    "forest": ForestParameters,
    "fm": FactorisationParameters,
    "network": NetworkParameters,
}


def parameters_for(kind: str, values: Mapping[str, Any]) -> AnyParameters:
    if kind not in KINDS:
        raise StreamclfError(
            f"There is no model {kind!r}.{suggestion(kind, KINDS)} Choose from {', '.join(KINDS)}."
        )
    return KINDS[kind].of(values)
