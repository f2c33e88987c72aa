"""`streamclf report`."""

from typing import Any

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.figures import comparing_options, costs_option, min_recall_option
from streamclf.cli.results import claims_stdout, print_json, say


@click.command(short_help="Draw how well models do, on one HTML page.")
@click.option("-o", "--output", metavar="FILE.html", required=True, type=options.PATH, help="The page.")
@comparing_options
@costs_option
@min_recall_option
@options.reading_options
@options.running_options
@options.json_option
def report(models: tuple[str, ...], data: tuple[str, ...], output: str, as_json: bool, **rest: Any) -> None:
    """Measure each MODEL in one pass over the data, and write a page that needs nothing else to be read.

    It has the scores, ROC, precision-recall, lift and calibration curves, confusion matrices, learning
    curves and column importance, and the loss by time and by each --slice.

    \b
    Example:
      streamclf report clicks.model linear.model --data next_day.csv --slice device_type -o report.html
    """
    from streamclf.cli.progress import watching

    piped = claims_stdout(output, as_json)
    with watching() as observer:
        result = streamclf.write_report(models, data, output, observer=observer, **rest)
    if as_json:
        print_json(result)
    elif not piped:
        say(f"Saved the report as {output}.")
