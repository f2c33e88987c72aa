"""`streamclf compare`."""

from typing import Any

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.figures import comparing_options, opening_lines, record_section
from streamclf.cli.results import print_json, print_lines

_OF_PROBABILITIES = ("log_loss", "normalized_entropy", "auc", "pr_auc", "brier", "predicted_over_observed")
_OF_DECISIONS = ("threshold", "accuracy", "precision", "recall", "f1", "macro_f1")
_OF_SLICES = ("slice", "model", "rows", "log_loss", "auc", "predicted_over_observed", "accuracy")


@click.command(short_help="Measure several models on the same rows.")
@comparing_options
@options.reading_options
@options.running_options
@options.json_option
def compare(models: tuple[str, ...], data: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Measure each MODEL, and their plain average, in one pass over the data.

    Each difference in log loss comes with a 95% interval, paired row by row.

    \b
    Example:
      streamclf compare linear.model clicks.model --data next_day.csv --baseline-column live_score
    """
    from streamclf.cli.progress import watching

    with watching() as observer:
        report = streamclf.compare(models, data, observer=observer, **settings)
    if as_json:
        print_json(report)
    else:
        print_lines(_lines(report))


def _lines(report: dict[str, Any]) -> list[str]:
    differences = [{**each, "verdict": _verdict(each)} for each in report["differences"]]
    lines = [
        *opening_lines(report),
        *record_section("Scores", report["models"], ("model", *_OF_PROBABILITIES)),
        *record_section("Decisions", report["models"], ("model", *_OF_DECISIONS)),
        *record_section(
            "Differences in log loss, with 95% intervals",
            differences,
            ("model", "against", "difference", "low", "high", "verdict"),
        ),
    ]
    for column, slices in report.get("slices", {}).items():
        records = [{"slice": each["slice"], **model} for each in slices for model in each["models"]]
        lines += record_section(f"By {column}", records, _OF_SLICES)
    return lines


def _verdict(difference: dict[str, Any]) -> str:
    if difference["low"] is None or difference["low"] <= 0 <= difference["high"]:
        return "unclear"
    return "better" if difference["high"] < 0 else "worse"
