"""The closer look at what the scanner flags: lines that are not data, and quotes that swallow rows."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.reading.head import Head, Shape, split_line, usual_width
from streamclf.reading.scanner import BLANK, KEYWORD, MISESCAPED, MULTILINE, Scanned, row_ends
from streamclf.reading.syntax import QUOTE_ADVICE, Syntax

_LINES_COMPARED = 200
# Text in a well-formed quoted field can resemble rows by chance. So many such lines are no chance...
_LIKE_ROWS = 2
_LIKE_ROWS_AMONG_QUOTES = 10  # ...and so many, in a file that is known to quote its fields.


@dataclass(frozen=True)
class Screen:
    syntax: Syntax
    shape: Shape
    like_rows: int | None  # None if every quoted field is taken as meant.

    def rows(self, text: Any, quoted: bool = False) -> Scanned:
        """As `row_ends`, for the rows of data. Flagged lines that are not data become `BLANK`."""
        found = row_ends(text, self.syntax, quoted, self.shape.keywords)
        flagged, view = found.flagged, memoryview(text)
        named = np.flatnonzero(flagged[:, 2] == KEYWORD).tolist()
        dropped = [at for at in named if not self.shape.is_data(self._cells(view[slice(*flagged[at, :2])]))]
        if not dropped:
            return found
        flagged[dropped, 2] = BLANK
        return found._replace(
            ends=np.delete(found.ends, np.searchsorted(found.ends, flagged[dropped, 1] + 1))
        )

    def clear(self, text: Any, place: Callable[[int], str] | None) -> np.ndarray:
        """Turn what is not data into blank lines, in place, and return the ends of the rows.

        Given the `place` of each row, refuse the first that would be misread.
        """
        found, view = self.rows(text), memoryview(text)
        if place and (fault := self._first_fault(view, found)):
            raise StreamclfError(f"{place(fault[0])}: {fault[1]}")
        for start, stop, _ in found.flagged[found.flagged[:, 2] == BLANK].tolist():
            view[start:stop] = b"\n" * (stop - start)
        return found.ends

    def misquotes(self, head: Head) -> bool:
        text = head.text.encode() + b"\n" * head.whole
        found = row_ends(text, self.syntax)
        if found.quoted:
            unclosed = text[found.ends[-1] if len(found.ends) else 0 : found.size]
            if head.whole or self._swallowed(unclosed) >= _LIKE_ROWS_AMONG_QUOTES:
                return True
        return self._first_fault(memoryview(text), found) is not None

    def _first_fault(self, text: memoryview, found: Scanned) -> tuple[int, str] | None:
        for start, stop, reason in found.flagged.tolist():
            row, fault = text[start:stop], ""
            if reason == MISESCAPED:
                fault = "a backslash seems to escape a quote. Give --quote '\\\"', or mend the row."
            elif reason == MULTILINE and (lines := self._swallowed(bytes(row))):
                fault = (
                    f"a quote makes one field of {lines:,} lines that look like rows. {QUOTE_ADVICE} "
                    "If the field is meant so, give --quote '\"'."
                )
            elif reason == KEYWORD and self.shape.is_reordered_header(self._cells(row)):
                fault = "a header with the columns in another order. Give its rows as a file of their own."
            if fault:
                return int(np.searchsorted(found.ends, start, "right")), fault
        return None

    def _swallowed(self, row: bytes) -> int:
        """The number of lines in this row if they are rows themselves, and otherwise 0."""
        separator = self.syntax.separator
        if self.like_rows is None or row.count(separator.encode()) < 2 * (len(self.shape.columns) - 1):
            return 0
        lines = list(filter(None, row.splitlines()))
        compared = [line.decode(errors="replace").split(separator) for line in lines[:_LINES_COMPARED]]
        count = self.shape.count_rows(compared)
        if count < _LIKE_ROWS or 3 * count < 2 * len(compared):
            return 0
        beyond_chance = count >= self.like_rows and (count == len(compared) or self.like_rows == _LIKE_ROWS)
        return len(lines) if beyond_chance or not _is_well_formed(row, self.syntax) else 0

    def _cells(self, line: memoryview) -> list[str]:
        return split_line(str(line, "utf-8-sig", "replace"), self.syntax)


def screen_for(head: Head, syntax: Syntax, shape: Shape, stated: bool) -> Screen:
    """`stated` is whether the user gave the quote."""
    if stated:
        return Screen(syntax, shape, None)
    return Screen(syntax, shape, _LIKE_ROWS if _can_ignore_quotes(head, syntax) else _LIKE_ROWS_AMONG_QUOTES)


def choose_quoting(head: Head, separator: str) -> Syntax:
    """The usual quoting, unless it misreads the head and another does not."""
    usual = Syntax(separator)
    if '"' not in head.text:
        return usual
    records, _ = head.records(usual, _LINES_COMPARED)
    if len(records) < _LINES_COMPARED // 2 and _can_ignore_quotes(head, usual):
        records, _ = head.records(usual.with_quote("none"), _LINES_COMPARED)
    if len(records) < 2:
        return usual
    screen = screen_for(head, usual, Shape.of(records[1:], usual_width(records)), stated=False)
    if not screen.misquotes(head):
        return usual
    escaped = replace(usual, backslash=True)
    if '\\"' in head.text and not replace(screen, syntax=escaped).misquotes(head):
        return escaped
    return usual.with_quote("none") if _can_ignore_quotes(head, usual) else usual


def _can_ignore_quotes(head: Head, syntax: Syntax) -> bool:
    """Whether the lines are all as wide without quoting, and no column is quoted as a rule."""
    if '"' not in head.text:
        return True
    lines = [line.split(syntax.separator) for line in re.split("[\r\n]+", head.text)[:-1] if line.strip()]
    width = usual_width(lines) if lines else 0
    lines = lines[next((at for at, line in enumerate(lines) if len(line) == width), 0) :]
    if width < 2 or any(len(line) != width for line in lines):
        return False
    columns = zip(*lines, strict=True)
    return all(2 * sum(cell.startswith('"') for cell in cells) < len(cells) for cells in columns)


def _is_well_formed(row: bytes, syntax: Syntax) -> bool:
    """Whether each quoted field ends where its quote closes."""
    quote, separator = re.escape(syntax.quote or ""), re.escape(syntax.separator)
    inside = rf"\\.|[^\\{quote}]" if syntax.backslash else f"[^{quote}]"
    field = f"(?:{quote}(?:{inside}|{quote}{quote})*+{quote}|(?!{quote})[^{separator}]*+)"
    return bool(re.fullmatch(f"{field}(?:{separator}{field})*+".encode(), row, re.DOTALL))
