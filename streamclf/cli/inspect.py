"""`streamclf inspect`."""

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.summary import model_lines
from streamclf.cli.text import check_side_output, print_json, print_lines


@click.command(short_help="Show a model's hold-out scores, columns and settings.")
@options.model_argument
@click.option(
    "--values",
    metavar="OUT",
    help="Write the frequent values' counts and coefficients; --json then has them too.",
)
@options.json_option
def inspect(model_path: str, values: str | None, as_json: bool) -> None:
    """Show how a model scored on its held-out rows, each column's role, and the settings it was trained with.

    \b
    Example:
      streamclf inspect clicks.model
    """
    check_side_output("--values", values, [model_path])
    model = streamclf.Model.load(model_path)
    facts = model.describe()
    if values is not None:
        facts["values"] = streamclf.values(model, output=values)
    if as_json:
        print_json(facts)
    else:
        print_lines(model_lines(facts))
