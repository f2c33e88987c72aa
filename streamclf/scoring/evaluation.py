"""Measure one model, or compare several, on labelled rows."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from streamclf.errors import StreamclfError, redacted
from streamclf.metrics import Decisions
from streamclf.models.model import Model, ModelLike, as_model
from streamclf.running.inputs import Data
from streamclf.running.job import Observer, Reading, Running
from streamclf.scoring.importance import SAMPLE_ROWS, permutation_importance
from streamclf.scoring.measurement import Request, measure
from streamclf.scoring.needs import has_goal

Models = Mapping[str, ModelLike] | Sequence[ModelLike]


def evaluate(
    model: ModelLike,
    data: Data,
    *,
    threshold: float = 0.5,
    weight: str | None = None,
    trials: str | None = None,
    slices: Sequence[str] = (),
    group: str | None = None,
    importance: bool = False,
    costs: Mapping[str, float] | None = None,
    min_recall: float | None = None,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> dict[str, Any]:
    """Measure the model on labelled rows, in all and by each column in `slices`.

    `group`, such as a user or a request, adds the figures of ranking within its values.

    `importance` adds each column's permutation importance, on a sample of the rows. `costs`, the values of
    the outcomes `tp`, `fp`, `fn` and `tn`, and `min_recall` add the best threshold.
    """
    model = as_model(model)
    choosing = has_goal([model], costs, min_recall)
    request = Request(
        threshold, weight, slices, sample_rows=SAMPLE_ROWS * importance, group=group, trials=trials
    )
    measured = measure({"": model}, data, request, reading, running, observer)
    found = measured.measurement
    report = measured.figures("") | measured.facts()
    if choosing:
        histogram = found.standings.scores[""].histogram
        if not len(histogram.keys):
            raise StreamclfError("Every row has weight 0, so no threshold is best. Check --weight.")
        report["best_threshold"] = Decisions.of(histogram).choose(costs, min_recall)
    if slices:
        report["slices"] = {
            by.slicer.column: [
                {"slice": name, **each.figures("", model.classes)} for name, each in by.named()
            ]
            for by in found.slices
        }
    if importance:
        report["importance"] = permutation_importance(model, found.samples[model.encoder], running.seed)
    return report


def compare(
    models: Models,
    data: Data,
    *,
    baseline_column: str | None = None,
    threshold: float = 0.5,
    weight: str | None = None,
    trials: str | None = None,
    slices: Sequence[str] = (),
    group: str | None = None,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> dict[str, Any]:
    """Measure models or their files, their average and a column of probabilities, on the same rows."""
    request = Request(threshold, weight, slices, baseline_column, group=group, trials=trials)
    measured = measure(named_models(models), data, request, reading, running, observer)
    report = measured.comparison()
    if slices:
        report["slices"] = {
            by.slicer.column: [{"slice": name, **each.report(measured.classes)} for name, each in by.named()]
            for by in measured.measurement.slices
        }
    return report


def named_models(models: Models) -> dict[str, Model]:
    """In a sequence, a file is named by its path and a model by its kind."""
    if not isinstance(models, Mapping):
        listed, models = (
            models if isinstance(models, Sequence) and not isinstance(models, str) else [models],
            {},
        )
        for number, each in enumerate(listed, 1):
            name = redacted(os.fspath(each)) if isinstance(each, str | os.PathLike) else as_model(each).kind
            models[f"{name} ({number})" if name in models else name] = each
    if not models:
        raise StreamclfError("There is no model to compare. Give at least one.")
    return {name: as_model(each) for name, each in models.items()}
