"""`streamclf predict`."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.text import claims_stdout, counted, print_json, say


def _constants(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for pair in given:
        if not pair.partition("=")[0].strip() or "=" not in pair:
            raise click.BadParameter(f"{pair!r} is not COL=VALUE.")
    return {name.strip(): value for name, _, value in (pair.partition("=") for pair in given)}


def _names(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in given for name in names.split(",") if name.strip()]


output_option = click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    type=options.PATH,
    help="A .csv, .tsv, .csv.gz or .parquet file; FOLDER/ for ordered parts; - for CSV on standard output.",
)
keep_option = click.option(
    "--keep",
    metavar="COL,...",
    multiple=True,
    callback=_names,
    help="Columns to copy to the output. Repeatable.",
)


def write_for_rows(
    function: str,
    model_path: str,
    data: tuple[str, ...],
    output: str,
    as_json: bool,
    settings: dict[str, Any],
    meaning: Callable[["streamclf.Model"], str],
) -> None:
    """Call the library's `function`, which writes a row for each row of the data, and say what it wrote."""
    from streamclf.atomic import check_output

    piped = claims_stdout(output, as_json)
    if not output.endswith(("/", os.sep)):
        check_output(output, [model_path, *data])

    from streamclf.cli.progress import watching

    # Rows that reach the terminal, directly or through a pager, would be mixed up with a bar.
    with watching(bar=not piped) as observer:
        model = streamclf.Model.load(model_path, settings["running"].threads)
        result = getattr(streamclf, function)(model, data, output, observer=observer, **settings)
    if as_json:
        print_json(result)
        return
    if not piped:
        say(f"Wrote {counted(result['rows'], 'row')} to {output}, with {meaning(model)}.")
    if result["bad_rows"]:
        say(f"The probability is blank in {counted(result['bad_rows'], 'unreadable row')}.")


@click.command(short_help="Write a probability for each row.")
@options.model_argument
@options.data_argument
@output_option
@keep_option
@click.option(
    "--set",
    metavar="COL=VALUE",
    multiple=True,
    callback=_constants,
    help="Score every row with this value, whether or not DATA has the column. Repeatable.",
)
@click.option(
    "--threshold", metavar="P", type=float, help="Add `prediction`: positive from this probability upwards."
)
@click.option(
    "--submission", is_flag=True, help="Write as Kaggle asks: the id, and one column named as the label."
)
@options.reading_options
@options.running_options
@options.json_option
def predict(model_path: str, data: tuple[str, ...], output: str, as_json: bool, **settings: Any) -> None:
    """Write the probability of the positive class for each row of DATA, in order.

    The output starts with the id column, if there is one. DATA needs no label. With three or more classes it
    has `prediction` and a `p_<class>` for each; a model without probabilities gives `prediction` and `score`.

    \b
    Examples:
      streamclf predict clicks.model new.csv -o predictions.csv
      streamclf predict clicks.model test.csv --submission -o submission.csv
      streamclf predict clicks.model candidates.csv --set position=1 -o scores.csv
      streamclf predict clicks.model new.csv --keep site_id,hour -o - | head
    """
    meaning = partial(_meaning, decided=settings["threshold"] is not None, submission=settings["submission"])
    write_for_rows("predict", model_path, data, output, as_json, settings, meaning)


def _meaning(model: "streamclf.Model", decided: bool, submission: bool) -> str:
    if not model.has_probabilities:
        figure = "its score"
    elif len(model.classes) > 2:
        figure = "each class's probability"
    else:
        figure = f"the probability that {model.roles.label} = {model.classes[-1]}"
        if not decided:
            return figure
    return f"the predicted {model.roles.label}" + ("" if submission else f" and {figure}")
