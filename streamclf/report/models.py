"""The page that compares models: one pass over the rows, then a section for each question."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamclf.atomic import check_output
from streamclf.errors import StreamclfError
from streamclf.features.labels import class_indices
from streamclf.metrics.thresholds import Decisions
from streamclf.models.model import Model, model_files
from streamclf.reading.names import folded
from streamclf.report import charts, learning, scores
from streamclf.report.columns import column_cards
from streamclf.report.markup import Html, write_page
from streamclf.report.words import counted
from streamclf.running.inputs import Data, Path, files_behind
from streamclf.running.job import Observer, Reading, Running
from streamclf.scoring.evaluation import Models, named_models
from streamclf.scoring.measurement import AVERAGE, Measured, Request, measure
from streamclf.scoring.needs import has_goal

# Importance predicts the sample once for each column, so wider tables get fewer rows.
MOST_ROWS, FEWEST_ROWS, CELLS = 20_000, 500, 250_000
# With one model these sections would each hold a lone chart.
_JOINED = {
    **dict.fromkeys(("Calibration", "Probabilities", "Decisions"), "Probabilities and decisions"),
    **dict.fromkeys(("Learning", "Coefficients and weights"), "Inside the model"),
}

Sections = dict[str, list[Html]]


def write_report(
    models: Models,
    data: Data,
    output: Path,
    *,
    baseline_column: str | None = None,
    threshold: float = 0.5,
    costs: Mapping[str, float] | None = None,
    min_recall: float | None = None,
    weight: str | None = None,
    trials: str | None = None,
    slices: Sequence[str] = (),
    group: str | None = None,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> dict[str, Any]:
    """Write a self-contained HTML page on the models, and return `compare`'s figures of all rows."""
    given = list(models.values()) if isinstance(models, Mapping) else models
    listed = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    check_output(output, files_behind(data) + model_files(*listed))
    named = named_models(models)
    choosing = has_goal(named.values(), costs, min_recall)
    times = [model.roles.time for model in named.values() if model.roles.time][:1]
    columns = [*times, *([slices] if isinstance(slices, str) else slices)]
    width = max(len(model.encoder.feature_columns) for model in named.values())
    rows = min(max(CELLS // width, FEWEST_ROWS), MOST_ROWS)
    request = Request(threshold, weight, columns, baseline_column, rows, group, trials=trials, naming=True)
    measured = measure(named, data, request, reading, running, observer)
    standings = measured.measurement.standings
    facts = measured.comparison()
    if not np.any(facts["models"][0]["confusion"]):
        raise StreamclfError(f"{measured.source}: every row has weight 0, so there is nothing to draw.")
    colours = charts.coloured(name for name in standings.scores if name != AVERAGE or name in named)

    classes = next(iter(named.values())).spelt_classes
    sections: Sections = defaultdict(list)
    with charts.styled():
        sections["Scores"] = scores.score_cards(facts)
        _add_curves(sections, measured, colours, classes)
        drawn = [figures for figures in facts["models"] if figures["model"] in colours]
        if choosing:
            histograms = {name: standings.scores[name].histogram for name in colours}
            facts["chosen"] = {
                name: Decisions.of(h).choose(costs, min_recall) for name, h in histograms.items()
            }
            sections["Decisions"] = scores.threshold_cards(histograms, colours, costs, facts["chosen"])
            drawn = [{"model": name, **chosen} for name, chosen in facts["chosen"].items()]
        sections["Decisions"] += [scores.confusion_card(figures, classes) for figures in drawn]
        for by in measured.measurement.slices:
            is_time = folded(by.slicer.column) in map(folded, times)
            sections[f"By {by.slicer.column}"] = scores.slice_cards(by.named(), colours, is_time)
        _add_models(sections, named, measured, colours, running.seed)
    ordered: Sections = defaultdict(list)
    for name in dict.fromkeys(("Scores", "Columns", "Boundaries", *sections)):
        ordered[_JOINED.get(name, name) if len(colours) == 1 else name] += sections[name]
    write_page(output, f"Predicting {measured.label}", _opening(measured, facts), ordered)
    return facts | {"output": os.fspath(output)}


def _opening(measured: Measured, facts: Mapping[str, Any]) -> list[str]:
    words = f"{counted(facts['rows'], 'row')} of {measured.source}"
    if "positives" in facts:
        words += f", {facts['positives'] / facts['rows']:.2%} with {measured.label} = {measured.classes[1]}"
    else:
        words += f", in {len(measured.classes):,} classes"
    words += f", weighted by {measured.weight}" * bool(measured.weight)
    if left_out := facts["blank_labels"] + facts["bad_rows"]:
        words += f". Left out: {counted(left_out, 'row')}, unreadable or with a blank label"
    changed = ", ".join(each["column"] for each in measured.changed)
    return [
        f"{words}.",
        *measured.notes,
        *[f"These columns have changed since training: {changed}."] * bool(changed),
    ]


def _add_curves(
    sections: Sections, measured: Measured, colours: Mapping[str, str], classes: Sequence[str]
) -> None:
    """Of two classes a chart has a line for each model. Of more, each model's has one for each class."""
    found = {name: measured.measurement.standings.scores[name] for name in colours}
    if len(classes) == 2:
        with_odds = {name: each.histogram for name, each in found.items() if hasattr(each, "histogram")}
        every = {name: with_odds.get(name) or each.histograms[1] for name, each in found.items()}
        sections["Ranking"] = scores.ranking_cards(every, colours)
        sections["Probabilities"] = [scores.calibration_card(with_odds, colours)] if with_odds else []
        keys = [f"{measured.label} = {name}" for name in classes]
        for name, each in with_odds.items():
            sides = [(each.probabilities(), side) for side in (each.negative, each.positive)]
            shades = dict(zip(keys, (charts.GREY, colours[name]), strict=True))
            sections["Probabilities"].append(
                scores.spread_card(name, dict(zip(keys, sides, strict=True)), shades)
            )
        return
    shades = charts.coloured(classes)
    for name, scored in found.items():
        by_class = {classes[k]: each for k, each in scored.histograms.items()}
        sections["Ranking, each class against the rest"] += scores.ranking_cards(
            by_class, shades, f"{name}: "
        )
        if by_class and scored.loss_sum is not None:
            own = {key: (each.probabilities(), each.positive) for key, each in by_class.items()}
            sections["Calibration"].append(scores.calibration_card(by_class, shades, f"{name}: "))
            sections["Probabilities"].append(
                scores.spread_card(name, own, shades, "Probability of the true class")
            )


def _add_models(
    sections: Sections, models: Mapping[str, Model], measured: Measured, colours: Mapping[str, str], seed: int
) -> None:
    sections["Learning"] = learning.learning_cards(models, colours)
    for name, model in models.items():
        # The pass numbers the classes as the first model does.
        places = np.array([class_indices(model.classes)[each] for each in measured.classes])
        sample, colour = measured.measurement.samples[model.encoder], colours[name]
        sample = replace(sample, y=places[sample.y])
        shades = charts.coloured(model.spelt_classes[place] for place in places)
        sections["Boundaries"] += learning.surface_cards(name, model, sample, shades)
        sections["Learning"] += learning.bag_cards(name, model, sample, colour)
        sections["Columns"] += column_cards(
            name, model, sample, measured.written[model.encoder], seed, colour
        )
        sections["Coefficients and weights"] += learning.weight_cards(name, model, colour)
        sections["Coefficients and weights"] += learning.coefficient_cards(name, model, colour)
