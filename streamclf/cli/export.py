"""`streamclf export`."""

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.text import model_claims_stdout, print_json, say
from streamclf.errors import redacted


@click.command(short_help="Write a small copy of a model that only predicts.")
@options.model_argument
@click.option("-o", "--output", metavar="SMALL", type=options.PATH, required=True, help="Where to save it.")
@click.option(
    "--keep",
    metavar="SHARE",
    type=float,
    help="The share of a large table's slots that are not rounded. By default 0.06; 1 rounds none.",
)
@options.json_option
def export(model_path: str, output: str, keep: float | None, as_json: bool) -> None:
    """Write a much smaller model that predicts nearly the same, and that processes share in memory.

    Every command that scores takes it. It cannot be updated, so keep MODEL for --continue-from.

    \b
    Example:
      streamclf export clicks.model -o small.model
    """
    piped = model_claims_stdout(output, as_json)
    model = streamclf.export(model_path, output, **({} if keep is None else {"keep": keep}))
    if as_json:
        print_json({**model.describe(), "output": redacted(output)})
    elif not piped:
        say(f"Saved an export of the {model.kind} model as {output}.")
