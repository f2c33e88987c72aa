"""`streamclf synth`."""

from dataclasses import asdict
from typing import Any

import click

from streamclf.cli import options
from streamclf.cli.text import counted, escaped, print_json, print_lines, table


@click.command(short_help="Generate a click log whose true probabilities are known.")
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    type=options.PATH,
    help="A .csv, .tsv or .txt file, with or without .gz, or a .parquet file.",
)
@click.option("--shape", metavar="NAME", default="avazu", show_default=True, help="Or criteo, shop, numeric.")
@click.option("--rows", metavar="N", type=options.COUNT, default="1M", show_default=True, help="How many.")
@click.option("--seed", metavar="N", default=0, help="Picks the world: its sites, ads, users and effects.")
@click.option("--draw", metavar="N", default=0, help="Picks the rows. 1 gives a test file for the same days.")
@click.option("--first-day", metavar="N", type=click.IntRange(0), default=0, help="Counted from 0.")
@click.option("--days", metavar="N", type=int, help="Days covered. By default 10, or 7 for criteo.")
@click.option("--no-label", is_flag=True, help="Leave the label out.")
@click.option("--truth-column", is_flag=True, help="Add true_probability as the last column.")
@click.option(
    "--truth", "truth_path", metavar="FILE", type=options.PATH, help="Write true_probability to this file."
)
@options.json_option
def synth(output: str, rows: int, no_label: bool, as_json: bool, **settings: Any) -> None:
    """Generate a click log like Avazu's, Criteo's or a shop's, or a table of numbers, from a seed.

    \b
    Examples:
      streamclf synth --rows 5M -o ten_days.csv
      streamclf synth --rows 500k --first-day 10 --days 1 -o next_day.csv
    """
    from streamclf.cli.progress import watching
    from streamclf.synth import write_log

    with watching() as observer:
        summary = write_log(output, rows=rows, label=not no_label, observer=observer, **settings)
    if as_json:
        print_json({**asdict(summary), "output": output})
    else:
        figures = [["click rate", summary.click_rate], ["log loss of the true probabilities", summary.floor]]
        print_lines([f"Wrote {counted(summary.rows, 'row')} to {escaped(output)}.", *table(figures)])
