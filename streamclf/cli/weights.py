"""`streamclf weights`."""

from typing import Any

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.text import claims_stdout, counted, print_json, print_lines, record_table, say


@click.command(short_help="Weigh rows so that confounders no longer predict the label.")
@options.data_argument
@click.option("-o", "--output", metavar="OUT", type=options.PATH, help="The rows, with two more columns.")
@options.role_options
@options.reading_options
@options.running_options
@options.json_option
def weights(data: tuple[str, ...], output: str | None, as_json: bool, **settings: Any) -> None:
    """Write each row with its `propensity`, P(its class | confounders), and `weight`, the inverse of that.

    Shows their distribution, the effective sample size, and each confounder's balance before and after.
    `train --confounders` uses the same weights.

    \b
    Example:
      streamclf weights subjects.csv --label d --confounders age,site -o weighted.csv
    """
    from streamclf.cli.progress import watching

    piped = claims_stdout(output, as_json)
    with watching(bar=not piped) as observer:
        result = streamclf.weights(data, output=output, observer=observer, **settings)
    if as_json:
        print_json(result)
        return
    lines = [
        f"Effective sample size: {result['effective_sample_size']:,.1f} of {counted(result['rows'], 'row')}",
        "",
        *record_table(result["distribution"]),
        "",
        "Largest gap between the classes' means, in standard deviations",
        *record_table(result["balance"]),
    ]
    print_lines(lines, err=piped)
    if output is not None and not piped:
        say(f"Wrote the rows to {output}.")
