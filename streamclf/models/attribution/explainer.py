"""Split a model's logit for each row into a base and a part for each input column."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.rows import Rows
from streamclf.models.attribution.ensemble import EnsembleParts
from streamclf.models.attribution.reference import reference_rows
from streamclf.models.attribution.rescale import chord, through
from streamclf.models.attribution.shares import Shares
from streamclf.models.ensemble import Ensemble
from streamclf.models.exact.discriminants import LinearDiscriminant
from streamclf.models.exact.planes import OneAgainstRest, Planes
from streamclf.models.logits import sigmoid, softmax
from streamclf.models.model import Model
from streamclf.models.predictors import ExactPredictor, OneVsRest

CELLS_AT_ONCE, FEWEST_ROWS, MOST_ROWS = 1 << 17, 64, 1920


class Explanation(NamedTuple):
    """Of two classes the positive one is explained, and of more the predicted one, against the rest."""

    classes: np.ndarray  # (rows,); the class that is explained
    values: np.ndarray  # (rows,); its probability or, if the model gives none, its lead in score
    base: np.ndarray  # (rows,); with the parts, it adds up to the probability's logit, or to the lead
    parts: np.ndarray  # (rows, columns)

    def largest(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """(rows, count) twice: the columns that move each row furthest either way, and their parts."""
        places = np.argsort(-np.abs(self.parts), axis=1, kind="stable")[:, :count]
        return places, np.take_along_axis(self.parts, places, axis=1)


class _Parts(Protocol):
    def parts(self, rows: Rows, contrast: np.ndarray) -> np.ndarray:
        """(rows, columns), for the sum of the classes' scores times `contrast`, whose rows add up to 0."""


class Explainer:
    """A row's explanation does not depend on the other rows. Threads may share an explainer."""

    def __init__(self, model: Model) -> None:
        if not can_explain(model):
            raise StreamclfError(
                f"A {model.kind} model cannot be explained: its score is no sum of parts for the columns. "
                "'evaluate --importance' ranks any model's columns."
            )
        place = {name: at for at, name in enumerate(model.roles.flattened(model.column_order))}
        self.model = model
        self.columns = sorted(model.encoder.features, key=lambda name: place.get(name, len(place)))
        reference = reference_rows(model)
        self._method = _method(model, self.columns, reference)
        self._base = None
        if len(model.classes) == 2:  # It is the same for every row, but for rounding.
            self._base = self.explain(reference.take(np.arange(FEWEST_ROWS))).base.mean()

    def explain(self, rows: Rows) -> Explanation:
        scores = self.model.scores(rows)
        classes, contrast, lead = _against_rivals(scores, self.model.has_probabilities)
        size = int(
            np.clip(CELLS_AT_ONCE // (scores.shape[1] * self.model.encoder.width), FEWEST_ROWS, MOST_ROWS)
        )
        parts: np.ndarray = np.empty((len(rows), len(self.columns)), self.model.encoder.precision)
        for start in range(0, len(rows), size):
            tile = np.arange(start, min(start + size, len(rows)))
            parts[start : start + size] = self._method.parts(rows.take(tile), contrast[tile])
        base = (
            lead - parts.sum(axis=1, dtype=np.float64)
            if self._base is None
            else np.full(len(rows), self._base)
        )
        values = softmax(scores)[np.arange(len(rows)), classes] if self.model.has_probabilities else lead
        return Explanation(classes, values, base, parts)


def can_explain(model: Model) -> bool:
    own = model.predictor
    return not isinstance(own, ExactPredictor) or isinstance(own.fitted, Planes | LinearDiscriminant)


def _against_rivals(scores: np.ndarray, soft: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The class to explain, the contrast, and its logit. If not `soft`, its lead over the next class."""
    if scores.shape[1] == 2:
        return np.ones(len(scores), np.intp), np.tile([-1.0, 1.0], (len(scores), 1)), np.diff(scores)[:, 0]
    classes = scores.argmax(axis=1)
    chosen = np.arange(scores.shape[1]) == classes[:, None]
    rivals = np.where(chosen, -np.inf, scores)
    best = rivals.max(axis=1, keepdims=True)
    odds = np.exp(rivals - best) if soft else np.arange(scores.shape[1]) == rivals.argmax(axis=1)[:, None]
    total = odds.sum(axis=1, keepdims=True)
    return classes, chosen - odds / total, scores[chosen] - (best + np.log(total))[:, 0]


def _method(model: Model, columns: Sequence[str], reference: Rows) -> _Parts:
    predictor = model.predictor
    if isinstance(predictor, Ensemble):
        return EnsembleParts(predictor, model.encoder, columns, reference)
    if isinstance(predictor, OneVsRest):
        return _OneVsRestParts(
            [EnsembleParts(own, model.encoder, columns, reference) for own in predictor.members]
        )
    terms = [[(column, 1.0)] for _, column in predictor.design.terms(model.encoder)]
    return _ExactParts(predictor, Shares.of(terms, columns), reference)


def _log_sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.log(sigmoid(logits))


class _OneVsRestParts(NamedTuple):
    members: list[EnsembleParts]

    def parts(self, rows: Rows, contrast: np.ndarray) -> np.ndarray:
        ones = np.ones((len(rows), 1))
        parts = [
            through(_log_sigmoid, own.ensemble.scores(rows)[:, 1], own.parts(rows, ones))
            for own in self.members
        ]
        return np.einsum("krc,rk->rc", parts, contrast)


class _ExactParts:
    def __init__(self, predictor: ExactPredictor, shares: Shares, reference: Rows) -> None:
        self.design, self.fitted, self.shares = predictor.design, predictor.fitted, shares
        self.means = self.design.matrix(reference.tokens, reference.numbers).mean(axis=0)

    def parts(self, rows: Rows, contrast: np.ndarray) -> np.ndarray:
        x, fitted = self.design.matrix(rows.tokens, rows.numbers), self.fitted
        if isinstance(fitted, OneAgainstRest):
            rise = fitted.scores(x) - fitted.scores(self.means)
            contrast = contrast * chord(rise, (x - self.means) @ fitted.coefficients[:, 1:].T)
        assert isinstance(fitted, Planes | LinearDiscriminant)
        slopes = fitted.coefficients[:, 1:] if isinstance(fitted, Planes) else fitted.slopes.T
        return self.shares.by_column((x - self.means) * (contrast @ slopes))
