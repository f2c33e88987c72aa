"""`streamclf predict`."""

import os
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


@click.command(short_help="Write a probability for each row.")
@options.model_argument
@options.data_argument
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    type=options.PATH,
    help="A .csv, .tsv, .csv.gz or .parquet file; FOLDER/ for ordered parts; - for CSV on standard output.",
)
@click.option("--keep", metavar="COL,...", multiple=True, help="Columns to copy to the output. Repeatable.")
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
def predict(
    model_path: str, data: tuple[str, ...], output: str, keep: tuple[str, ...], as_json: bool, **settings: Any
) -> None:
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
    from streamclf.atomic import check_output

    piped = claims_stdout(output, as_json)
    if not output.endswith(("/", os.sep)):
        check_output(output, [model_path, *data])
    kept = [name.strip() for names in keep for name in names.split(",") if name.strip()]

    from streamclf.cli.progress import watching

    # Rows that reach the terminal, directly or through a pager, would be mixed up with a bar.
    with watching(bar=not piped) as observer:
        model = streamclf.Model.load(model_path, settings["running"].threads)
        result = streamclf.predict(model, data, output, keep=kept, observer=observer, **settings)
    if as_json:
        print_json(result)
        return
    if not piped:
        meaning = _meaning(model, settings["threshold"] is not None, settings["submission"])
        say(f"Wrote {counted(result['rows'], 'row')} to {output}, with {meaning}.")
    if result["bad_rows"]:
        say(f"The probability is blank in {counted(result['bad_rows'], 'unreadable row')}.")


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
