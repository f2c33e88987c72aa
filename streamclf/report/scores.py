"""The figures of all rows and of each slice."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamclf.metrics import Standings
from streamclf.report import charts
from streamclf.report.markup import Html, card, record_table, table, tag
from streamclf.report.words import title

MOST_CLASSES = 30  # Of a confusion matrix.
_SIGNS = {"log_loss": -1, "normalized_entropy": -1, "auc": 1, "pr_auc": 1, "brier": -1}
_KEYS = ("model", *_SIGNS, "predicted_over_observed", "accuracy", "precision", "recall", "f1", "macro_f1")


def constant(figures: Mapping[str, Any]) -> dict[str, Any]:
    """The figures of always predicting the classes' shares among these rows."""
    sizes = np.sum(figures["confusion"], axis=1)
    shares = (sizes / sizes.sum()).tolist()
    found = {"model": "(constant)", "log_loss": figures["baseline_log_loss"], "accuracy": max(shares)}
    if max(shares) < 1:
        found |= {"normalized_entropy": 1.0, "auc": 0.5}
    if len(shares) == 2:
        found |= {"pr_auc": shares[1], "brier": shares[0] * shares[1], "predicted_over_observed": 1.0}
    return found


def score_cards(facts: Mapping[str, Any]) -> list[Html]:
    records = [*map(dict, facts["models"]), constant(facts["models"][0])]
    for key, sign in _SIGNS.items():
        defined = [each for each in records if each.get(key) is not None]
        if len(defined) > 1:
            best = max(defined, key=lambda each: sign * each[key])
            best[key] = tag("td", best[key], class_="number best")
    note = "The best is in bold. (constant) always predicts the classes' shares."
    if threshold := next((each["threshold"] for each in records if "threshold" in each), None):
        note += f" Accuracy, precision, recall and F1 are at threshold {threshold:g}."
    cards = [card("Against the constant baseline", note, record_table(records, _KEYS), wide=True)]
    if facts["differences"]:
        note = "Below 0, the first is better. Low and high bound a 95% interval, paired row by row."
        found = record_table(facts["differences"], ("model", "against", "difference", "low", "high"))
        cards.append(card("Differences in log loss", note, found, wide=True))
    return cards


def confusion_card(figures: Mapping[str, Any], classes: Sequence[str]) -> Html:
    def cell(count: float, total: float) -> Html:
        shade = f"background:rgba(31,111,178,{0.45 * count / (total or 1):.2f})"
        return tag("td", count, class_="number", style=shade)

    rows = [
        [f"true {name}", *(cell(count, sum(row)) for count in row[:MOST_CLASSES])]
        for name, row in zip(classes[:MOST_CLASSES], figures["confusion"], strict=False)
    ]
    note = f"At threshold {figures['threshold']:g}. " if "threshold" in figures else ""
    note += f"The first {MOST_CLASSES} classes. " * (len(classes) > MOST_CLASSES)
    matrix = table(["predicted", *classes[:MOST_CLASSES]], rows)
    heading = f"{figures['model']}: confusion matrix"
    return card(heading, note + "Shaded by share of the true class.", matrix, wide=len(classes) > 4)


def slice_cards(
    slices: Sequence[tuple[str, Standings]], colours: Mapping[str, str], is_time: bool
) -> list[Html]:
    most = len(slices) if is_time else charts.MOST_BARS
    rows_note = f"The first {most} of {len(slices)}. " * (len(slices) > most) + "Small slices are noisy."
    slices = slices[:most]
    names = [name for name, _ in slices]
    figures = {model: [each.scores[model].report() for _, each in slices] for model in colours}
    first = next(iter(figures.values()))

    def of(key: str) -> dict[str, np.ndarray]:
        found = {model: np.array([each.get(key) for each in own], float) for model, own in figures.items()}
        return {model: values for model, values in found.items() if np.isfinite(values).any()}

    def chart(key: str, heading: str, note: str, reference: Any) -> list[Html]:
        if not (series := of(key)):
            return []
        places, words = np.arange(len(names)), title(key)[0].upper() + title(key)[1:]
        if is_time:
            axes = charts.lines({k: (places, v) for k, v in series.items()}, colours, "", words, marker="o")
            ticks = places[:: 1 + (len(names) - 1) // 3]
            axes.set_xticks(ticks, [names[place].replace("T", "\n") for place in ticks])
            charts.guide(axes, places, np.broadcast_to(reference, places.shape))
        else:
            axes = charts.row_axes(names, words)
            if np.ndim(reference):
                axes.plot(reference, places, "|", color=charts.GREY, markersize=8, markeredgewidth=1.5)
            else:
                axes.axvline(reference, color=charts.GREY, linewidth=1.2)
            for model, values in reversed(list(series.items())):
                axes.plot(values, places, "o", color=colours[model], markersize=4.5, alpha=0.85)
        return [card(heading, note, charts.svg(axes, {model: colours[model] for model in series}))]

    baseline = np.array([each["baseline_log_loss"] for each in first], float)
    records = [{"slice": name, **each} for name, each in zip(names, first, strict=True)]
    calibration = chart("predicted_over_observed", "Calibration", "Above 1, probabilities are too high.", 1)
    return [
        *chart("log_loss", "Loss", "Grey is each slice's own constant baseline.", baseline),
        *(calibration or chart("accuracy", "Accuracy", "Higher is better.", np.nan)),
        card("Rows", rows_note, record_table(records, ("slice", "rows", "positives"))),
    ]
