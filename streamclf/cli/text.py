"""Values and tables as lines of text that are safe to show on a terminal."""

import shutil
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from streamclf.report.words import counted as counted
from streamclf.report.words import escaped as escaped
from streamclf.report.words import shown as shown
from streamclf.report.words import title as title

INDENT = "  "
_GAP = "  "
_WIDEST = 110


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
