"""A trained model, and what its file holds."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from streamclf import __version__, modelfile
from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.labels import MAX_CLASSES, spelt
from streamclf.features.roles import Roles
from streamclf.features.rows import Rows
from streamclf.features.spec import Spec
from streamclf.models.drift import Baseline
from streamclf.models.exact.contract import ExactParameters
from streamclf.models.history import COUNTS, History
from streamclf.models.kinds import parameters_for
from streamclf.models.logits import softmax
from streamclf.models.predictors import (
    AnyParameters,
    Ensemble,
    Predictor,
    encoder_for,
    restore_predictor,
)

_LISTS = ("column_order", "spellings", "label_values")
_OWN_FACTS = {"model", "label", "classes", "positive", "columns", "parameters", "seen", "export"}


@dataclass(frozen=True)
class Model:
    kind: str
    parameters: AnyParameters
    roles: Roles
    names: tuple[str, ...]  # The columns of a file with no header.
    classes: tuple[str, ...]  # Of two, the negative and then the positive.
    predictor: Predictor
    training: dict[str, Any]  # What training counted, chose and measured. It is only shown.
    history: History = field(default_factory=History)
    baselines: dict[str, Baseline] = field(default_factory=dict)
    column_order: tuple[str, ...] = ()  # Of the training input, for arrays, whose columns have no names.
    spellings: tuple[str, ...] = ()  # The classes as the training input wrote them, if that matters.
    label_values: tuple[Any, ...] = ()  # The classes as an estimator was given them, if not as text.
    weighting: dict[str, Any] = field(default_factory=dict)  # The settings of weights against confounders.
    is_export: bool = False  # If so it has no training state, and only predicts.

    def __repr__(self) -> str:
        sizes = f"{len(self.classes)} classes, {len(self.encoder.feature_columns)} features"
        return f"<{self.kind} {'export' if self.is_export else 'model'} of {self.roles.label!r}: {sizes}>"

    @cached_property
    def encoder(self) -> Encoder:
        return encoder_for(self.parameters, self.roles)

    @property
    def spec(self) -> Spec:
        """What reading a file for this model needs to know."""
        return Spec(label=self.roles.label, id=self.roles.id, names=self.names)

    @property
    def spelt_classes(self) -> tuple[str, ...]:
        """`classes` as the training data wrote them."""
        return spelt(self.classes, self.spellings)

    @property
    def has_probabilities(self) -> bool:
        """If not, only `scores` can be called."""
        return not isinstance(self.parameters, ExactParameters) or self.parameters.has_probabilities

    @property
    def streamed(self) -> Ensemble:
        """For what only a streaming model of two classes can do."""
        if not isinstance(self.predictor, Ensemble) or len(self.classes) > 2:
            raise StreamclfError(
                f"--values needs a streaming model of two classes, and this {self.kind} model of "
                f"{len(self.classes)} classes is not one. 'evaluate --importance' ranks any model's columns."
            )
        return self.predictor

    def scores(self, rows: Rows) -> np.ndarray:
        """(rows, classes), highest for the class that is predicted. Only their differences mean anything."""
        return _numbers(self.predictor.scores(rows))

    def probabilities(self, rows: Rows) -> np.ndarray:
        """(rows, classes), in the order of `classes`."""
        return _numbers(softmax(self.predictor.scores(rows)))

    def describe(self) -> dict[str, Any]:
        """What `inspect` shows, as plain data."""
        return {
            "model": self.kind,
            "label": self.roles.label,
            "classes": list(self.classes),
            "positive": self.classes[-1],
            "columns": [
                {"column": name, "role": role, "why": why} for name, role, why in self.roles.describe()
            ],
            "parameters": self.parameters.to_json(),
            **({"blank_label_words": words} if (words := self.roles.words_in(self.roles.label)) else {}),
            **self.training,
            **{name: own for name, own in self._extras().items() if own},
            "seen": self.history.describe(),
            **self.predictor.describe(self.encoder),
        }

    def _extras(self) -> dict[str, Any]:
        lists = {name: list(getattr(self, name)) for name in _LISTS}
        return lists | {"weighting": self.weighting} | ({"export": True} if self.is_export else {})

    def save(self, path: str | os.PathLike[str], threads: int | None = None) -> None:
        """Large tables are packed on `threads`: by default, one per core."""
        header = {
            "written_by": __version__,
            "kind": self.kind,
            "parameters": self.parameters.to_json(),
            "roles": self.roles.to_json(),
            "names": self.names,
            "classes": self.classes,
            "training": self.training,
            **self._extras(),
            "seen": self.history.to_json(),
            "baselines": {name: vars(baseline) for name, baseline in self.baselines.items()},
        }
        arrays = self.predictor.arrays() | modelfile.nest({"seen": self.history.arrays()})
        modelfile.write(path, header, arrays, threads, mappable=_packed_tables(arrays))

    @staticmethod
    def load(
        path: str | os.PathLike[str],
        threads: int | None = None,
        *,
        mapper: modelfile.Mapper = modelfile.map_file,
    ) -> "Model":
        """An export's tables stay mapped from a local file, so replace that only by renaming another."""
        header, arrays = modelfile.read(path, threads, mapper)
        try:
            parameters = parameters_for(header["kind"], header["parameters"])
            roles = Roles.from_json(header["roles"])
            names, classes = (tuple(map(str.__str__, header[key])) for key in ("names", "classes"))
            order, spellings = (tuple(map(str.__str__, header[key])) for key in _LISTS[:2])
            extras = order, spellings, tuple(header["label_values"]), {**header["weighting"]}
            is_export = header.get("export") is True
            if not is_export and _packed_tables(arrays):
                raise modelfile.damaged("it has an export's tables")
            training = _checked_training(header["training"])
            history = History.restore(header["seen"], modelfile.group(arrays, "seen"))
            baselines = {
                name: Baseline.from_json(baseline) for name, baseline in {**header["baselines"]}.items()
            }
            if not 2 <= len(set(classes)) == len(classes) <= MAX_CLASSES or not all(map(str.encode, classes)):
                raise modelfile.damaged("its classes make no sense")
            predictor = restore_predictor(arrays, parameters, encoder_for(parameters, roles), len(classes))
        except StreamclfError as error:
            raise StreamclfError(f"{path}: {error}") from None
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
            raise StreamclfError(f"{path}: {modelfile.damaged('its description is incomplete')}") from None
        return Model(
            header["kind"],
            parameters,
            roles,
            names,
            classes,
            predictor,
            training,
            history,
            baselines,
            *extras,
            is_export,
        )


def _numbers(outputs: np.ndarray) -> np.ndarray:
    if np.isnan(outputs).any():  # Cheaper than looking through every table on loading.
        raise modelfile.damaged("its weights give scores that are not numbers")
    return outputs


def _packed_tables(arrays: dict[str, np.ndarray]) -> set[str]:
    return {name for name in arrays if "/table/" in name}


def _checked_training(stored: Any) -> dict[str, Any]:
    """Check what showing the model relies on."""
    training = {**stored}
    holdout = {**training.get("holdout", {"blend_rows": 0, "table_rows": 0, "table": []})}
    counts = [training.get("updates", 0), holdout["blend_rows"], holdout["table_rows"]]
    if not (
        all(type(count) is int and 0 <= count < 2**63 for count in counts + [training[n] for n in COUNTS])
        and isinstance(holdout["table"], list)
        and all(isinstance(row, dict) and row for row in holdout["table"])
        and all(_is_pairs(training.get(key, [])) for key in ("learning_curve", "weight_histogram"))
        and _OWN_FACTS.isdisjoint(training)
        and _is_shallow(training)
        and ("coefficients" not in training or _has_coefficients(training))
    ):
        raise modelfile.damaged("its record of training makes no sense")
    return training


def _has_coefficients(training: dict[str, Any]) -> bool:
    aliased = training.get("aliased", [])
    return (
        all(isinstance(row, dict) and "term" in row for row in [*training["coefficients"], *aliased])
        and all("why" in row for row in aliased)
        and type(training["converged"]) is bool
        and type(training.get("steps", 0)) is int
    )


def _is_pairs(value: Any) -> bool:
    return all(len(pair) == 2 and all(0 <= number < 1e300 for number in pair) for pair in value)


def _is_shallow(value: Any, levels: int = 8) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels > 0 and all(_is_shallow(item, levels - 1) for item in items)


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
