"""The one pass over labelled rows that `evaluate`, `compare` and the report share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from streamclf.errors import StreamclfError
from streamclf.features.encoder import word_notes
from streamclf.features.labels import class_indices
from streamclf.metrics.scores import check_threshold
from streamclf.models.model import Model
from streamclf.reading import Source
from streamclf.reading.names import folded
from streamclf.running.inputs import Data, Input
from streamclf.running.job import Observer, Reading, Running
from streamclf.running.totals import add_up
from streamclf.scoring.drift import changed_columns
from streamclf.scoring.measurement import Measurement, Measurer, Request
from streamclf.scoring.needs import find_column, is_binary, need_binary, need_columns
from streamclf.scoring.slicing import choose_slicer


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


def measure(
    models: Mapping[str, Model],
    data: Data,
    request: Request,
    reading: Reading,
    running: Running,
    observer: Observer,
) -> Measured:
    _check(models, request)
    first, roles = next(iter(models.values())), [model.roles for model in models.values()]
    spec = next((model.spec for model in models.values() if model.spec.names), first.spec)
    timed = next((each for each in roles if each.time), first.roles)
    with Input.open(data, spec, reading, running, timed) as opened:
        source = opened.source
        find_column(source, first.roles.label, "It holds the labels, which measuring a model needs.")
        for name, model in models.items():
            need_columns(source, model, name)
        weight, notes = (request.weight, []) if request.weight else _trained_weight(models, source.columns)
        request = _spelt_as(source, replace(request, weight=weight))
        slicers = [choose_slicer(column, source.sample(), roles) for column in request.slices]
        measurer = Measurer(models, request, slicers, reading.skip_bad_rows, running.seed)
        changed: list[dict[str, Any]] = []
        for model in models.values():
            told = {each["column"] for each in changed}
            baselines = {name: baseline for name, baseline in model.baselines.items() if name not in told}
            changed += changed_columns(opened, model.encoder, baselines, observer)
        parts = opened.parts(timed)
        found = add_up(opened.scheduler, measurer.score, parts, partial(observer.progress, "evaluating"))
    if found is None or not found.counts["rows"]:
        raise StreamclfError(f"{source.name}: no labelled rows to evaluate on{reading.why_none}.")
    for note in word_notes(found.words):
        observer.note(note)
    learned = {name: own.matched + models[name].history.copies(own) for name, own in found.overlaps.items()}
    for name, rows in learned.items():
        if rows:
            whose = f"the model {name}" if name else "the model"
            notes.append(f"About {rows:,} of these rows were learned by {whose}, so its figures flatter it.")
    return Measured(found, first.classes, first.roles.label, request.weight, source.name, notes, changed)


def _spelt_as(source: Source, request: Request) -> Request:
    """With its columns as the source spells them, and each slice once."""

    def found(name: str, flag: str) -> str:
        return find_column(source, name, f"Set it with {flag}.")

    slices = [request.slices] if isinstance(request.slices, str) else request.slices
    return replace(
        request,
        baseline_column=request.baseline_column and found(request.baseline_column, "--baseline-column"),
        weight=request.weight and found(request.weight, "--weight"),
        slices=list(dict.fromkeys(found(name, "--slice") for name in slices)),
    )


def _check(models: Mapping[str, Model], request: Request) -> None:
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
    check_threshold(request.threshold)
    if request.baseline_column and len(first.classes) > 2:
        raise StreamclfError(f"--baseline-column needs two classes, and there are {len(first.classes)}.")
    if request.threshold != 0.5 and not any(map(is_binary, models.values())):
        need_binary([first], "--threshold")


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
