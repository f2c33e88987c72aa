"""The commands that measure models on labelled rows: `evaluate`, `compare` and `report`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.options import PATH, Command
from streamclf.cli.summary import row_lines
from streamclf.cli.text import (
    INDENT,
    check_side_output,
    claims_stdout,
    escaped,
    print_json,
    print_lines,
    say,
    section,
    table,
    title,
)
from streamclf.report.words import RANKING, group_line, tabulated, threshold_hint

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
)

_COMPARED = ("log_loss", "normalized_entropy", "auc", "pr_auc", "brier", "predicted_over_observed")
_COMPARED_BY_SLICE = ("slice", "model", "rows", "log_loss", "auc", "predicted_over_observed")


baseline_option = click.option(
    "--baseline-column", metavar="COL", help="Existing probabilities of the positive class."
)
group_option = click.option(
    "--group", metavar="COL", help="Measure the ranking within each user or request: AUC, NDCG and MRR."
)


def measuring_options(command: Command) -> Command:
    threshold = click.option(
        "--threshold",
        metavar="P",
        default=0.5,
        show_default=True,
        help="The probability from which a row is predicted positive.",
    )
    weight = click.option(
        "--weight", metavar="COL", help="How much each row counts. By default, as in training."
    )
    trials = click.option(
        "--trials", metavar="COL", help="How many rows each stands for. By default, as in training."
    )
    slices = click.option(
        "--slice",
        "slices",
        metavar="COL",
        multiple=True,
        help="Break the figures down by a column. Repeatable.",
    )
    return threshold(weight(trials(slices(group_option(command)))))


def comparing_options(command: Command) -> Command:
    models = click.argument("models", metavar="MODEL...", nargs=-1, required=True, type=PATH)
    data = click.option(
        "--data", metavar="FILE", required=True, multiple=True, type=PATH, help="Labelled rows. Repeatable."
    )
    return models(data(baseline_option(measuring_options(command))))


class _Costs(click.ParamType):
    name = "costs"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        pairs = [pair.split("=") for pair in value.lower().split(",")]
        with suppress(ValueError):
            if len(costs := {name.strip(): float(number) for name, number in pairs}) == len(pairs):
                return costs
        raise click.BadParameter(f"{value!r} must name each outcome once, as in tp=5,fp=-1,fn=0,tn=0.")


min_recall_option = click.option(
    "--min-recall",
    metavar="R",
    type=float,
    help="Find the most precise threshold that catches this share of the positives.",
)
costs_option = click.option(
    "--costs",
    metavar="tp=V,fp=V,fn=V,tn=V",
    type=_Costs(),
    help="Find the threshold of most value, from each outcome's: a loss is negative, and the default is 0.",
)


def opening_lines(report: Mapping[str, Any]) -> list[str]:
    rows = row_lines(report, report["label"], report["classes"][-1])
    weights = [f"Weights: {report['weight']}"] if report["weight"] else []
    notes = [f"Note: {note}" for note in report["notes"]]
    return [*rows[: 2 if len(report["classes"]) == 2 else 1], *map(escaped, weights + notes)]


def record_section(heading: str, records: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> list[str]:
    return section(heading, table(tabulated(records, keys)))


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
      streamclf evaluate clicks.model next_day.csv --group request_id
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
    classes, hint = scores["classes"], _hint([scores])
    decisions = [
        "",
        f"Decisions at threshold {scores['threshold']:g}" if "threshold" in scores else "Decisions",
        *table([[title(key), scores[key]] for key in _OF_DECISIONS if key in scores]),
        "",
        *_confusion_lines(classes, scores["confusion"]),
    ]
    best = _best_lines(classes, scores["best_threshold"]) if "best_threshold" in scores else []
    return [
        "",
        "Scores" if scores["log_loss"] is None else "Probabilities",
        *table([[title(key), scores[key]] for key in _OF_PROBABILITIES if key in scores]),
        *_ranking_lines(scores, scores, [[title(key), scores.get(key)] for key in RANKING]),
        *(decisions if not hint else [] if best else ["", hint]),
        *best,
    ]


def _hint(models: Sequence[Mapping[str, Any]]) -> str:
    """What stands in for the figures of decisions, where a threshold that nobody chose suits no model."""
    source = click.get_current_context().get_parameter_source("threshold")
    hints = [threshold_hint(each) for each in models]
    return hints[0] if all(hints) and source is click.core.ParameterSource.DEFAULT else ""


def _ranking_lines(report: dict[str, Any], figures: dict[str, Any], rows: list[list[Any]]) -> list[str]:
    if "group" not in report:
        return []
    return section(
        "Ranking within groups", [*table(rows), INDENT + escaped(group_line(report["group"], figures))]
    )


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
        lines += record_section(f"By {column}", slices, _OF_SLICES + ("accuracy",) * (not _hint([scores])))
    if found := scores.get("importance"):
        sample = f"{found['rows']:,} rows, 95% intervals"
        heading = f"Rise in {title(found['metric'])} when a column is shuffled ({sample})"
        lines += record_section(heading, found["columns"], ("column", "increase", "low", "high"))
    return lines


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
        print_lines(_comparison_lines(report))


def _comparison_lines(report: dict[str, Any]) -> list[str]:
    differences = [{**each, "verdict": _verdict(each)} for each in report["differences"]]
    decisions = record_section("Decisions", report["models"], ("model", "threshold", *_OF_DECISIONS))
    lines = [
        *opening_lines(report),
        *record_section("Scores", report["models"], ("model", *_COMPARED)),
        *_ranking_lines(report, report["models"][0], tabulated(report["models"], ("model", *RANKING))),
        *(["", hint] if (hint := _hint(report["models"])) else decisions),
        *record_section(
            "Differences in log loss, with 95% intervals",
            differences,
            ("model", "against", "difference", "low", "high", "verdict"),
        ),
    ]
    for column, slices in report.get("slices", {}).items():
        records = [{"slice": each["slice"], **model} for each in slices for model in each["models"]]
        lines += record_section(f"By {column}", records, _COMPARED_BY_SLICE + ("accuracy",) * (not hint))
    return lines


def _verdict(difference: dict[str, Any]) -> str:
    if difference["low"] is None or difference["low"] <= 0 <= difference["high"]:
        return "unclear"
    return "better" if difference["high"] < 0 else "worse"


@click.command(short_help="Draw how well models do, on one HTML page.")
@click.option("-o", "--output", metavar="FILE.html", required=True, type=options.PATH, help="The page.")
@comparing_options
@costs_option
@min_recall_option
@options.reading_options
@options.running_options
@options.json_option
def report(models: tuple[str, ...], data: tuple[str, ...], output: str, as_json: bool, **rest: Any) -> None:
    """Measure each MODEL in one pass over the data, and write a page that needs nothing else to be read.

    It has the scores, ROC, precision-recall, lift and calibration curves, confusion matrices, learning
    curves and column importance, and the loss by time and by each --slice.

    \b
    Example:
      streamclf report clicks.model linear.model --data next_day.csv --slice device_type -o report.html
    """
    from streamclf.cli.progress import watching

    piped = claims_stdout(output, as_json)
    with watching() as observer:
        result = streamclf.write_report(models, data, output, observer=observer, **rest)
    if as_json:
        print_json(result)
    elif not piped:
        say(f"Saved the report as {output}.")
