"""`streamclf profile`."""

from typing import Any

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.text import (
    check_side_output,
    claims_stdout,
    counted,
    escaped,
    print_json,
    print_lines,
    section,
    table,
)
from streamclf.report.words import role_title

_QUANTILES = ("min", "p05", "p25", "median", "p75", "p95", "max")
_VALUE_WIDTH = 40


@click.command(short_help="Describe each column, and find those that give the label away.")
@options.data_argument
@click.option("-o", "--output", metavar="FILE.html", type=options.PATH, help="Also draw it, on one page.")
@click.option("--top", metavar="N", default=5, show_default=True, help="Levels to list for each column.")
@click.option("--write-spec", metavar="FILE.toml", type=options.PATH, help="Save the roles, for --spec.")
@options.role_options
@options.reading_options
@options.running_options
@options.json_option
def profile(data: tuple[str, ...], output: str | None, as_json: bool, **settings: Any) -> None:
    """Describe every column of DATA in one pass: role, missing and distinct values, levels and quantiles.

    With a label it adds the class balance, each level's rate, and the columns that give the label away.

    \b
    Example:
      streamclf profile clicks.csv --label click --write-spec clicks.toml
    """
    from streamclf.cli.progress import watching

    piped = claims_stdout(settings["write_spec"], as_json)
    check_side_output("-o", output, [*data, *options.spec_files(), settings["write_spec"]])
    with watching() as observer:
        result = streamclf.profile(data, observer=observer, **settings)
    if output is not None:
        streamclf.write_profile(result, output)
    if as_json:
        print_json(result)
    elif not piped:
        columns = result["columns"]
        print_lines(
            [
                *_opening(result),
                *_overview(columns),
                *_levels(result),
                *_items(result),
                *_spreads(columns),
                *_closing(result),
            ]
        )


def _opening(result: dict[str, Any]) -> list[str]:
    size = f"{counted(result['rows'], 'row')}, {counted(len(result['columns']), 'column')}"
    skipped = f"; left out {counted(result['bad_rows'], 'unreadable row')}" if result["bad_rows"] else ""
    classes = [[each["class"], each["rows"], each["share"]] for each in result["classes"]]
    classes += [["(blank)", result["blank_labels"], None]] if result["blank_labels"] else []
    return [
        escaped(f"{result['source']}: {size}{skipped}"),
        *_section(f"Classes of {result['label']}", ["class", "rows", "share"], classes),
    ]


def _overview(columns: list[dict[str, Any]]) -> list[str]:
    rows = [
        [each["column"], role_title(each["role"]), each["missing_share"], each["distinct"], _remarks(each)]
        for each in columns
    ]
    return _section("Columns", ["column", "role", "missing", "distinct", ""], rows)


def _remarks(column: dict[str, Any]) -> str:
    remarks = [
        f"{column['items']['per_row']:.1f} in a row, at most {column['items']['longest']:,}"
        if column["items"]
        else "",
        "" if column["distinct_exact"] else "(estimated)",
        f"{column['first']} to {column['last']}" if column["first"] else "",
        f"{column['unreadable']:,} unreadable or infinite" if column["unreadable"] else "",
    ]
    return " ".join(filter(None, remarks))


def _levels(result: dict[str, Any]) -> list[str]:
    keys = ["rows", "share", "coverage", *(["rate"] if result["positive"] else [])]
    rows = [
        ["" if place else each["column"], level["value"][:_VALUE_WIDTH], *(level[key] for key in keys)]
        for each in result["columns"]
        if each["role"] in ("categorical", "integer")
        for place, level in enumerate(each["levels"])
    ]
    rate = f", with the rate of {result['label']} = {result['positive']}" if result["positive"] else ""
    return _section(f"Top levels{rate}", ["column", "value", *keys], rows)


def _items(result: dict[str, Any]) -> list[str]:
    keys = ["rows", "share", *(["rate"] if result["positive"] else [])]
    rows = [
        ["" if place else each["column"], level["value"][:_VALUE_WIDTH], *(level[key] for key in keys)]
        for each in result["columns"]
        if each["items"]
        for place, level in enumerate(each["items"]["levels"])
    ]
    return _section("Top words and items", ["column", "value", *keys], rows)


def _spreads(columns: list[dict[str, Any]]) -> list[str]:
    rows = []
    for each in filter(lambda column: column["quantiles"], columns):
        by_class = [("", name, own) for name, own in each["quantiles_by_class"].items() if own]
        for column, name, own in [(each["column"], "all", each["quantiles"]), *by_class]:
            values = (own[key] for key in _QUANTILES)
            rows.append([column, name, *(int(x) if x.is_integer() and abs(x) < 1e15 else x for x in values)])
    return _section("Quantiles", ["column", "class", *_QUANTILES], rows)


def _closing(result: dict[str, Any]) -> list[str]:
    leaks = [
        [each["column"], role_title(each["role"]), each["label_strength"]]
        for each in result["columns"]
        if each["column"] in result["leaks"]
    ]
    heading = "These give the label away. Use --drop for any that is not known when a prediction is made."
    saved = ["", escaped(f"Saved the roles to {result['spec']}.")] if result["spec"] else []
    return [*_section(heading, ["column", "role", "strength"], leaks), *saved]


def _section(heading: str, header: list[str], rows: list[list[Any]]) -> list[str]:
    return section(heading, table([header, *rows])) if rows else []
