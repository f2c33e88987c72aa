"""Rows that stand for the training data. A column's part is measured from its mean on them.

A model keeps no training row, so each column is drawn by itself from what the model recorded of it.
"""

import numpy as np

from streamclf.features.hashing import missing_token
from streamclf.features.items import Items
from streamclf.features.rows import Rows
from streamclf.models.drift import Baseline
from streamclf.models.model import Model
from streamclf.models.predictors import ExactPredictor, OneVsRest

ROWS = 512
_STEPS = (np.arange(ROWS) + 0.5) / ROWS


def reference_rows(model: Model) -> Rows:
    """Their text and lists are empty."""
    encoder, predictor, random = model.encoder, model.predictor, np.random.default_rng(0)
    tokens = random.integers(1 << 32, size=(ROWS, len(encoder.token_names)), dtype=np.uint32)
    for own, name in zip(tokens.T, encoder.token_names, strict=True):
        if name in model.baselines:
            _fill_frequent(own, model.baselines[name], name)
    numbers: np.ndarray = np.zeros((ROWS, len(encoder.number_names)), encoder.precision)
    if isinstance(predictor, ExactPredictor):
        numbers[:] = predictor.design.means
    else:
        bins = (predictor.members[0] if isinstance(predictor, OneVsRest) else predictor).features.bins
        for own, edges in zip(numbers.T, bins.edges, strict=False):
            cuts = edges[np.isfinite(edges)]
            values = np.append(np.nextafter(cuts[:1], -np.inf), cuts) if len(cuts) else np.zeros(1)
            own[:] = values[(_STEPS * len(values)).astype(np.intp)]
    for own, name in zip(numbers.T, encoder.number_names, strict=True):
        if name in model.baselines:
            own[random.permutation(ROWS)[: round(model.baselines[name].missing * ROWS)]] = np.nan
    items = Items.allocate(np.zeros(ROWS + 1, np.int64)) if encoder.item_names else None
    tokens, numbers = (np.ascontiguousarray(random.permuted(own, axis=0)) for own in (tokens, numbers))
    return Rows(tokens, numbers, np.zeros(ROWS, np.bool_), items=items)


def _fill_frequent(tokens: np.ndarray, baseline: Baseline, name: str) -> None:
    """Each in its share of the rows. The random tokens that are left stand for the rare values."""
    count = len(baseline.tokens)
    shares = np.array(baseline.shares or [(1 - baseline.unseen) / max(count, 1)] * count)
    ends = np.cumsum([baseline.missing, *shares * (1 - baseline.missing)])
    drawn = np.searchsorted(ends, _STEPS[: np.searchsorted(_STEPS, ends[-1])])
    tokens[: len(drawn)] = np.array([missing_token(name), *baseline.tokens], np.uint32)[drawn]
