"""`streamclf explain`."""

from typing import Any

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.predict import keep_option, output_option, write_for_rows


@click.command(short_help="Write what each column adds to each row's logit.")
@options.model_argument
@options.data_argument
@output_option
@click.option(
    "--top",
    metavar="N",
    type=click.IntRange(1),
    help="Write only each row's N largest parts, with their cells.",
)
@keep_option
@options.reading_options
@options.running_options
@options.json_option
def explain(model_path: str, data: tuple[str, ...], output: str, as_json: bool, **settings: Any) -> None:
    """Write why each row of DATA gets its score, in order.

    The output has the id, `probability`, `base`, and then a part for each input column. `base` and the parts
    add up to the probability's logit. With three or more classes, it explains the one in `prediction`.

    \b
    Examples:
      streamclf explain clicks.model new.csv -o parts.parquet
      streamclf explain clicks.model new.csv --top 3 -o - | head
    """
    write_for_rows("explain", model_path, data, output, as_json, settings, _meaning)


def _meaning(model: "streamclf.Model") -> str:
    explained = f"{model.roles.label} = {model.classes[-1]}" if len(model.classes) == 2 else "the prediction"
    return f"what the columns add to the {'logit' if model.has_probabilities else 'score'} of {explained}"
