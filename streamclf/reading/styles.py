"""How the first rows of a file write their numbers, for those who read it with no model's rules to go by."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from streamclf.reading.head import Record
from streamclf.reading.names import Fields, folded
from streamclf.reading.options import Reading
from streamclf.reading.source import Batch, Style

# The patterns are for both Python's `re` and Arrow's RE2.
_SPACES = " \u00a0\u202f'\u2019"  # And apostrophes: these are never a decimal mark.
_WIDE_DIGITS = "[-+.\uff0b\uff0d\uff0e]*[\uff10-\uff19][.\uff0e\uff10-\uff19]*"
_DECIMAL_COMMA = re.compile(rf"[-+\u2212(]?(\d*|\d{{1,3}}([.{_SPACES}]\d{{3}})+),\d+([eE][-+]?\d+)?[-)]?")
_THOUSANDS_COMMA = re.compile(r"[-+\u2212(]?[1-9]\d{0,2},\d{3}[-)]?")
_NO_DECIMAL_COMMA = re.compile(r"[-+]?([\d,]*\.\d+|[1-9]\d{0,2}(,\d{3}){2,})")
_MILLIONS_POINTS = re.compile(r"\n[-+]?[1-9]\d{0,2}\.\d{3}\.\d{3}\n")
_DECIMAL_POINT = re.compile(r"\n[-+]?(0?\.\d+|\d{4,}\.\d+|\d+\.(\d\d?|\d{4,}))\n")
_IP_ADDRESS = re.compile(r"[12]\d\d(\.[12]\d\d){3}")


def plain_numbers(batch: Batch) -> Batch:
    """The batch with cells such as 1,234.50 and (12) made plain, in the columns whose first rows show one."""
    table, marks = batch.table, dict(batch.style.formatted)
    for at, name in enumerate(table.column_names if marks else ()):
        if folded(name) in marks and table.column(at).type == pa.string():
            table = table.set_column(at, name, _plain(table.column(at), marks[folded(name)]))
    return replace(batch, table=table, style=replace(batch.style, formatted=())) if marks else batch


def styles_of(tables: Sequence[tuple[str, Fields, list[Record]]], options: Reading) -> list[Style]:
    """One for each separator, fields and first rows."""
    # A decimal comma that one file shows holds for all that have its separator.
    commas = {separator for separator, _, rows in tables if separator != "," and has_decimal_commas(rows)}
    styles = []
    for separator, fields, rows in tables:
        found = _formatted_fields(rows, len(fields), separator, separator in commas)
        named = {folded(fields[at] or ""): marks for at, marks in found.items()}
        styles.append(Style(separator in commas, tuple(named.items()), separator, options.missing))
    return styles


def has_decimal_commas(rows: Sequence[Record]) -> bool:
    cells = (cell.strip() for row in rows for cell in row if "," in cell)
    numbers = list(filter(_DECIMAL_COMMA.fullmatch, cells))
    if not all(map(_THOUSANDS_COMMA.fullmatch, numbers)):
        return True
    # 1,234 could be either; a decimal point or a 1,234,567 elsewhere in the file settles it.
    return bool(numbers) and not any(_NO_DECIMAL_COMMA.fullmatch(cell.strip()) for cell in chain(*rows))


def _formatted_fields(
    rows: Sequence[Record], width: int, separator: str, decimal_comma: bool
) -> dict[int, str]:
    """From each field that shows a formatted number to the marks that may stand between its thousands."""
    text = "\n" + "\n".join(chain(*rows)) + "\n"
    points = decimal_comma or (
        separator != "," and bool(_MILLIONS_POINTS.search(text)) and not _DECIMAL_POINT.search(text)
    )
    mark = "." if points else ","
    # Most files have no byte that could format a number, which is far quicker to see than to search them.
    clues = (mark, *_SPACES, "(", "-\n")
    is_plain = text.isascii() and not any(clue in text for clue in clues)
    if is_plain or not re.search(f"\n{_formatted(mark + _SPACES)}\n", text):
        return {}
    found = {}
    for at, cells in enumerate(zip(*(row for row in rows if len(row) == width), strict=True)):
        formatted = re.compile(_formatted(mark + _SPACES))
        marked = [cell for cell in cells if mark in cell and re.fullmatch(r"[-+ \d.,]+", cell)]
        # Where the mark has another use, as in 0.5, 1,2,3 or an address, it is left in every cell.
        separates = all(map(formatted.fullmatch, marked)) and not (
            marked and all(map(_IP_ADDRESS.fullmatch, marked))
        )
        marks = mark * separates + _SPACES
        if any(map(re.compile(_formatted(marks)).fullmatch, cells)):
            found[at] = marks
    return found


def _plain(column: pa.ChunkedArray, marks: str) -> pa.ChunkedArray:
    """The formatted cells as plain numbers, and every other cell as it is."""
    import pyarrow.compute as pc  # Costs 50 ms, which other files are spared.

    plain = pc.replace_substring_regex(column, f"[{marks})]", "")
    plain = pc.replace_substring_regex(plain, "^[(\u2212](.*)|^(.*)-$", r"-\1\2")
    is_formatted = pc.match_substring_regex(column, f"^{_formatted(marks)}$")
    return pc.if_else(is_formatted, pc.utf8_normalize(plain, "NFKC"), column)


def _formatted(marks: str) -> str:
    fraction = "(?:[" + "".join(mark for mark in ".," if mark not in marks) + "][0-9]+)?"
    grouped = f"[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+{fraction}"
    number = f"(?:{grouped}|(?:0|[1-9][0-9]*){fraction})"
    return rf" *(?:[-+]?{grouped}|{chr(0x2212)}{number}|\({number}\)|{number}-|{_WIDE_DIGITS}) *"
