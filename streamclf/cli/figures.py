"""What `evaluate` and `compare` share: their options, and the figures in words and tables."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import click

from streamclf.cli.options import PATH, Command
from streamclf.cli.summary import row_lines
from streamclf.cli.text import escaped, section, table
from streamclf.report.words import tabulated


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
    slices = click.option(
        "--slice",
        "slices",
        metavar="COL",
        multiple=True,
        help="Break the figures down by a column. Repeatable.",
    )
    return threshold(weight(slices(command)))


def comparing_options(command: Command) -> Command:
    models = click.argument("models", metavar="MODEL...", nargs=-1, required=True, type=PATH)
    data = click.option(
        "--data", metavar="FILE", required=True, multiple=True, type=PATH, help="Labelled rows. Repeatable."
    )
    baseline = click.option(
        "--baseline-column", metavar="COL", help="Existing probabilities of the positive class."
    )
    return models(data(baseline(measuring_options(command))))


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
