"""What commands print, in a form that is safe to show on a terminal.

Standard output holds a command's result and nothing else: words for people, or one JSON object.
"""

import json
import math
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from streamclf.errors import redacted
from streamclf.report.words import counted as counted
from streamclf.report.words import escaped as escaped
from streamclf.report.words import shown as shown
from streamclf.report.words import title as title

_STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")

INDENT = "  "
_GAP = "  "
_WIDEST = 110


def print_json(result: Mapping[str, Any]) -> None:
    click.echo(json.dumps(_strict(result), indent=2, allow_nan=False))


def print_lines(lines: Iterable[str], err: bool = False) -> None:
    click.echo("\n".join(lines), err=err)


def say(message: str) -> None:
    """On standard error, as it is no part of the result."""
    click.echo(escaped(redacted(message)), err=True)


def claims_stdout(output: str | None, as_json: bool) -> bool:
    """Whether the file that a command writes is standard output, which then can hold nothing else."""
    if output in _STANDARD_OUTPUT and as_json:
        raise click.UsageError(f"--json and -o {output} both need standard output. Give -o a file.")
    return output in _STANDARD_OUTPUT


def model_claims_stdout(output: str | None, as_json: bool) -> bool:
    piped = claims_stdout(output, as_json)
    if piped and sys.stdout.isatty():
        raise click.UsageError("A model is not text, and standard output is a terminal. Give -o a file.")
    return piped


def check_side_output(flag: str, path: str | None, inputs: Iterable[str | None]) -> None:
    """Refuse a file that is written beside the result, before any work is done."""
    if path in _STANDARD_OUTPUT:
        raise click.UsageError(f"Standard output holds the command's result. Give {flag} a file.")
    if path is not None:
        from streamclf.atomic import check_output

        check_output(path, list(filter(None, inputs)))


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def table(rows: Sequence[Sequence[Any]]) -> list[str]:
    """Aligned columns. One that holds numbers is set to the right."""
    columns = []
    for values in zip(*rows, strict=True):
        cells = [shown(value) for value in values]
        width = max(map(_width, cells))
        numeric = any(isinstance(value, int | float) for value in values)
        padded = [(" " * (width - _width(cell)), cell) for cell in cells]
        columns.append([pad + cell if numeric else cell + pad for pad, cell in padded])
    return [(INDENT + _GAP.join(cells)).rstrip() for cells in zip(*columns, strict=True)]


def record_table(records: Sequence[Mapping[str, Any]]) -> list[str]:
    """A row for each record, under a header of their keys."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    return table([[title(key) for key in keys], *([record.get(key) for key in keys] for record in records)])


def section(heading: str, lines: list[str]) -> list[str]:
    """Nothing if there are no lines."""
    return ["", escaped(heading), *lines] if lines else []


def listing(groups: Mapping[str, Iterable[str]]) -> list[str]:
    """Each name with its items beside it, wrapped between items to the terminal's width."""
    margin = len(INDENT + _GAP) + max(map(_width, groups), default=0)
    room = min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST) - margin
    rows = []
    for name, items in groups.items():
        line = ""
        for item in map(escaped, items):
            if line and _width(f"{line}, {item},") > room:
                rows.append([name, f"{line},"])
                name, line = "", ""
            line = f"{line}, {item}" if line else item
        rows.append([name, line])
    return table(rows)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
