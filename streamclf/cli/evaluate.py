"""`streamclf evaluate`."""

from typing import Any

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.results import print_json, print_lines
from streamclf.cli.summary import row_lines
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
_OF_DECISIONS = ("accuracy", "precision", "recall", "f1")


@click.command(short_help="Measure a model on labelled rows.")
@options.model_argument
@options.data_argument
@click.option(
    "--threshold",
    metavar="P",
    default=0.5,
    show_default=True,
    help="The probability from which a row is predicted positive.",
)
@options.reading_options
@options.running_options
@options.json_option
def evaluate(
    model_path: str,
    data: tuple[str, ...],
    threshold: float,
    reading: "streamclf.Reading",
    running: "streamclf.Running",
    as_json: bool,
) -> None:
    """Measure a model on the labelled rows of DATA.

    Log loss, AUC and calibration judge the probabilities. Accuracy, precision, recall and the confusion
    matrix judge the decisions at the threshold.

    \b
    Example:
      streamclf evaluate clicks.model next_day.csv --threshold 0.2
    """
    from streamclf.cli.progress import watching

    with watching() as observer:
        model = streamclf.Model.load(model_path)
        scores = streamclf.evaluate(
            model, data, threshold=threshold, reading=reading, running=running, observer=observer
        )
    if as_json:
        print_json(scores)
    else:
        print_lines([*row_lines(scores, model.roles.label, model.classes[-1]), *_score_lines(scores)])


def _score_lines(scores: dict[str, Any]) -> list[str]:
    classes = scores["classes"]
    confusion = [[f"true {name}", *row] for name, row in zip(classes, scores["confusion"], strict=True)]
    return [
        "",
        "Probabilities",
        *table([[title(key), scores[key]] for key in _OF_PROBABILITIES]),
        "",
        f"Decisions at threshold {scores['threshold']:g}",
        *table([[title(key), scores[key]] for key in _OF_DECISIONS]),
        "",
        *table([["", *(f"predicted {name}" for name in classes)], *confusion]),
    ]
