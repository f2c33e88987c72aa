"""How well the models score: tables for all rows and for each slice, and curves from the score histograms."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamclf.metrics import Standings
from streamclf.metrics.histogram import ScoreHistogram
from streamclf.metrics.thresholds import Decisions
from streamclf.report import charts
from streamclf.report.charts import Points
from streamclf.report.markup import Html, card, record_table, table, tag
from streamclf.report.words import RANKING, group_line, threshold_hint, title

MOST_CLASSES = 30  # Of a confusion matrix.
_SIGNS = {"log_loss": -1, "normalized_entropy": -1, "auc": 1, "pr_auc": 1, "brier": -1}
_KEYS = ("model", *_SIGNS, "predicted_over_observed")
_OF_DECISIONS = ("accuracy", "precision", "recall", "f1", "macro_f1")
TINY_SLICE = 0.05  # Of the mean slice's rows. A smaller one's figures would set the scale of a chart.

POINTS = 200
CALIBRATION_BINS = 20
SPREAD_BINS = 40
LEAST_SHARE = 0.005  # Among fewer of the top rows, precision is mostly noise.
_ENDS = [step / 10**power for step in (1, 2, 5) for power in range(1, 7)]

Histograms = Mapping[str, ScoreHistogram]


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
    keys, hints = _KEYS + _OF_DECISIONS, [threshold_hint(each) for each in facts["models"]]
    if all(hints):
        keys, note = _KEYS, f"{note} {hints[0]}"
    elif threshold := next((each["threshold"] for each in records if "threshold" in each), None):
        note += f" Accuracy, precision, recall and F1 are at threshold {threshold:g}."
    cards = [card("Against the constant baseline", note, record_table(records, keys), wide=True)]
    if column := facts.get("group"):
        ranked = record_table(facts["models"], ("model", *RANKING))
        cards.append(card("Ranking within groups", group_line(column, facts["models"][0]), ranked, wide=True))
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
    figures = {model: [each.scores[model].report() for _, each in slices] for model in colours}
    records = [
        {"slice": name, **each} for (name, _), each in zip(slices, next(iter(figures.values())), strict=True)
    ]
    least = TINY_SLICE * np.mean([each["rows"] for each in records])
    figures = {model: [each for each in own if each["rows"] >= least] for model, own in figures.items()}
    first = [each for each in records if each["rows"] >= least]
    names = [each["slice"] for each in first]
    rows_note += f" Those of under {np.ceil(least):,.0f} rows are not drawn." * (len(first) < len(records))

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
    calibration = chart("predicted_over_observed", "Calibration", "Above 1, probabilities are too high.", 1)
    return [
        *chart("log_loss", "Loss", "Grey is each slice's own constant baseline.", baseline),
        *(calibration or chart("accuracy", "Accuracy", "Higher is better.", np.nan)),
        card("Rows", rows_note, record_table(records, ("slice", "rows", "positives"))),
    ]


def thinned(*measures: np.ndarray) -> np.ndarray:
    """Places on a curve, evenly spread in each of these ascending measures."""
    places = [np.searchsorted(each, np.linspace(each[0], each[-1], POINTS)) for each in measures]
    return np.unique(np.concatenate([*places, [len(measures[0]) - 1]]).clip(0, len(measures[0]) - 1))


def ranking(histogram: ScoreHistogram) -> dict[str, Points]:
    """Each curve's points, from the highest threshold down. It needs rows of both classes."""
    false, true = (np.cumsum(side[::-1]) for side in (histogram.negative, histogram.positive))
    kept = thinned(false, true)
    false, true = false[kept], true[kept]
    recall, precision, share = true / true[-1], true / (true + false), (true + false) / (true + false)[-1]
    steady = share >= LEAST_SHARE
    return {
        "roc": (np.append(0, false / false[-1]), np.append(0, recall)),
        "precision": (recall[steady], precision[steady]),
        "lift": (share[steady], (recall / share)[steady]),
    }


def calibration(histogram: ScoreHistogram) -> Points:
    """The mean probability and the observed rate, in groups of equal weight."""
    weight = histogram.negative + histogram.positive
    count = int(np.clip(np.sqrt(weight.sum()) / 4, 5, CALIBRATION_BINS))
    groups = ((np.cumsum(weight) - weight / 2) / weight.sum() * count).astype(int)
    total, predicted, observed = (
        np.bincount(groups, each) for each in (weight, weight * histogram.probabilities(), histogram.positive)
    )
    return predicted[total > 0] / total[total > 0], observed[total > 0] / total[total > 0]


def ranking_cards(histograms: Histograms, colours: Mapping[str, str], prefix: str = "") -> list[Html]:
    curves = {name: ranking(each) for name, each in histograms.items() if each.auc() is not None}
    if not curves:
        return []
    roc, precision, lift = (
        charts.lines({name: each[key] for name, each in curves.items()}, colours, x, y)
        for key, x, y in (
            ("roc", "False positive rate", "True positive rate"),
            ("precision", "Recall", "Precision"),
            ("lift", "Share of rows, highest scores first", "Lift"),
        )
    )
    charts.guide(roc, (0, 1), (0, 1))
    charts.guide(lift, (0, 1), (1, 1))
    for rate in {round(float(each["precision"][1][-1]), 6) for each in curves.values()}:
        charts.guide(precision, (0, 1), (rate, rate))
    for axes in (roc, precision):
        axes.set(xlim=(0, 1), ylim=(0, 1.02))
    lift.set(xlim=(0, 1), ylim=(0, None))
    charts.percent(lift.xaxis)
    aucs = {f"{name} (AUC {histograms[name].auc():.4f})": colours[name] for name in curves}
    keys = {name: colours[name] for name in curves}
    return [
        card(f"{prefix}ROC", "Higher is better. The dashed line is chance.", charts.svg(roc, aucs)),
        card(
            f"{prefix}Precision and recall", "The dashed line is the base rate.", charts.svg(precision, keys)
        ),
        card(f"{prefix}Lift", "The rate among the top rows, over the base rate.", charts.svg(lift, keys)),
    ]


def calibration_card(histograms: Histograms, colours: Mapping[str, str], prefix: str = "") -> Html:
    series = {name: calibration(each) for name, each in histograms.items()}
    axes = charts.lines(series, colours, "Predicted probability", "Observed rate", marker="o")
    top = 1.04 * max(float(np.max(points)) for points in series.values()) or 1.0
    charts.guide(axes, (0, top), (0, top))
    axes.set(xlim=(0, top), ylim=(0, top))
    note = "Equal groups of rows. The dashed line is perfect."
    return card(f"{prefix}Calibration", note, charts.svg(axes, {name: colours[name] for name in series}))


def spread_card(
    name: str, sides: Mapping[str, Points], colours: Mapping[str, str], x: str = "Predicted probability"
) -> Html:
    """`sides` has each class's probabilities and their weights."""
    axes, sides = charts.new_axes(x, "Share of the class"), {k: v for k, v in sides.items() if v[1].any()}
    # With rare positives, every probability is near 0.
    top = max(p[np.searchsorted(np.cumsum(w), 0.999 * w.sum())] for p, w in sides.values())
    end = min((end for end in _ENDS if end >= top), default=1)  # Round, so that models tend to share it.
    edges = np.linspace(0, end, SPREAD_BINS + 1)
    for key, (probability, weight) in sides.items():
        shares = np.histogram(probability.clip(0, edges[-1]), edges, weights=weight / weight.sum())[0]
        axes.stairs(shares, edges, fill=True, facecolor=(colours[key], 0.3), edgecolor=colours[key], lw=1.1)
    axes.set_xlim(0, edges[-1])
    charts.percent(axes.yaxis)
    keys = {key: colours[key] for key in sides}
    return card(
        f"{name}: probabilities by class", "The less they overlap, the better.", charts.svg(axes, keys)
    )


def threshold_cards(
    histograms: Histograms,
    colours: Mapping[str, str],
    costs: Mapping[str, float] | None,
    chosen: Mapping[str, Mapping[str, Any]],
) -> list[Html]:
    """`chosen` has each model's `Decisions.choose`."""
    keys = ("model", "threshold", "precision", "recall", "predicted_positive", "expected_value")
    listed = record_table([{"model": name, **each} for name, each in chosen.items()], keys)
    cards = [card("Chosen thresholds", "Chosen and measured on these rows.", listed, wide=True)]
    if costs is None:
        return cards
    series = {}
    for name, histogram in histograms.items():
        decisions = Decisions.of(histogram)
        kept = thinned(-decisions.thresholds, decisions.outcomes[:, 1])
        series[name] = decisions.thresholds[kept], decisions.profit(costs)[kept]
    axes = charts.lines(series, colours, "Threshold", "Mean value of a row")
    for name, each in chosen.items():
        axes.plot(each["threshold"], each["expected_value"], "o", color=colours[name], ms=7, mec="white")
    axes.set_xlim(0, 1)
    note = ", ".join(f"{name} = {value:g}" for name, value in costs.items()) + ". A dot marks the choice."
    return [card("Profit", note, charts.svg(axes, {name: colours[name] for name in series})), *cards]
