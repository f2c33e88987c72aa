"""One candidate on one fold, as the estimator that dask-ml's search drives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from sklearn.base import BaseEstimator

from streamclf.errors import StreamclfError
from streamclf.features.roles import Roles
from streamclf.features.spec import Spec
from streamclf.running.inputs import Input
from streamclf.running.job import Observer, Reading, Running
from streamclf.scoring.evaluation import evaluate
from streamclf.training.propensity import Weighting, fit_weighting
from streamclf.training.train import train
from streamclf.training.weighted import Weighted
from streamclf.tuning.sample import Subset


@dataclass(frozen=True)
class Outcome:
    figures: dict[str, Any] = field(default_factory=dict)  # What `evaluate` gives.
    error: str | None = None


@dataclass(repr=False, eq=False)
class Trial(BaseEstimator):
    """X is a list of one `Subset`. A failure is a result too, so that a worker can report it."""

    kind: str
    spec: Spec
    roles: Roles
    classes: Sequence[str]
    running: Running
    parameters: Mapping[str, Any] | None = None

    def fit(self, X: Sequence[Subset], y: None = None) -> Self:
        self.error_: str | None = None
        self.weighting_: Weighting | None = None
        try:
            if self.spec.confounders:
                with Input.open(X[0], self.spec, Reading(), self.running) as learned:
                    self.weighting_ = fit_weighting(learned, self.spec, self.roles, Observer())
            self.model_ = train(
                X[0],
                self.spec,
                self.kind,
                self.parameters,
                roles=self.roles,
                classes=self.classes,
                weighting=self.weighting_,
                running=self.running,
            )
        except Exception as error:
            self.error_ = _message(error)
        return self

    def score(self, X: Sequence[Subset], y: None = None) -> Outcome:
        if self.error_:
            return Outcome(error=self.error_)
        try:
            if weighting := self.weighting_:  # Fitted on the learned rows alone, like the model.
                scored = Weighted(X[0], weighting)
                return Outcome(evaluate(self.model_, scored, weight=weighting.column, running=self.running))
            return Outcome(evaluate(self.model_, X[0], running=self.running))
        except Exception as error:
            return Outcome(error=_message(error))


def _message(error: Exception) -> str:
    return str(error) if isinstance(error, StreamclfError) else f"{type(error).__name__}: {error}"
