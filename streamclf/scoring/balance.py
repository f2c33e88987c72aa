"""Write each row's inverse probability weight, and measure how well the weights balance the confounders."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from streamclf import writing
from streamclf.atomic import check_output
from streamclf.errors import StreamclfError, redacted
from streamclf.features.cells import arrow_column
from streamclf.features.rows import Rows
from streamclf.features.spec import Spec
from streamclf.metrics.scores import ratio
from streamclf.models.predictors import ExactPredictor
from streamclf.reading import Piece
from streamclf.reading.names import folded
from streamclf.running.inputs import Data, Input, Path, files_behind
from streamclf.running.job import Observer, Reading, Running
from streamclf.running.reduction import Subtotal, add_up
from streamclf.running.roles import roles_of
from streamclf.running.scheduler import Position
from streamclf.scoring.needs import find_column
from streamclf.training.propensity import (
    Weighting,
    fit_weighting,
    given_weights,
    log_histogram,
    percentile,
    weighting_settings,
)

ADDED = ("propensity", "weight")
PERCENTILES = (1, 25, 50, 75, 99)
ROWS_AT_ONCE = 4096


def weights(
    data: Data,
    spec: Spec,
    output: Path | None = None,
    *,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> dict[str, Any]:
    """Describe the weights that `train` uses for this spec. `output` gets the rows with two more columns."""
    if not spec.confounders:
        raise StreamclfError("Name the columns to balance with --confounders.")
    if output is not None:
        check_output(output, files_behind(data))
    table_format = None if output is None else writing.format_for(output)
    with Input.open(data, spec, reading, running) as opened:
        source = opened.source
        for name in spec.confounders:
            find_column(source, name, "It is listed in --confounders.")
        # The confounders may be the only columns that there are to learn from.
        plain = replace(spec, confounders=(), stabilise=False, truncate=None)
        roles = roles_of(opened, plain, observer)
        weighting = fit_weighting(opened, spec, roles, observer)
        names = _output_names(source.columns, observer) if table_format else {}
        weigh, parts = partial(_weigh, weighting, names, table_format), opened.parts(roles)
        with nullcontext() if output is None else writing.open_table(output) as writer:
            total = add_up(opened.scheduler, weigh, parts, partial(observer.progress, "weighing"), writer)
    return {**weighting_settings(spec), **total.report(weighting), "output": output and redacted(str(output))}


def _output_names(columns: tuple[str, ...], observer: Observer) -> dict[str, str]:
    names, taken = {name: name for name in columns}, set(map(folded, columns))
    for name in (name for name in columns if folded(name) in ADDED):
        while folded(names[name]) in taken:
            names[name] = f"input_{names[name]}"
        observer.note(f"The input's column {name!r} is written as {names[name]!r}.")
    return names


@dataclass(frozen=True)
class _Summary:
    """Of the rows whose weight is above 0. The first axis of the next four is (propensity, weight)."""

    rows: int
    histograms: np.ndarray
    least: np.ndarray
    most: np.ndarray
    sums: np.ndarray
    squares: float  # Of the weights.
    moments: np.ndarray  # (before or after, power 0 to 2, classes, terms)

    def __add__(self, other: "_Summary") -> "_Summary":
        added = {name: own + getattr(other, name) for name, own in vars(self).items()}
        ends = {"least": np.minimum(self.least, other.least), "most": np.maximum(self.most, other.most)}
        return _Summary(**added | ends)

    def report(self, weighting: Weighting) -> dict[str, Any]:
        distribution = [
            {
                "column": name,
                "min": float(low),
                **{f"{p}%": float(np.clip(percentile(histogram, p), low, high)) for p in PERCENTILES},
                "max": float(high),
                "mean": float(total / self.rows),
            }
            for name, histogram, low, high, total in zip(
                ADDED, self.histograms, self.least, self.most, self.sums, strict=True
            )
        ]
        moments = self.moments[:, :, self.moments[0, 0, :, 0] > 0]
        means = moments[:, 1] / moments[:, 0]
        # One yardstick for both, so that a change shows the means moving and nothing else.
        spreads = np.sqrt((moments[0, 2] / moments[0, 0] - means[0] ** 2).clip(0).mean(axis=0))
        terms = _predictor(weighting).design.terms(weighting.model.encoder)
        gaps = zip(terms, *np.ptp(means, axis=1).tolist(), spreads.tolist(), strict=True)
        return {
            "rows": self.rows,
            "effective_sample_size": float(self.sums[1] ** 2 / self.squares),
            "distribution": distribution,
            "balance": [
                {"term": term, "before": ratio(before, spread), "after": ratio(after, spread)}
                for (term, _), before, after, spread in gaps
            ],
        }


def _predictor(weighting: Weighting) -> ExactPredictor:
    assert isinstance(weighting.model.predictor, ExactPredictor)
    return weighting.model.predictor


def _weigh(
    weighting: Weighting,
    names: dict[str, str],
    table_format: writing.Format | None,
    piece: Piece,
    position: Position,
) -> Subtotal:
    rows = piece.rows(replace(weighting.encoder, keep=tuple(names)))
    codes, propensity, weight = weighting.weigh(rows)
    rendered = None
    if table_format:
        table = rows.kept.table.rename_columns(list(names.values()))
        for name, values in zip(ADDED, (propensity, weight), strict=True):
            table = table.append_column(name, arrow_column(values, codes >= 0))
        rendered = table_format.render(table)
    used = np.flatnonzero(weight > 0)
    both = np.array([propensity[used], weight[used]])
    summary = _Summary(
        len(used),
        np.array([log_histogram(each) for each in both]),
        both.min(axis=1, initial=np.inf),
        both.max(axis=1, initial=0),
        both.sum(axis=1),
        float(both[1] @ both[1]),
        _moments(weighting, rows.take(used), codes[used], both[1]),
    )
    return Subtotal(summary, len(used), rendered)


def _moments(weighting: Weighting, rows: Rows, codes: np.ndarray, after: np.ndarray) -> np.ndarray:
    design, classes = _predictor(weighting).design, np.arange(len(weighting.numerators))
    # Centred, so that a column of large numbers keeps its variance.
    centre = design.matrix(np.zeros((1, rows.tokens.shape[1]), np.uint32), design.means[None])
    both, moments = np.array([given_weights(rows), after]), np.zeros((2, 3, len(classes), len(design.order)))
    for start in range(0, len(rows), ROWS_AT_ONCE):
        own = slice(start, start + ROWS_AT_ONCE)
        x = design.matrix(rows.tokens[own], rows.numbers[own]) - centre
        by_class = both[:, None, own] * (codes[own] == classes[:, None])
        moments[:, 0] += by_class.sum(axis=2, keepdims=True)
        moments[:, 1] += by_class @ x
        moments[:, 2] += by_class @ (x * x)
    return moments
