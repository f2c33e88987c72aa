"""Fit an exact model: settle its terms, then let it reduce over every row."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.design import Survey
from streamclf.features.encoder import Encoder, RowWeights, word_notes
from streamclf.features.roles import Roles
from streamclf.features.spec import Spec
from streamclf.models.exact.contract import ExactParameters, Stored
from streamclf.models.history import COUNTS
from streamclf.models.model import Model
from streamclf.models.predictors import ExactPredictor
from streamclf.reading.names import folded
from streamclf.running.blas import one_blas_thread
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.training.exact.datasets import DirectRows, SpilledRows, Surprise, spill_and_survey

Fit = tuple[tuple[str, ...], ExactPredictor, dict[str, Any]]  # With the classes and what training found.


@one_blas_thread()
def train_exact(
    kind: str,
    parameters: ExactParameters,
    spec: Spec,
    inferred: Roles,
    data: Input,
    observer: Observer,
    weighting: RowWeights | None = None,
) -> Model:
    if data.running.checkpoint or (data.running.shards or 1) > 1:
        raise StreamclfError(
            f"--checkpoint and --shards are for the streaming models, and {kind} is not one."
        )
    roles = _exact_roles(inferred, spec)
    encoder = data.encoder(Encoder(roles, np.float64, weighting=weighting)).for_naming()
    classes, predictor, facts = _fit(data, encoder, parameters, observer)
    facts["column_order"] = list(data.source.columns)
    return Model(kind, parameters, roles, spec.names, classes, predictor, facts)


def _exact_roles(inferred: Roles, spec: Spec) -> Roles:
    """Whole numbers are numeric unless mixed with much text, and the order of the rows means nothing."""
    whole = tuple(name for name in inferred.integer if name not in inferred.mixed)
    reasons = dict(inferred.reasons) | {
        name: "whole numbers" for name in whole if not inferred.words_in(name)
    }
    time = inferred.time if folded(inferred.time or "") == folded(spec.time or "") else None
    if inferred.time and not time:
        reasons[inferred.time] = f"times; {dict(inferred.times)[inferred.time]}"
    dates = tuple(name for name, _ in inferred.times if name != time)
    return replace(
        inferred,
        categorical=tuple(sorted(inferred.categorical + inferred.mixed, key=folded)),
        numeric=tuple(sorted(inferred.numeric + whole, key=folded)),
        integer=(),
        mixed=(),
        user=(),
        time=time,
        dates=dates,
        ages=dates[:1] if time else (),  # Any further age is a sum of the other terms.
        reasons=tuple(reasons.items()),
    )


def _fit(
    data: Input,
    encoder: Encoder,
    parameters: ExactParameters,
    observer: Observer,
) -> Fit:
    def finish(rows: DirectRows | SpilledRows) -> Fit:
        fitted, facts = parameters.fit(cast(Stored, rows))  # Or else it reads once.
        for warning in facts.get("warnings", ()):
            observer.note(warning)
        counts = {name: rows.tally[name] for name in COUNTS}
        return rows.classes, ExactPredictor(rows.design, fitted), counts | facts

    # A selection's rows may lack levels and classes that the first rows have.
    head = None if data.reading.selects else Survey.of(encoder, encoder.encode(data.source.sample()))
    observer.roles(encoder.roles)
    if parameters.reads_once and head and len(head.labels) > 1 and head.covers(head):
        with suppress(Surprise):
            return finish(DirectRows(data, head, observer))
    spill = data.spill()
    try:
        store, survey = spill_and_survey(data, encoder, spill, observer, parameters.check_size)
        if survey is None or not store.rows:
            raise StreamclfError(f"{data.source.name}: no rows to train on{data.reading.why_none}.")
        for note in word_notes(survey.words):
            observer.note(note)
        return finish(SpilledRows(store, data, survey, observer))
    finally:
        data.scheduler.remove(spill)
