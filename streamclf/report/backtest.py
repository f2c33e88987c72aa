"""A backtest as a page: each figure from period to period, and what became of each update."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamclf.report import charts
from streamclf.report.markup import Html, card, record_table, write_page
from streamclf.report.periods import COLUMNS, period_records, remarks, total_records
from streamclf.report.words import RANKING, counted

_CURVES = {
    "log_loss": ("Log loss", "Lower is better. The constant predicts the rate of the periods before."),
    "normalized_entropy": ("Normalized entropy", "The loss over that of the period's own rate."),
    "auc": ("ROC AUC", "Higher is better."),
    "predicted_over_observed": ("Predicted/observed", "Above 1, probabilities are too high."),
    "group_auc": ("Group AUC", "Within each group, weighted by its rows."),
    "ndcg": ("NDCG", "Over the groups that have a positive."),
    "mrr": ("MRR", "Over the groups that have a positive."),
}


def write_backtest(result: Mapping[str, Any], output: str | os.PathLike[str]) -> None:
    """Draw what `backtest` returned, as a self-contained HTML page."""
    records = period_records(result)
    with charts.styled():
        curves = [_curve(result, key) for key in _CURVES if result["total"].get(key) is not None]
    figures = ("model", "log_loss", "normalized_entropy", "auc", "predicted_over_observed", *RANKING)
    total = record_table(total_records(result), figures)
    note = "Each was scored before it was learned."
    sections = {
        "In total": [card(counted(result["total"]["rows"], "scored row"), "", total, wide=True)],
        "Over time": curves,
        "Periods": [card(counted(len(records), "period"), note, record_table(records, COLUMNS), wide=True)],
    }
    lines = [f"The {result['model']} model, updated every {result['every']}.", *remarks(result)]
    write_page(output, f"Backtest of {result['label']}", lines, sections)


def _curve(result: Mapping[str, Any], key: str) -> Html:
    periods, (heading, note) = result["periods"], _CURVES[key]
    values = {result["model"]: [each[key] for each in periods]}
    if column := result["baseline_column"]:
        values[f"(column {column})"] = [each["baseline"][key] for each in periods]
    colours = charts.coloured(values)
    if key == "log_loss":
        values["(constant)"], colours["(constant)"] = (
            [each["constant_log_loss"] for each in periods],
            charts.GREY,
        )
    names = [each["start"] for each in period_records(result)[-len(periods) :]]
    times = np.array([each["start"] for each in periods], "M8[s]").astype(np.int64)
    series = {name: (times, np.array(own, float)) for name, own in values.items()}
    axes = charts.lines(series, colours, "", heading, marker="o" * (len(periods) <= 60))
    step = 1 + (len(periods) - 1) // 3
    axes.set_xticks(times[::step], [name.replace("T", "\n") for name in names[::step]])
    if key == "predicted_over_observed":
        charts.guide(axes, times[[0, -1]], (1, 1))
    refused = [time for time, each in zip(times, periods, strict=True) if each["update"] == "refused"]
    for time in refused:
        axes.axvline(time, color=charts.PALETTE[5], linewidth=0.9, linestyle=":")
    return card(
        heading, note + " A dotted line is a refused update." * bool(refused), charts.svg(axes, colours)
    )
