"""Maximum-likelihood logistic regression, with Wald inference."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.models.exact.contract import ExactParameters, Stored
from streamclf.models.exact.newton import (
    Minimum,
    Points,
    Problem,
    Quadratic,
    Second,
    inverse,
    minimise,
    multinomial,
    soft_hinge,
)
from streamclf.models.exact.planes import OneAgainstRest, Planes, term_names
from streamclf.models.parameters import parameter

MAX_COEFFICIENTS = 2500  # Fitted together.
_LOGIT_TOLERANCE = 1e-4  # The last step, which is taken, moves no row's logit by more.

Loss = Callable[[Second, np.ndarray, Points], Quadratic]


class Separation(StreamclfError):
    """The label is predicted without error. The arguments are the cause and the fix."""

    def __str__(self) -> str:
        return " ".join(self.args)


@dataclass(frozen=True)
class _Fit:
    estimates: np.ndarray  # (classes fitted, 1 + terms), as are the next two
    errors: np.ndarray
    separated: np.ndarray
    deviance: float
    freedom: float
    minimum: Minimum


@dataclass(frozen=True)
class GLMParameters(ExactParameters):
    C: float | None = parameter(None, "Inverse strength of an L2 penalty; auto is no penalty.", 1e-12, 1e12)
    solver: str = parameter("newton", "How the likelihood is maximised.", choices=("newton", "bfgs"))
    errors: str | None = parameter(
        None, "Standard errors; auto is robust under --confounders.", choices=("classical", "robust")
    )
    confidence: float = parameter(0.95, "Level of the confidence intervals.", 0.5, 0.999999)
    multi_class: str = parameter(
        "multinomial",
        "For three or more classes; ovr is one against the rest.",
        choices=("multinomial", "ovr"),
    )
    max_steps: int = parameter(100, "The most steps of the solver.", 1, 10_000)

    def fit(self, data: Stored) -> tuple[Planes, dict[str, Any]]:
        classes = len(data.classes)
        joint = classes > 2 and self.multi_class == "multinomial"
        if joint and (count := (classes - 1) * (1 + len(data.terms))) > MAX_COEFFICIENTS:
            raise StreamclfError(
                f"A multinomial model takes up to {MAX_COEFFICIENTS:,} coefficients, and {classes} classes "
                f"need {count:,}. Use -p multi_class=ovr, or leave columns out with --drop."
            )
        problem = Problem(data, self.C)
        errors = self.errors or ("robust" if data.inverse_probability else "classical")
        first = int(joint or classes == 2)
        if joint:  # scikit-learn penalises each class's distance from the classes' mean.
            fits = [self._fit(problem, multinomial, np.eye(classes - 1) - 1 / classes, errors)]
        else:
            losses = [partial(soft_hinge, positive, 0, 1) for positive in range(first, classes)]
            fits = [self._fit(problem, loss, np.eye(1), errors) for loss in losses]
        estimates = np.vstack([fit.estimates for fit in fits])
        spread = np.vstack([fit.errors for fit in fits])
        separated = np.vstack([fit.separated for fit in fits])
        rows: list[dict[str, Any]] = []
        for names, at in zip(term_names(data, data.classes[first:]), np.ndindex(spread.shape), strict=True):
            estimate = float(estimates[at]) if spread[at] or self.C else None
            rows.append(names | _wald(estimate, 0 if separated[at] else float(spread[at]), self.confidence))
        deviance, terms = sum(fit.deviance for fit in fits), ("intercept", *data.terms)
        # Only the ratios of sampling weights have a meaning, so the AIC takes them with a mean of 1.
        sampled = errors == "robust" or data.inverse_probability
        scale = data.tally["rows"] / problem.basis.weight if sampled else 1
        facts = {
            "coefficients": rows,
            "errors": errors,
            "deviance": deviance,
            "aic": scale * deviance + 2 * sum(fit.freedom for fit in fits),
            "converged": all(fit.minimum.converged for fit in fits),
            "steps": max(fit.minimum.steps for fit in fits),
            "aliased": [{"term": data.terms[k], "why": why} for k, why in problem.aliased.items()],
            "separated": [terms[k] for k in np.flatnonzero(separated.any(axis=0))],
        }
        return (Planes.of(estimates, classes) if first else OneAgainstRest(estimates)), facts

    def restore(self, arrays: dict[str, np.ndarray], terms: int, classes: int) -> Planes:
        planes = Planes.restore(arrays, terms, classes)
        return OneAgainstRest(planes.coefficients) if classes > 2 and self.multi_class == "ovr" else planes

    def _fit(self, problem: Problem, loss: Loss, mixing: np.ndarray, errors: str) -> _Fit:
        basis, penalty = problem.basis, problem.basis.penalty(self.C, mixing)

        def objective(point: np.ndarray, second: Second = Second.HESSIAN) -> Quadratic:
            return problem.loss(partial(loss, second), point) + penalty.at(point)

        start = _warm_start(problem, loss, penalty)
        if self.solver == "bfgs":
            start = _bfgs(partial(objective, second=Second.NOTHING), start, self.max_steps)
        tolerance = _LOGIT_TOLERANCE / math.sqrt(problem.data.tally["rows"])
        found = minimise(objective, start, tolerance, self.max_steps, smooth=True, may_level_out=not self.C)
        log_loss = found.there.value - penalty.at(found.point).value
        to_terms = np.kron(np.eye(len(mixing)), basis.to_terms())
        estimates = (to_terms @ found.point).reshape(len(mixing), -1)
        if not self.C and log_loss < min(1e-8, 0.1 / problem.data.rows):
            _refuse_dominant_weights(problem.sample, partial(loss, Second.NOTHING, found.point))
            raise _separation(problem, estimates)
        bread = inverse(found.there.hessian)
        if errors == "robust":
            covariance = bread @ problem.loss(partial(loss, Second.SCORES), found.point).hessian @ bread
        else:
            covariance = bread / basis.weight
        spread = np.sqrt(np.abs(((to_terms @ covariance) * to_terms).sum(axis=1)))
        separated = np.zeros(len(spread), bool)
        if not found.converged and not self.C:
            curvatures, directions = np.linalg.eigh(found.there.hessian)
            flat = np.linalg.norm(to_terms @ directions[:, curvatures < 1e-8], axis=1)
            separated = flat > 1e-5 * np.linalg.norm(to_terms, axis=1)
        return _Fit(
            estimates,
            spread.reshape(estimates.shape),
            separated.reshape(estimates.shape),
            float(2 * basis.weight * log_loss),
            float(len(bread) - np.sum(bread * penalty.hessian)),
            found,
        )


def _warm_start(problem: Problem, loss: Loss, penalty: Quadratic) -> np.ndarray:
    zero = np.zeros_like(penalty.gradient)
    if problem.whole:
        return zero
    # The sample may be separated, or lack a level, where the whole is not and does not.
    ridge = penalty + Quadratic(0, zero, np.eye(len(zero)) / len(problem.sample.y))

    def objective(point: np.ndarray) -> Quadratic:
        return problem.sample.reduce(partial(loss, Second.HESSIAN, point)) + ridge.at(point)

    return minimise(objective, zero, 0.01, 20).point


def _bfgs(objective: Callable[[np.ndarray], Quadratic], start: np.ndarray, max_steps: int) -> np.ndarray:
    """The errors need a Hessian all the same, so Newton's method checks the result and finishes it."""
    from scipy.optimize import minimize

    def value_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        there = objective(point)
        return there.value, there.gradient

    options = {"gtol": 1e-6, "maxiter": max_steps}
    return minimize(value_and_gradient, start, jac=True, method="BFGS", options=options).x


def _refuse_dominant_weights(rows: Points, loss: Callable[[Points], Quadratic]) -> None:
    """The weighted loss also vanishes if the rows that are predicted wrongly have almost no weight."""
    unweighted = replace(rows, weight=np.sign(rows.weight))
    if unweighted.reduce(loss).value > math.log(2):  # The least that one wrong prediction costs.
        raise StreamclfError(
            "A few rows hold nearly all of the weight, too few to settle the coefficients. "
            "Check the --weight column."
        )


def _separation(problem: Problem, estimates: np.ndarray) -> Separation:
    x = np.linalg.pinv(problem.basis.axes.T, 0) @ problem.sample.z[1:]
    pull = np.abs(estimates[:, 1:]).max(axis=0) * x.std(axis=1)
    chief = [k for k in np.argsort(-pull)[:5] if pull[k] >= pull.max() / 4]
    names = ", ".join(dict.fromkeys(repr(problem.data.columns[k]) for k in chief))
    return Separation(
        f"Complete separation: the label is predicted without error, chiefly by {names}, so no finite "
        "estimates exist.",
        "Leave out what gives the label away with --drop, or add a penalty with -p C=1.",
    )


def _wald(estimate: float | None, error: float, confidence: float) -> dict[str, float | None]:
    if estimate is None or not error:
        blanks = ("std_error", "z", "p_value", "ci_low", "ci_high", "odds_ratio")
        return {"estimate": estimate, **dict.fromkeys(blanks)}
    z, reach = estimate / error, error * NormalDist().inv_cdf((1 + confidence) / 2)
    return {
        "estimate": estimate,
        "std_error": error,
        "z": z,
        "p_value": math.erfc(abs(z) / math.sqrt(2)),
        "ci_low": estimate - reach,
        "ci_high": estimate + reach,
        "odds_ratio": math.exp(estimate) if estimate < 700 else None,
    }
