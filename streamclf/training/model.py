"""A trained model, and what its file holds."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from streamclf import __version__, modelfile
from streamclf.errors import StreamclfError
from streamclf.features.block import FeatureMap
from streamclf.features.encoder import Encoder
from streamclf.features.roles import Roles
from streamclf.features.rows import Rows
from streamclf.features.spec import Spec
from streamclf.models.ensemble import Ensemble
from streamclf.models.forest.importance import split_importance
from streamclf.models.kinds import parameters_for
from streamclf.models.logits import sigmoid
from streamclf.models.online import StreamParameters
from streamclf.training.history import History

_COUNTS = ("rows", "positives", "blank_labels", "bad_rows")
_OWN_FACTS = {"model", "label", "classes", "positive", "columns", "parameters", "seen"}


@dataclass(frozen=True)
class Model:
    kind: str
    parameters: StreamParameters
    roles: Roles
    names: tuple[str, ...]  # The columns of a file with no header.
    classes: tuple[str, ...]  # Negative, then positive.
    features: FeatureMap
    ensemble: Ensemble
    training: dict[str, Any]  # What training counted, chose and measured.
    history: History = field(default_factory=History)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.roles)

    @property
    def spec(self) -> Spec:
        """What reading a file for this model needs to know."""
        return Spec(label=self.roles.label, names=self.names)

    @property
    def has_probabilities(self) -> bool:
        """If not, only `scores` can be called."""
        return True

    def probability(self, rows: Rows) -> np.ndarray:
        """Of the positive class."""
        return sigmoid(self.ensemble.predict(self.features.transform(rows)))

    def probabilities(self, rows: Rows) -> np.ndarray:
        """(rows, classes), in the order of `classes`."""
        positive = self.probability(rows)
        return np.column_stack([1 - positive, positive])

    def scores(self, rows: Rows) -> np.ndarray:
        """(rows, classes), highest for the class that is predicted. Only their differences mean anything."""
        scores = np.zeros((len(rows), 2))
        scores[:, 1] = self.ensemble.predict(self.features.transform(rows))
        return scores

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
            **self.training,
            "seen": self.history.describe(),
            **self._forest_facts(),
        }

    def _forest_facts(self) -> dict[str, Any]:
        if (bag := self.ensemble.bag) is None:
            return {}
        return {
            "forest_importance": split_importance(bag, self.features, self.encoder, self.ensemble.learners)
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        header = {
            "written_by": __version__,
            "kind": self.kind,
            "parameters": self.parameters.to_json(),
            "roles": self.roles.to_json(),
            "names": self.names,
            "classes": self.classes,
            "training": self.training,
            "seen": vars(self.history),
        }
        arrays = modelfile.nest({"features": self.features.arrays(), "ensemble": self.ensemble.arrays()})
        modelfile.write(path, header, arrays)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Model":
        header, arrays = modelfile.read(path)
        try:
            parameters = parameters_for(header["kind"], header["parameters"])
            roles = Roles.from_json(header["roles"])
            names, classes = (tuple(map(str.__str__, header[key])) for key in ("names", "classes"))
            training = _checked_training(header["training"])
            history = History.from_json(header["seen"]) if "seen" in header else History()
            if len(classes) != 2:
                raise modelfile.damaged("it does not have two classes")
            encoder = Encoder(roles)
            features = FeatureMap.restore(
                modelfile.group(arrays, "features"), len(encoder.token_names), len(encoder.number_names)
            )
            ensemble = Ensemble.restore(modelfile.group(arrays, "ensemble"), parameters, features)
        except StreamclfError as error:
            raise StreamclfError(f"{path}: {error}") from None
        except (KeyError, TypeError, ValueError):
            raise StreamclfError(f"{path}: {modelfile.damaged('its description is incomplete')}") from None
        return Model(header["kind"], parameters, roles, names, classes, features, ensemble, training, history)


def _checked_training(stored: Any) -> dict[str, Any]:
    """Check what showing the model, or going on from it, relies on."""
    training = {**stored}
    holdout = {**training["holdout"]}
    counts = [training.get("updates", 0), holdout["blend_rows"], holdout["table_rows"]]
    if not (
        all(type(count) is int and 0 <= count < 2**63 for count in counts + [training[n] for n in _COUNTS])
        and isinstance(holdout["table"], list)
        and all(isinstance(row, dict) and row for row in holdout["table"])
        and _OWN_FACTS.isdisjoint(training)
        and _is_shallow(training)
    ):
        raise modelfile.damaged("its record of training makes no sense")
    return training


def _is_shallow(value: Any, levels: int = 8) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels > 0 and all(_is_shallow(item, levels - 1) for item in items)
