"""Linear and quadratic discriminant analysis: a Gaussian for each class, from one pass of moments."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.models.exact.contract import Dataset, ExactParameters, Fitted, finite_scores, take_finite
from streamclf.models.exact.moments import Moments, class_moments
from streamclf.models.parameters import parameter

SINGULAR = 1e-11  # A correlation matrix's eigenvalue below this is mostly rounding error.
RESCUE_SHRINKAGE = 1e-4
MOST_PAIRS = 66  # Of a class's correlations, for `inspect`: all those of twelve terms.


@dataclass(frozen=True)
class LinearDiscriminant:
    centre: np.ndarray  # (terms,); subtracted first, so that a large mean costs no precision
    slopes: np.ndarray  # (terms, classes)
    constants: np.ndarray  # (classes,)

    @np.errstate(over="ignore", invalid="ignore")
    def scores(self, x: np.ndarray) -> np.ndarray:
        return finite_scores((x - self.centre) @ self.slopes + self.constants)

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(vars(self))


@dataclass(frozen=True)
class QuadraticDiscriminant:
    means: np.ndarray  # (classes, terms)
    whiteners: np.ndarray  # (classes, terms, terms); each times its transpose is an inverse covariance
    constants: np.ndarray  # (classes,)

    @np.errstate(over="ignore", invalid="ignore")
    def scores(self, x: np.ndarray) -> np.ndarray:
        distances = np.empty((len(x), len(self.means)))
        for k, (mean, whitener) in enumerate(zip(self.means, self.whiteners, strict=True)):
            white = (x - mean) @ whitener
            distances[:, k] = np.einsum("ij,ij->i", white, white)
        return finite_scores(self.constants - distances / 2)

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(vars(self))


@dataclass(frozen=True)
class _DiscriminantParameters(ExactParameters):
    reads_once: ClassVar[bool] = True

    priors: str = parameter(
        "data", "The classes' shares: data, uniform, or given as 0.9,0.1 or as no:0.9,yes:0.1."
    )
    shrinkage: float | None = parameter(
        None, "Moves a covariance towards the pooled variances. auto: none, unless it is singular.", 0, 1
    )

    def _given_priors(self, classes: tuple[str, ...]) -> np.ndarray | None:
        if self.priors in ("data", "uniform"):
            return None if self.priors == "data" else np.ones(len(classes))
        entries = [entry.rpartition(":") for entry in self.priors.split(",")]
        given = {name.strip(): share for name, _, share in entries}
        try:
            shares = [given[name] for name in classes] if any(given) else [share for *_, share in entries]
            priors = np.array(shares, np.float64)
        except (KeyError, ValueError):
            priors = np.zeros(1)
        if len(entries) != len(classes) or not (priors.min() > 0 and np.isfinite(priors.sum())):
            raise StreamclfError(
                f"Parameter priors is {self.priors!r}; it must be data, uniform, or a positive number for "
                f"each of the {len(classes):,} classes, in the order {_some(classes)} or as CLASS:NUMBER."
            )
        return priors

    def fit(self, data: Dataset) -> tuple[Fitted, dict[str, Any]]:
        given = self._given_priors(data.classes)
        moments = class_moments(data)
        priors = moments.weights if given is None else given
        priors = priors / priors.sum()
        total = moments.total().scatters[0].diagonal()
        within = np.einsum("kii->i", moments.scatters)
        # What shrinkage moves towards. It is 0 only for a term that never varies, which is left out.
        target = np.where(within > 0, within, total) / moments.weights.sum()

        covariances = self._covariances(moments)
        shrinkage, warnings = self.shrinkage or 0.0, []
        whitened = [_whiten(each, target, shrinkage) for each in covariances]
        if singular := [k for k, each in enumerate(whitened) if each is None]:
            names = _some([data.classes[k] for k in singular])
            cause = (
                f"The covariance {'within the classes' if len(whitened) == 1 else f'of class {names}'} is "
                "singular: a term is constant there, or is a combination of others."
            )
            if self.shrinkage is not None:
                raise StreamclfError(f"{cause} Raise -p shrinkage, or leave it unset.")
            shrinkage = RESCUE_SHRINKAGE
            warnings.append(f"{cause} A shrinkage of {shrinkage:g} was applied; set it with -p shrinkage.")
            whitened = [_whiten(each, target, shrinkage) for each in covariances]
        if constant := [data.terms[j] for j in np.flatnonzero(target == 0)]:
            warnings.append(f"Constant, and so left out: {_some(constant)}.")
        pairs = zip(data.terms, data.columns, strict=True)
        coded = list(dict.fromkeys(column for term, column in pairs if term.startswith(f"{column}=")))
        if coded and len(covariances) > 1 and self.shrinkage is None:
            warnings.append(
                f"The 0/1 terms of {_some(coded)} are far from Gaussian, which can make the probabilities "
                "much too extreme. Set -p shrinkage, or use --model lda."
            )

        whiteners, log_determinants = map(np.array, zip(*filter(None, whitened), strict=True))
        fitted = self._fitted(moments.means, whiteners, np.log(priors) - log_determinants / 2)
        facts = {"shrinkage": shrinkage, **_describe(data, moments, priors)}
        return fitted, facts | ({"warnings": warnings} if warnings else {})

    def _covariances(self, moments: Moments) -> np.ndarray:
        raise NotImplementedError

    def _fitted(self, means: np.ndarray, whiteners: np.ndarray, constants: np.ndarray) -> Fitted:
        raise NotImplementedError


@dataclass(frozen=True)
class LDAParameters(_DiscriminantParameters):
    def _covariances(self, moments: Moments) -> np.ndarray:
        return moments.scatters.sum(axis=0, keepdims=True) / moments.weights.sum()

    def _fitted(self, means: np.ndarray, whiteners: np.ndarray, constants: np.ndarray) -> Fitted:
        centre = means.mean(axis=0)
        white = (means - centre) @ whiteners[0]
        return LinearDiscriminant(centre, whiteners[0] @ white.T, constants - (white**2).sum(axis=1) / 2)

    def restore(self, arrays: dict[str, np.ndarray], terms: int, classes: int) -> Fitted:
        shapes = {"centre": (terms,), "slopes": (terms, classes), "constants": (classes,)}
        return LinearDiscriminant(*(take_finite(arrays, *each) for each in shapes.items()))


@dataclass(frozen=True)
class QDAParameters(_DiscriminantParameters):
    def _covariances(self, moments: Moments) -> np.ndarray:
        return moments.scatters / moments.weights[:, None, None]

    def _fitted(self, means: np.ndarray, whiteners: np.ndarray, constants: np.ndarray) -> Fitted:
        return QuadraticDiscriminant(means, whiteners, constants)

    def restore(self, arrays: dict[str, np.ndarray], terms: int, classes: int) -> Fitted:
        shapes = {"means": (classes, terms), "whiteners": (classes, terms, terms), "constants": (classes,)}
        return QuadraticDiscriminant(*(take_finite(arrays, *each) for each in shapes.items()))


def _whiten(covariance: np.ndarray, target: np.ndarray, shrinkage: float) -> tuple[np.ndarray, float] | None:
    """A root of the shrunk covariance's inverse, and its log determinant; None if it is singular."""
    varies = np.ix_(target > 0, target > 0)
    shrunk = ((1 - shrinkage) * covariance + np.diag(shrinkage * target))[varies]
    deviations = np.sqrt(shrunk.diagonal())
    if not deviations.all():
        return None
    # Of the correlations, so that the columns' units do not decide what counts as singular.
    values, vectors = np.linalg.eigh(shrunk / deviations / deviations[:, None])
    if np.any(values < SINGULAR):
        return None
    whitener = np.zeros_like(covariance)
    whitener[varies] = vectors / np.sqrt(values) / deviations[:, None]
    return whitener, np.log(values).sum() + 2 * np.log(deviations).sum()


def _describe(data: Dataset, moments: Moments, priors: np.ndarray) -> dict[str, Any]:
    first, second = np.triu_indices(len(data.terms), 1)
    divisors = moments.divisors(not data.inverse_probability)
    shares, means, pairs = [], [], []
    for k, name in enumerate(data.classes):
        shares.append({"class": name, "rows": int(moments.rows[k]), "prior": float(priors[k])})
        roots = np.sqrt(moments.scatters[k].diagonal())
        means += [
            {"class": name, "term": term, "mean": float(mean), "deviation": float(deviation)}
            for term, mean, deviation in zip(
                data.terms, moments.means[k], roots / np.sqrt(divisors[k]), strict=True
            )
        ]
        defined = roots[first] * roots[second] > 0
        i, j = first[defined], second[defined]
        values = moments.scatters[k, i, j] / (roots[i] * roots[j])
        pairs += [
            {"class": name, "term": data.terms[i[n]], "with": data.terms[j[n]], "correlation": values.item(n)}
            for n in np.argsort(-np.abs(values), kind="stable")[:MOST_PAIRS]
        ]
    key = "correlations" if len(first) <= MOST_PAIRS else "strongest_correlations"
    return {"priors": shares, "means": means, key: pairs}


def _some(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(map(repr, names[:8])) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")
