"""`streamclf predict`."""

import os

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.results import claims_stdout, print_json
from streamclf.cli.text import counted, escaped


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
    "--threshold", metavar="P", type=float, help="Add `prediction`: positive from this probability upwards."
)
@click.option(
    "--submission", is_flag=True, help="Write as Kaggle asks: the id, and one column named as the label."
)
@options.reading_options
@options.running_options
@options.json_option
def predict(
    model_path: str,
    data: tuple[str, ...],
    output: str,
    keep: tuple[str, ...],
    threshold: float | None,
    submission: bool,
    reading: "streamclf.Reading",
    running: "streamclf.Running",
    as_json: bool,
) -> None:
    """Write the probability of the positive class for each row of DATA, in order.

    The output starts with the id column, if there is one. DATA needs no label. With three or more classes it
    has `prediction` and a `p_<class>` for each; a model without probabilities gives `prediction` and `score`.

    \b
    Examples:
      streamclf predict clicks.model new.csv -o predictions.csv
      streamclf predict clicks.model test.csv --submission -o submission.csv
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
        model = streamclf.Model.load(model_path)
        result = streamclf.predict(
            model,
            data,
            output,
            keep=kept,
            threshold=threshold,
            submission=submission,
            reading=reading,
            running=running,
            observer=observer,
        )
    if as_json:
        print_json(result)
        return
    if not piped:
        written = f"Wrote {counted(result['rows'], 'row')} to {output}"
        meaning = f"the probability that {model.roles.label} = {model.classes[-1]}"
        if threshold is not None or len(model.classes) > 2 or not model.has_probabilities:
            beside = "each class's probability" if model.has_probabilities else "its score"
            beside = beside if threshold is None else meaning
            meaning = f"the predicted {model.roles.label}" + ("" if submission else f" and {beside}")
        click.echo(escaped(f"{written}, with {meaning}."), err=True)
    if result["bad_rows"]:
        click.echo(f"The probability is blank in {counted(result['bad_rows'], 'unreadable row')}.", err=True)
