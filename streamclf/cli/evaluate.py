"""`streamclf evaluate`."""

from typing import Any

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.figures import (
    costs_option,
    measuring_options,
    min_recall_option,
    opening_lines,
    record_section,
)
from streamclf.cli.results import check_side_output, print_json, print_lines
from streamclf.cli.text import table, title

_OF_PROBABILITIES = (
    "log_loss",
    "baseline_log_loss",
    "normalized_entropy",
    "auc",
    "pr_auc",
    "brier",
    "predicted_over_observed",
)
_OF_DECISIONS = ("accuracy", "precision", "recall", "f1", "macro_f1")
_OF_BEST = {
    "expected_value": "expected value per row",
    "value_if_all_negative": "  if all are predicted negative",
    "value_if_all_positive": "  if all are predicted positive",
    "predicted_positive": "share predicted positive",
    "precision": "precision",
    "recall": "recall",
}
_OF_SLICES = (
    "slice",
    "rows",
    "positives",
    "log_loss",
    "normalized_entropy",
    "auc",
    "predicted_over_observed",
    "accuracy",
)


@click.command(short_help="Measure a model on labelled rows.")
@options.model_argument
@options.data_argument
@measuring_options
@costs_option
@min_recall_option
@click.option(
    "--importance", is_flag=True, help="Shuffle each column in turn, on a sample, and show the harm."
)
@click.option(
    "--values", metavar="OUT", help="Write DATA's frequent values, with their counts and coefficients."
)
@options.reading_options
@options.running_options
@options.json_option
def evaluate(
    model_path: str, data: tuple[str, ...], values: str | None, as_json: bool, **settings: Any
) -> None:
    """Measure a model on the labelled rows of DATA.

    Log loss, AUC and calibration judge the probabilities. Accuracy, precision, recall and the confusion
    matrix judge the decisions at the threshold.

    \b
    Examples:
      streamclf evaluate clicks.model next_day.csv --threshold 0.2
      streamclf evaluate clicks.model next_day.csv --costs tp=5,fp=-1
    """
    from streamclf.cli.progress import watching

    check_side_output("--values", values, [model_path, *data])
    if values is not None and "-" in data:
        raise click.UsageError("--values reads DATA again, so it needs files, not standard input.")
    with watching() as observer:
        model = streamclf.Model.load(model_path, settings["running"].threads)
        scores = streamclf.evaluate(model, data, observer=observer, **settings)
        if values is not None:
            how = {key: settings[key] for key in ("reading", "running")}
            scores["values"] = streamclf.values(model, data, values, observer=observer, **how)
    if as_json:
        print_json(scores)
    else:
        print_lines([*opening_lines(scores), *_score_lines(scores), *_breakdown_lines(scores)])


def _score_lines(scores: dict[str, Any]) -> list[str]:
    classes = scores["classes"]
    return [
        "",
        "Scores" if scores["log_loss"] is None else "Probabilities",
        *table([[title(key), scores[key]] for key in _OF_PROBABILITIES if key in scores]),
        "",
        f"Decisions at threshold {scores['threshold']:g}" if "threshold" in scores else "Decisions",
        *table([[title(key), scores[key]] for key in _OF_DECISIONS if key in scores]),
        "",
        *_confusion_lines(classes, scores["confusion"]),
        *(_best_lines(classes, scores["best_threshold"]) if "best_threshold" in scores else []),
    ]


def _confusion_lines(classes: list[str], confusion: list[list[float]]) -> list[str]:
    rows = [[f"true {name}", *row] for name, row in zip(classes, confusion, strict=True)]
    return table([["", *(f"predicted {name}" for name in classes)], *rows])


def _best_lines(classes: list[str], best: dict[str, Any]) -> list[str]:
    # In full, because rounding up would lose the rows that are tied at the threshold.
    heading = f"Best threshold: {best['threshold']!r}"
    figures = table([[name, best[key]] for key, name in _OF_BEST.items() if key in best])
    return ["", heading, *figures, "", *_confusion_lines(classes, best["confusion"])]


def _breakdown_lines(scores: dict[str, Any]) -> list[str]:
    lines = record_section("By class", scores.get("per_class", []), ("class", "rows", *_OF_DECISIONS, "auc"))
    for column, slices in scores.get("slices", {}).items():
        lines += record_section(f"By {column}", slices, _OF_SLICES)
    if found := scores.get("importance"):
        sample = f"{found['rows']:,} rows, 95% intervals"
        heading = f"Rise in {title(found['metric'])} when a column is shuffled ({sample})"
        lines += record_section(heading, found["columns"], ("column", "increase", "low", "high"))
    return lines
