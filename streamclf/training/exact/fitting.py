"""Fit an exact model: settle its terms, then let it reduce over every row."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.labels import choose_classes
from streamclf.features.roles import Roles
from streamclf.features.spec import Spec, folded
from streamclf.models.exact.contract import ExactParameters
from streamclf.models.predictors import ExactPredictor
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.running.spill import Spill
from streamclf.training.exact.datasets import (
    DirectRows,
    NotANumber,
    SpilledRows,
    Surprise,
    Surveyor,
    spill_and_survey,
)
from streamclf.training.model import Model

Fit = tuple[tuple[str, ...], ExactPredictor, dict[str, Any]]  # With the classes and what training found.


def train_exact(
    kind: str,
    parameters: ExactParameters,
    spec: Spec,
    inferred: Roles,
    data: Input,
    observer: Observer,
    inverse_probability: bool = False,
) -> Model:
    if data.running.checkpoint or (data.running.shards or 1) > 1:
        raise StreamclfError(
            f"--checkpoint and --shards are for the streaming models, and {kind} is not one."
        )
    categories: tuple[str, ...] = ()
    while True:
        presumed = tuple(name for name in inferred.integer if name not in categories)
        roles = replace(
            inferred,
            categorical=tuple(sorted(inferred.categorical + categories, key=folded)),
            numeric=tuple(sorted(inferred.numeric + presumed, key=folded)),
            integer=(),
            user=(),
            reasons=tuple(
                (name, "whole numbers" if name in presumed else why) for name, why in inferred.reasons
            ),
        )
        surveyor = Surveyor(Encoder(roles, np.float64), presumed, data.reading.skip_bad_rows)
        try:
            classes, predictor, facts = _fit(data, surveyor, parameters, observer, inverse_probability)
            facts["column_order"] = list(data.source.columns)
            return Model(kind, parameters, roles, spec.names, classes, predictor, facts)
        except NotANumber as found:
            categories += found.args
            observer.note(f"The column {found.args[0]!r} holds text, so it is taken as categorical.")


def _fit(
    data: Input,
    surveyor: Surveyor,
    parameters: ExactParameters,
    observer: Observer,
    inverse_probability: bool,
) -> Fit:
    roles = surveyor.encoder.roles

    def finish(rows: DirectRows | SpilledRows) -> Fit:
        if not rows.terms:
            raise StreamclfError(f"{data.source.name}: no column is left to fit on.")
        rows.inverse_probability = inverse_probability
        fitted, facts = parameters.fit(rows)
        for warning in facts.get("warnings", ()):
            observer.note(warning)
        counts = {name: rows.tally[name] for name in ("rows", "positives", "blank_labels", "bad_rows")}
        return rows.classes, ExactPredictor(rows.design, fitted), counts | facts

    # A selection's rows may lack levels and classes that the first rows have.
    head = None if data.reading.selects else surveyor.survey(data.source.sample())[1]
    observer.roles(roles)
    if parameters.reads_once and head and len(head.labels) > 1 and head.covers(head):
        with suppress(Surprise):
            classes = choose_classes(head.labels, roles.positive, roles.label)
            return finish(DirectRows(data, surveyor, head, classes, observer))
    spill = Spill(data.running.temp_dir)
    try:
        store, survey = spill_and_survey(data, surveyor, spill, observer, parameters.check_size)
        if survey is None or not store.rows:
            raise StreamclfError(f"{data.source.name}: no rows to train on{data.reading.why_none}.")
        classes = choose_classes(survey.labels, roles.positive, roles.label)
        return finish(SpilledRows(data, store, survey, classes, observer))
    finally:
        data.scheduler.remove(spill)
