"""`streamclf split`."""

from typing import Any

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.text import claims_stdout, counted, escaped, print_json, print_lines, table

_HOW = {"random": "at random", "stratified": "stratified by", "group": "by groups of", "time": "in order of"}


@click.command(short_help="Divide rows into training, validation and test files.")
@options.data_argument
@click.option("--ratios", metavar="A:B...", default="2:1:1", show_default=True, help="The outputs' sizes.")
@click.option(
    "-o",
    "--output",
    metavar="FOLDER|FILE",
    multiple=True,
    type=options.PATH,
    help="A folder, or once for each ratio a file. By default, the folder NAME-split.",
)
@click.option(
    "--by",
    type=click.Choice(list(_HOW)),
    help="By default random. stratified needs --label, group needs --group, and time may need --time.",
)
@options.role_options
@options.reading_options
@options.running_options
@options.json_option
def split(data: tuple[str, ...], output: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Copy each row of DATA, unchanged and in order, to exactly one of several files.

    \b
    Examples:
      streamclf split clicks.csv --ratios 2:1:1 --by stratified --label click -o parts
      streamclf split clicks.csv --ratios 9:1 --by time -o early.csv -o late.csv
      streamclf split clicks.csv --group device_id
    """
    from streamclf.cli.progress import watching

    piped = any(claims_stdout(path, as_json) for path in output)
    with watching(bar=not piped) as observer:
        result = streamclf.split(data, output or None, observer=observer, **settings)
    if as_json:
        print_json(result)
        return
    how = f"{_HOW[result['by']]} {result['column'] or ''}".strip()
    files = [[each["path"], each["rows"], f"{each['share']:.1%}"] for each in result["outputs"]]
    lines = [escaped(f"Split {counted(result['rows'], 'row')} {how}."), *table(files)]
    if result["bad_rows"]:
        lines.append(f"Left out {counted(result['bad_rows'], 'unreadable row')}.")
    print_lines(lines, err=piped)
