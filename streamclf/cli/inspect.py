"""`streamclf inspect`."""

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.results import print_json, print_lines
from streamclf.cli.summary import model_lines


@click.command(short_help="Show a model's hold-out scores, columns and settings.")
@options.model_argument
@options.json_option
def inspect(model_path: str, as_json: bool) -> None:
    """Show how a model scored on its held-out rows, each column's role, and the settings it was trained with.

    \b
    Example:
      streamclf inspect clicks.model
    """
    facts = streamclf.Model.load(model_path).describe()
    if as_json:
        print_json(facts)
    else:
        print_lines(model_lines(facts))
