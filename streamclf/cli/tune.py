"""`streamclf tune`."""

from collections.abc import Mapping
from typing import Any

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.parameters import model_options
from streamclf.cli.summary import setting
from streamclf.cli.text import (
    check_side_output,
    counted,
    escaped,
    model_claims_stdout,
    print_json,
    print_lines,
    say,
    table,
    title,
)


def _grid(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """A name that is given again gains values."""
    grid: dict[str, str] = {}
    for pair in given:
        name, _, values = pair.partition("=")
        name = name.strip().replace("-", "_")
        if not name or not values:
            raise click.BadParameter(f"{pair!r} is not NAME=V1,V2. --list-parameters shows the names.")
        grid[name] = f"{grid[name]},{values}" if name in grid else values
    return grid


@click.command(short_help="Search for a model's best parameters.")
@options.data_argument
@click.option(
    "--grid",
    metavar="NAME=V1,V2",
    multiple=True,
    callback=_grid,
    help="Values to try, or with --trials a range LOW:HIGH. Repeatable, up to 1,000 combinations. "
    "By default, the model's defaults and a few changes to them.",
)
@click.option(
    "--trials",
    metavar="N|COL",
    multiple=True,
    help="Try N combinations at random, not all of them. A name is the column of trials, as in train. "
    "Give it twice for both.",
)
@click.option(
    "--folds",
    metavar="N",
    type=int,
    help="By default 3: stratified, or forward with --time. The ensemble with no --grid uses only the last.",
)
@click.option("--validation", metavar="FILE", type=options.PATH, help="Score on this file, not on folds.")
@click.option(
    "--metric",
    metavar="NAME",
    help="log_loss, auc, pr_auc, brier, normalized_entropy, accuracy, precision, recall or f1. "
    "By default log_loss, or accuracy for a model without probabilities.",
)
@click.option(
    "-o", "--output", metavar="MODEL", type=options.PATH, help="Refit the best on all rows, to here."
)
@click.option(
    "--plot",
    metavar="FILE",
    type=options.PATH,
    help="Draw the metric by parameter: .html, .png, .svg or .pdf.",
)
@model_options
@options.tuning_role_options
@options.reading_options
@options.running_options
@options.json_option
def tune(
    data: tuple[str, ...],
    kind: str,
    spec: "streamclf.Spec",
    trials: tuple[str, ...],
    output: str | None,
    plot: str | None,
    as_json: bool,
    **rest: Any,
) -> None:
    """Search for a model's best parameters, on a sample of DATA: 1M rows unless --sample says otherwise.

    Commas part a grid's values. Write a value's own commas as x between numbers and + between words:
    hidden=64x32,128 or members=linear+forest,linear+fm.

    \b
    Examples:
      streamclf tune clicks.csv --label click -o clicks.model
      streamclf tune clicks.csv --label click --model linear --grid C=0.01,0.1,1 -o clicks.model
      streamclf tune clicks.csv --spec avazu --model linear --grid C=0.001:10 --trials 20
      streamclf tune monday.csv --spec avazu --model network --grid hidden=32,64x32 --validation tuesday.csv
    """
    for each in trials:
        if each.strip().lstrip("+-").isdecimal():
            rest["trials"] = click.INT(each)
        else:
            spec = spec.overridden_by(streamclf.Spec(trials=each))
    from streamclf.atomic import check_output
    from streamclf.cli.progress import watching

    piped = model_claims_stdout(output, as_json)
    if output is not None:
        check_output(output, options.spec_files())
    check_side_output("--plot", plot, [*data, rest["validation"], *options.spec_files(), output])
    with watching() as observer:
        result = streamclf.tune(data, spec, kind, output=output, observer=observer, **rest)
    if plot is not None:
        streamclf.write_tuning(result, plot)
    if as_json:
        print_json(result)
    else:
        print_lines(_lines(result), err=piped)
        if output is not None and not piped:
            say(f"Saved the {kind} model as {output}.")


def _lines(result: Mapping[str, Any]) -> list[str]:
    candidates, folds = result["candidates"], result["folds"]
    scored = counted(sum(fold["scored_rows"] for fold in folds), "row")
    scheme = {
        "validation": "the validation file",
        "stratified": counted(len(folds), "stratified fold"),
        "forward": f"{counted(len(folds), 'fold')} forward in time",
    }[result["scheme"]]
    rows = [
        [
            each["rank"] or "failed",
            *map(setting, each["parameters"].values()),
            *(each[key] for key in ("mean", "std", "fit_seconds")),
        ]
        for each in candidates
    ]
    return [
        f"Scored on {scheme} ({scored})",
        *table([["rank", *result["best"], title(result["metric"]), "spread", "fit seconds"], *rows]),
        *(
            escaped(f"{_flags(each['parameters'])} failed: {each['error']}")
            for each in candidates
            if each["error"]
        ),
        escaped(f"Best: {_flags(result['best'])}"),
    ]


def _flags(parameters: Mapping[str, Any]) -> str:
    return " ".join(f"-p {name}={setting(value)}" for name, value in parameters.items())
