"""What every classifier does: scikit-learn's methods, over `train` and `Model`."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from streamclf.errors import StreamclfError
from streamclf.estimators.classes import checked_labels, in_order, label_values, spellings
from streamclf.estimators.inputs import Access, Layout, checked, is_paths
from streamclf.estimators.settings import Settings
from streamclf.features.encoder import Encoder
from streamclf.features.labels import BLANK, class_codes
from streamclf.features.spec import Spec
from streamclf.models.ensemble import Ensemble
from streamclf.models.exact.contract import ExactParameters
from streamclf.models.kinds import KINDS
from streamclf.models.model import Model
from streamclf.models.predictors import OneVsRest
from streamclf.reading import Batch
from streamclf.reading.memory import is_dask, numbered
from streamclf.reading.names import folded, spellings_of
from streamclf.running.job import Observer
from streamclf.running.progress import ProgressBar
from streamclf.running.roles import with_own_roles
from streamclf.training.train import train


class Classifier(ClassifierMixin, Settings):
    """X is a path or several, a Dask DataFrame or array, a pandas frame, an Arrow table, an array or a dict.

    The array may be a SciPy sparse one. `y` and `sample_weight` are each a column's name or a value for
    every row. A Dask X gives a lazy result.
    """

    model_: Model
    classes_: np.ndarray
    _orders: tuple[Sequence[str], ...]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return self._learn(X, y, sample_weight, None, None)

    def _streams(self) -> bool:
        return not issubclass(KINDS[self.kind], ExactParameters)

    def _has_probabilities(self) -> bool:
        return getattr(KINDS[self.kind], "has_probabilities", True)

    @available_if(_streams)
    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. The first call settles the columns' roles, and needs `classes` if it lacks one."""
        return self._learn(X, y, sample_weight, vars(self).get("model_"), classes)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Any:
        """(rows, classes), in the order of `classes_`."""
        return self._apply(X, _probabilities)

    def decision_function(self, X: Any) -> Any:
        """(rows, classes); for two classes (rows,), above 0 where the later of `classes_` is predicted."""
        return self._apply(X, _decisions)

    def predict(self, X: Any) -> Any:
        self._fitted()
        return self._apply(X, partial(_predictions, self.classes_))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Accuracy over the rows that have a label."""
        model, X = self._fitted(), checked(X, sparse=True)
        access = self._access(model)
        spec, added = _targets(access, X, Spec(label=model.roles.label), y, sample_weight)
        trials = model.roles.trials
        trials = trials if trials and spellings_of(trials, access.columns(X)) else None
        roles = replace(model.roles, label=str(spec.label), weight=spec.weight, trials=trials)
        model = replace(model, roles=roles)
        with access.source(X, added, model.roles.label) as (source, _):
            count = partial(_hits, model, self.skip_bad_rows)
            hits, total = np.sum(access.stream(source, count, model.encoder.columns()) or [(0, 0)], axis=0)
        if not total:
            raise StreamclfError("There are no labelled rows to score.")
        return float(hits / total)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the trees' split gains, in the order of `feature_names_in_`."""
        model = self._fitted()
        own = model.predictor
        parts = own.members if isinstance(own, OneVsRest) else [own] if isinstance(own, Ensemble) else []
        facts = [each for part in parts if (each := part.describe(model.encoder))]
        if not facts:
            raise AttributeError(
                f"This {type(self).__name__} has no trees, and so no feature_importances_. "
                "streamclf.evaluate(model, data, importance=True) ranks any model's columns."
            )
        gains = np.zeros(self.n_features_in_)
        places = {name: place for place, name in enumerate(self._orders[0])}
        for record in (record for each in facts for record in each["forest_importance"]):
            if record["column"] in places:  # The online members' logits are inputs of the trees too.
                gains[places[record["column"]]] += record["share"]
        return gains / (gains.sum() or 1)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that the command line and `streamclf.load` read."""
        self._fitted().save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        # joblib and Dask unpickle arrays as read-only views, and the learners' kernels take writable ones.
        super().__setstate__(deepcopy(state))

    def _learn(self, X: Any, y: Any, sample_weight: Any, previous: Model | None, classes: Any) -> Self:
        X, spec = checked(X, sparse=True), self._spec()
        if previous is not None:
            spec = replace(previous.spec, weight=previous.roles.weight)
        access = replace(self._access(previous), spec=spec, running=self._running(training=True))
        spec, added = _targets(access, X, spec, y, sample_weight)
        seen = (
            [] if classes is None else np.asarray(classes.compute() if is_dask(classes) else classes).tolist()
        )
        options: dict[str, Any] = {"classes": [str(value) for value in seen]} if seen else {}
        if previous is not None:
            seen = self.classes_.tolist()
            roles = replace(previous.roles, label=str(spec.label), weight=spec.weight)
            options |= {
                "previous": replace(previous, roles=roles),
                "in_place": True,
                "force": True,
                "allow_overlap": True,
            }
        watching = ProgressBar() if self.verbose else nullcontext(Observer())
        with access.source(X, added, str(spec.label)) as (source, labels), watching as observer:
            model = train(
                source,
                spec,
                self.kind,
                self._parameters(),
                reading=access.reading,
                running=access.running,
                observer=observer,
                **options,
            )
            seen = (
                [0, 1]
                if model.roles.trials
                else seen or labels or spellings(model.classes, source, model.roles.label)
            )
        values = label_values(model.classes, seen)
        return self._adopt(_as_saved(model, values, spec.weight in added), values)

    def _adopt(self, model: Model, values: Sequence[Any]) -> Self:
        roles = model.roles
        columns = list(model.column_order) or [name for name, _, _ in roles.describe()]
        features = [name for name in columns if name not in (roles.label, roles.weight, roles.trials)]
        self._columns = model.encoder.feature_columns
        # By `skip_bad_rows`. They are made once, as making one is a tenth of the time to predict a row.
        self._encoders = [
            replace(model.encoder, labelled=False, skip_bad_rows=skip) for skip in (False, True)
        ]
        self._orders = (features, [name for name in features if name in self._columns], columns)
        self.model_, self.n_features_in_ = model, len(features)
        self.classes_, self._order = in_order(values)
        self.__dict__.pop("feature_names_in_", None)
        if features == numbered(len(features)):
            self._orders = self._orders[:1]
        else:
            self.feature_names_in_ = np.array(features, object)
        return self

    def _fitted(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _access(self, model: Model | None) -> Access:
        layout = Layout(type(self).__name__, self._orders if model else ())
        spec, roles = (model.spec, model.roles) if model else (Spec(), None)
        return Access(layout, spec, self._reading(), self._running(training=False), roles)

    def _apply(self, X: Any, output: Callable[..., np.ndarray]) -> Any:
        model = self._fitted()
        function = partial(output, model, self._order, self._encoders[bool(self.skip_bad_rows)])
        return self._access(model).apply(checked(X, sparse=True), function, self._columns, np.concatenate)


def _targets(access: Access, X: Any, spec: Spec, y: Any, weights: Any) -> tuple[Spec, dict[str, Any]]:
    """The spec with its label and weight settled, and the columns to add to X for them."""
    added: dict[str, Any] = {}
    if spec.label is None and y is None and is_paths(X):
        spec = with_own_roles(access.files(X), spec)
    for role, values in (("label", y), ("weight", weights)):
        name = values if isinstance(values, str) else getattr(spec, role)
        if values is not None and not isinstance(values, str):
            if name is None:
                taken = {folded(each) for each in [*access.columns(X), *added]}
                own = getattr(values, "name", None)
                name = own if isinstance(own, str) and own and not hasattr(values, "chunks") else role
                while folded(name) in taken:
                    name += "_"
            is_column = is_dask(values) or hasattr(values, "dtype") or hasattr(values, "type")
            added[name] = (
                checked_labels(values) if role == "label" else values if is_column else np.asarray(values)
            )
        settled: dict[str, Any] = {role: name}
        spec = spec.overridden_by(Spec(**settled))
    if spec.label is None:
        raise StreamclfError("fit requires y to be passed, but the target y is None, and so is `label`.")
    return spec, added


def _as_saved(model: Model, values: list[Any], weights_given: bool) -> Model:
    """With the labels' own `values`, and without a column of given weights, which later input will lack."""
    if repr(values) != repr(label_values(model.classes)) and isinstance(values[0], str | int | float):
        model = replace(model, label_values=tuple(values))
    if weights_given:
        order = tuple(name for name in model.column_order if name != model.roles.weight)
        model = replace(model, column_order=order, roles=replace(model.roles, weight=None))
    return model


def _by_class(method: Any, order: np.ndarray, encoder: Encoder, batch: Batch) -> np.ndarray:
    rows = encoder.encode(batch)
    values = method(rows).take(order, axis=1)
    values[rows.bad] = np.nan
    return values


def _probabilities(model: Model, *rest: Any) -> np.ndarray:
    return _by_class(model.probabilities, *rest)


def _decisions(model: Model, *rest: Any) -> np.ndarray:
    scores = _by_class(model.scores, *rest)
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


def _predictions(classes: np.ndarray, model: Model, *rest: Any) -> np.ndarray:
    return classes[_by_class(model.scores, *rest).argmax(axis=1)]


def _hits(model: Model, skip_bad_rows: bool, batch: Batch) -> tuple[float, float]:
    rows = replace(model.encoder, skip_bad_rows=skip_bad_rows).encode(batch)
    codes = class_codes(rows, model.classes)
    weights = (codes != BLANK) * (1.0 if rows.weight is None else rows.weight.astype(float))
    return weights @ (model.scores(rows).argmax(axis=1) == codes), weights.sum()
