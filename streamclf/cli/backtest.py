"""`streamclf backtest`."""

from typing import Any

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.evaluate import baseline_option, group_option, record_section
from streamclf.cli.parameters import model_options
from streamclf.cli.text import check_side_output, escaped, print_json, print_lines, say
from streamclf.report.periods import COLUMNS, period_records, remarks, total_records
from streamclf.report.words import RANKING

_TOTALS = ("model", "rows", "log_loss", "normalized_entropy", "auc", "predicted_over_observed", *RANKING)


@click.command(short_help="Replay a log, scoring each period before it is learned.")
@options.data_argument
@click.option("--every", metavar="TIME", default="1d", show_default=True, help="A period: 6h, 1d, 1w, ...")
@click.option(
    "--delay",
    metavar="TIME",
    default="0h",
    help="Learn a period only this long after its end, as labels lag.",
)
@baseline_option
@group_option
@click.option("--force", is_flag=True, help="Accept the updates that train would refuse.")
@click.option("-o", "--output", metavar="FILE.html", type=options.PATH, help="Draw the curves on this page.")
@model_options
@options.ungrouped_role_options
@options.reading_options
@options.running_options
@options.json_option
def backtest(data: tuple[str, ...], output: str | None, kind: str, as_json: bool, **settings: Any) -> None:
    """Measure how a regularly updated model would have done on the log in DATA.

    The first period trains a model. Each later one is scored, and then learned as `train --continue-from`
    would learn it. DATA is read once, and need not be sorted.

    \b
    Examples:
      streamclf backtest clicks.csv --label click --every 1d -o backtest.html
      streamclf backtest logs/ --spec avazu --every 6h --baseline-column live_score --group device_ip
    """
    from streamclf.cli.progress import watching

    check_side_output("-o", output, [*data, *options.spec_files()])
    with watching() as observer:
        result = streamclf.backtest(data, model=kind, observer=observer, **settings)
        if output is not None:
            streamclf.write_backtest(result, output)
    if as_json:
        print_json(result)
        return
    notes = list(map(escaped, remarks(result)))
    print_lines(
        [
            *record_section("By period", period_records(result), COLUMNS)[1:],
            *record_section("In total", total_records(result), _TOTALS),
            *(["", *notes] if notes else []),
        ]
    )
    if output is not None:
        say(f"Saved the page as {output}.")
