"""Whatever is passed to a function as its model."""

import os
from typing import Protocol

from streamclf.errors import StreamclfError
from streamclf.training.model import Model


class FittedClassifier(Protocol):
    model_: Model


ModelLike = Model | FittedClassifier | str | os.PathLike[str]


def as_model(given: ModelLike) -> Model:
    if isinstance(given, str | os.PathLike):
        return Model.load(given)
    model = getattr(given, "model_", given)
    if not isinstance(model, Model):
        raise StreamclfError(
            f"This {type(given).__name__} is not a trained model. "
            "Give a Model, the path of one, or a streamclf classifier that has been fitted."
        )
    return model


def model_files(*given: ModelLike) -> list[str]:
    """The paths among them, which an output must not replace."""
    return [os.fspath(each) for each in given if isinstance(each, str | os.PathLike)]
