"""Measure one model, or compare several, on labelled rows."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from streamclf.errors import StreamclfError
from streamclf.features.labels import class_indices
from streamclf.features.spec import folded
from streamclf.metrics.thresholds import Decisions, check_goal
from streamclf.running.inputs import Data, Input, Path
from streamclf.running.job import Observer, Reading, Running
from streamclf.scoring.importance import SAMPLE_ROWS, permutation_importance
from streamclf.scoring.measuring import Measurement, Measurer
from streamclf.scoring.predictions import Totals, check_binary, find_column
from streamclf.scoring.slicing import choose_slicer
from streamclf.training.familiarity import changed_columns
from streamclf.training.model import Model


@dataclass(frozen=True)
class Measured:
    measurement: Measurement
    classes: tuple[str, ...]
    label: str
    weight: str | None
    source: str
    notes: list[str]
    changed: list[dict[str, Any]]  # Columns that no longer look as they did in training.

    def facts(self) -> dict[str, Any]:
        counts = {key: self.measurement.counts[key] for key in ("rows", "blank_labels", "bad_rows")}
        if len(self.classes) == 2:
            counts["positives"] = self.measurement.counts["positives"]
        columns = {"label": self.label, "weight": self.weight}
        remarks = {"notes": self.notes, "changed_columns": self.changed}
        return {**counts, **columns, "classes": list(self.classes), **remarks}


def evaluate(
    model: Model,
    data: Data,
    *,
    threshold: float = 0.5,
    weight: str | None = None,
    slices: Sequence[str] = (),
    importance: bool = False,
    costs: Mapping[str, float] | None = None,
    min_recall: float | None = None,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> dict[str, Any]:
    """Measure the model on labelled rows, in all and by each column in `slices`.

    `importance` adds each column's permutation importance, on a sample of the rows. `costs`, the values of
    the outcomes `tp`, `fp`, `fn` and `tn`, and `min_recall` add the best threshold.
    """
    if choosing := costs is not None or min_recall is not None:
        check_binary(model, "--min-recall" if costs is None else "--costs")
        check_goal(costs, min_recall)
    measured = measure(
        {"": model},
        data,
        None,
        threshold,
        weight,
        slices,
        SAMPLE_ROWS * importance,
        reading,
        running,
        observer,
    )
    found = measured.measurement
    report = found.standings.figures("", model.classes) | measured.facts()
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
    models: Mapping[str, Model | Path] | Sequence[Model | Path],
    data: Data,
    *,
    baseline_column: str | None = None,
    threshold: float = 0.5,
    weight: str | None = None,
    slices: Sequence[str] = (),
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> dict[str, Any]:
    """Measure models or their files, their average and a column of probabilities, on the same rows."""
    named = named_models(models)
    measured = measure(named, data, baseline_column, threshold, weight, slices, 0, reading, running, observer)
    report = measured.facts() | measured.measurement.standings.report(measured.classes)
    if slices:
        report["slices"] = {
            by.slicer.column: [{"slice": name, **each.report(measured.classes)} for name, each in by.named()]
            for by in measured.measurement.slices
        }
    return report


def named_models(models: Mapping[str, Model | Path] | Sequence[Model | Path]) -> dict[str, Model]:
    """In a sequence, a file is named by its path and a model by its kind."""
    if not isinstance(models, Mapping):
        listed, models = [models] if isinstance(models, str | os.PathLike | Model) else models, {}
        for number, each in enumerate(listed, 1):
            name = each.kind if isinstance(each, Model) else os.fspath(each)
            models[f"{name} ({number})" if name in models else name] = each
    if not models:
        raise StreamclfError("There is no model to compare. Give at least one.")
    return {name: Model.load(m) if isinstance(m, str | os.PathLike) else m for name, m in models.items()}


def measure(
    models: Mapping[str, Model],
    data: Data,
    baseline_column: str | None,
    threshold: float,
    weight: str | None,
    slices: Sequence[str],
    sample_rows: int,
    reading: Reading,
    running: Running,
    observer: Observer,
) -> Measured:
    """Run the pass, and return its accumulators."""
    _check(models, baseline_column, threshold)
    first, roles = next(iter(models.values())), [model.roles for model in models.values()]
    spec = next((model.spec for model in models.values() if model.spec.names), first.spec)
    totals = Totals("evaluating", observer)
    found: Measurement | None = None

    def consume(summary: Measurement) -> None:
        nonlocal found
        found = found + summary if found else summary
        totals.add(summary.counts)

    with Input.open(data, spec, reading, running) as opened:
        source = opened.source
        find_column(source, first.roles.label, "It holds the labels, which measuring a model needs.")
        for name, model in models.items():
            for column in model.encoder.columns(labelled=False):
                find_column(source, column, f"The model {name}".strip() + " needs it.")
        if baseline_column:
            baseline_column = find_column(source, baseline_column, "Set it with --baseline-column.")
        notes: list[str] = []
        if weight:
            weight = find_column(source, weight, "Set it with --weight.")
        else:
            weight, notes = _trained_weight(models, source.columns)
        wanted = [slices] if isinstance(slices, str) else slices
        columns = dict.fromkeys(find_column(source, name, "Set it with --slice.") for name in wanted)
        sample = source.sample() if columns else None
        slicers = [choose_slicer(column, sample, roles) for column in columns if sample]
        measurer = Measurer(
            models,
            weight,
            baseline_column,
            slicers,
            threshold,
            reading.skip_bad_rows,
            sample_rows,
            running.seed,
        )
        timed = next((each for each in roles if each.time), first.roles)
        changed: list[dict[str, Any]] = []
        for model in models.values():
            told = {each["column"] for each in changed}
            looks = {name: look for name, look in model.looks.items() if name not in told}
            changed += changed_columns(opened, model.encoder, looks, observer)
        opened.scheduler.stream(measurer.measure, opened.parts(timed), consume)
    if found is None or not found.counts["rows"]:
        raise StreamclfError(f"{source.name}: no labelled rows to evaluate on{reading.why_none}.")
    return Measured(found, first.classes, first.roles.label, weight, source.name, notes, changed)


def _check(models: Mapping[str, Model], baseline_column: str | None, threshold: float) -> None:
    (first_name, first), *others = models.items()
    for name, model in others:
        places = class_indices(model.classes)
        alike = len(model.classes) == len(first.classes) and all(each in places for each in first.classes)
        if not alike or folded(model.roles.label) != folded(first.roles.label):
            raise StreamclfError(
                f"{first_name} predicts {first.roles.label!r} ({', '.join(first.classes)}), "
                f"but {name} predicts {model.roles.label!r} ({', '.join(model.classes)}). "
                "Compare models of one label."
            )
    if not 0 <= threshold <= 1:
        raise StreamclfError(f"--threshold is {threshold}; it must be from 0 to 1.")
    if baseline_column and len(first.classes) > 2:
        raise StreamclfError(f"--baseline-column needs two classes, and there are {len(first.classes)}.")
    if threshold != 0.5 and not any(m.has_probabilities and len(m.classes) == 2 for m in models.values()):
        raise StreamclfError("--threshold needs a model with two classes and probabilities. Leave it out.")


def _trained_weight(models: Mapping[str, Model], columns: Sequence[str]) -> tuple[str | None, list[str]]:
    """The first weight column that a model was trained with and the data has, and notes on the choice."""
    trained = [model.roles.weight for model in models.values()]
    present = set(map(folded, columns))
    chosen = next((name for name in trained if name and folded(name) in present), None)
    if chosen is None:
        absent = dict.fromkeys(filter(None, trained))
        return None, [
            f"The data has no weight column {name!r}, so every row has weight 1." for name in absent
        ]
    return chosen, [f"Every model is measured with the weights in {chosen!r}."] * (len(set(trained)) > 1)
