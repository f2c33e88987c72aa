"""Inverse probability weights: fit P(class | confounders), and weigh each row by 1 / P(its class)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.labels import class_codes
from streamclf.features.roles import Roles, infer_roles
from streamclf.features.rows import Rows
from streamclf.features.spec import Spec
from streamclf.models.exact.glm import GLMParameters, Separation
from streamclf.models.model import Model
from streamclf.reading import Batch, Part, Piece
from streamclf.reading.names import folded
from streamclf.running.inputs import Input
from streamclf.running.job import Observer, WithoutRoles
from streamclf.running.reduction import Subtotal, add_up, itemwise
from streamclf.running.scheduler import Position
from streamclf.running.spill import respilling
from streamclf.training.exact.fitting import train_exact

LOG_LIMIT, BINS_PER_UNIT = 32, 2048  # A quantile is within 0.05% of the exact one.
_OVERLAP = "Weights need every class to be possible at every value: merge levels or name fewer."
WEIGHTING = ("confounders", "stabilise", "truncate")


def weighting_settings(spec: Spec) -> dict[str, Any]:
    """As plain data, for the model's record of its training."""
    truncate = float(spec.truncate) if spec.truncate else None
    return dict(zip(WEIGHTING, (list(spec.confounders), bool(spec.stabilise), truncate), strict=True))


def log_histogram(values: np.ndarray) -> np.ndarray:
    """Counts of values above 0, in bins of equal ratio. They add up."""
    bins = (np.log(values).clip(-LOG_LIMIT, LOG_LIMIT) + LOG_LIMIT) * BINS_PER_UNIT
    return np.bincount(bins.astype(np.int64), minlength=2 * LOG_LIMIT * BINS_PER_UNIT + 1)


def percentile(histogram: np.ndarray, percent: float) -> float:
    place = np.searchsorted(np.cumsum(histogram), max(histogram.sum() * percent / 100, 1))
    return float(np.exp((place + 0.5) / BINS_PER_UNIT - LOG_LIMIT))


@dataclass(frozen=True, eq=False)
class Weighting:
    model: Model  # Of the label, from the confounders.
    skip_bad_rows: bool
    column: str  # A name for the weights that the input does not use.
    numerators: np.ndarray  # For each class: 1, or its share if the weights are stabilised.
    floor: float = 0.0  # A lower probability is raised to it.

    @cached_property
    def encoder(self) -> Encoder:
        """Of the confounders."""
        return replace(self.model.encoder, skip_bad_rows=self.skip_bad_rows)

    def weigh(self, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The class, propensity and weight of the `encoder`'s rows. With no class, the last two are NaN."""
        codes = class_codes(rows, self.model.classes)
        own = np.maximum(codes, 0)
        fitted = self.model.probabilities(rows)[np.arange(len(rows)), own]
        propensity = np.where(codes >= 0, np.maximum(fitted, self.floor), np.nan)
        return codes, propensity, self.numerators[own] / propensity * given_weights(rows)

    def columns(self) -> list[str]:
        return self.encoder.columns()

    def weights(self, batch: Batch) -> np.ndarray:
        return self.weigh(self.encoder.encode(batch))[-1]


def weight_histogram(weighting: Weighting, sample: Batch) -> list[list[float]]:
    """Bins of equal ratio, as pairs of a lower edge and rows. The last pair only closes the last bin."""
    weights = weighting.weights(sample)
    counts, edges = np.histogram(np.log(weights[(weights > 0) & (weights < 1e299)]).round(9), 30)
    return [[float(f"{edge:.6g}"), int(n)] for edge, n in zip(np.exp(edges), [*counts, 0], strict=True)]


def given_weights(rows: Rows) -> np.ndarray:
    return np.ones(len(rows)) if rows.weight is None else rows.weight


def fit_weighting(data: Input, spec: Spec, roles: Roles, observer: Observer) -> Weighting:
    """`roles` are those of the model that the weights are for. A `--weight` counts in this fit too."""
    glm, own = GLMParameters(), _confounder_roles(data, spec, roles)
    running = replace(data.running, checkpoint=None, shards=None)
    same_rows = _SameRows(data.source, data.reading, running, data.scheduler, roles)
    try:
        model = respilling(partial(train_exact, "glm", glm, spec, own, same_rows, WithoutRoles(observer)))
    except StreamclfError as error:
        cause = f"{error.args[0]} {_OVERLAP}" if isinstance(error, Separation) else error
        raise StreamclfError(f"Cannot fit {roles.label!r} to the --confounders. {cause}") from None
    column = "inverse_probability"
    while column in map(folded, data.source.columns):
        column += "_"
    weighting = Weighting(model, data.reading.skip_bad_rows, column, np.ones(len(model.classes)))
    if not (spec.stabilise or spec.truncate):
        return weighting
    sizes, histogram = add_up(
        data.scheduler, partial(_survey, weighting), data.parts(roles), combine=itemwise
    )
    return replace(
        weighting,
        numerators=sizes / sizes.sum() if spec.stabilise else weighting.numerators,
        floor=percentile(histogram, spec.truncate) if spec.truncate else 0.0,
    )


def _survey(weighting: Weighting, piece: Piece, position: Position) -> Subtotal:
    rows = piece.rows(weighting.encoder)
    codes, propensity, weights = weighting.weigh(rows)
    used = weights > 0
    sizes = np.bincount(codes[used], given_weights(rows)[used], len(weighting.numerators))
    return Subtotal([sizes, log_histogram(propensity[used])], len(rows))


def _confounder_roles(data: Input, spec: Spec, roles: Roles) -> Roles:
    source, wanted = data.source, set(map(folded, spec.confounders))
    sample = data.spread
    names = [name for name in source.columns if folded(name) in wanted or name in (roles.label, roles.weight)]
    declared = Spec(
        label=roles.label,
        positive=roles.positive,
        weight=roles.weight,
        categorical=tuple(name for name in spec.categorical if folded(name) in wanted),
        numeric=tuple(name for name in spec.numeric if folded(name) in wanted),
    )
    own = infer_roles(
        replace(sample, table=sample.table.select(names)), declared, source.name, roles.notation.missing
    )
    own = own.without_items()
    for name, role, why in own.describe():
        if role in ("id", "ignored"):
            raise StreamclfError(
                f"{source.name}: the confounder {name!r} would be left out ({why}). "
                "Name it in --categorical or --numeric too."
            )
    return own


@dataclass(frozen=True)
class _SameRows(Input):
    """Selects by the main model's time column, which the confounders lack."""

    main: Roles

    def parts(self, roles: Roles) -> Sequence[Part]:
        return super().parts(self.main)
