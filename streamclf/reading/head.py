"""The first lines of a text file: the records that they make, and what a row of data looks like there."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from streamclf.errors import StreamclfError
from streamclf.reading.grammar import (
    COMMA_GROUPS,
    FORMATTED,
    MAX_NUMBER_LENGTH,
    MISSING_WORDS,
    NEGATIVE,
    PADDED,
    is_number,
    read_number,
)
from streamclf.reading.inflating import Text, wrong_encoding
from streamclf.reading.options import MAX_COLUMNS, MAX_ROW_BYTES
from streamclf.reading.syntax import Syntax

Record = list[str]

_NO_EVIDENCE = {"none", "inf", "-inf", "?", "-", "unknown", "missing", "", *map(str.casefold, MISSING_WORDS)}
_ARFF = re.compile(r"(\s*%.*\n)*+\s*@relation\s", re.IGNORECASE)
_OTHER_FORMAT = re.compile(r'\s*(\{\s*"|\[\s*[\[{]|<[?!]|<html|%PDF|version https://git-lfs)', re.IGNORECASE)

_TOTALS = ("total", "totals", "grand total", "subtotal", "sub-total", "sum", "summe", "gesamt", "totale")
_CELLS = 5000  # That are looked at.
_FEW_VALUES = 12
_LEAST_ROWS = 20  # To tell that a column has few values.
_MOST_NAMES = 100  # That are looked for at the start of a line.
_DATE_OR_CODE = re.compile(r"\W*\d[\d\W]*")  # Digits and punctuation.


@dataclass(frozen=True)
class Head:
    text: str
    whole: bool  # Whether this is all of the file.
    bom_bytes: int  # They come before `text`.

    @staticmethod
    def read(text: Text, size: int, least_lines: int) -> "Head":
        """At least `size` bytes, and more if they have too few lines."""
        head, whole = b"", True
        with text.open() as stream:
            while whole and (block := stream.read(max(size, len(head)))):
                head += block
                lines = max(head.count(b"\n"), head.count(b"\r"))
                whole = len(head) < size or (lines < least_lines and len(head) < MAX_ROW_BYTES)
        bom_bytes = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        return Head(_decode(head[bom_bytes:], whole, text), whole, bom_bytes)

    def refuse_other_formats(self, name: str) -> None:
        if _ARFF.match(self.text):
            raise StreamclfError(
                f"{name}: a Weka ARFF file, not a table in CSV or Parquet. Save it as CSV, or replace "
                "everything down to @data with a line of column names."
            )
        if _OTHER_FORMAT.match(self.text):
            advice = " JSON needs one object on each line, in every file." * (self.text.lstrip()[0] in "[{")
            raise StreamclfError(
                f"{name}: not a table in CSV or Parquet; it starts with {self.text[:24]!r}.{advice}"
            )

    def records(self, syntax: Syntax, limit: int) -> tuple[list[Record], list[int]]:
        """The first whole records, and the offset in `text` just past each."""
        lines = io.StringIO(self.text, newline="")
        records: list[Record] = []
        ends = []
        start = 0
        for record in _reader(lines, syntax, len(self.text)):
            end = lines.tell()
            if len(records) == limit or (end == len(self.text) and not self.whole):
                break
            blank = len(record) <= MAX_COLUMNS and not self.text[start:end].strip(
                " \t\r\n" + syntax.separator
            )
            start = end
            if not blank:
                records.append(record)
                ends.append(end)
                if len(record) > MAX_COLUMNS:
                    break
        return records, ends


def usual_width(records: Sequence[Record]) -> int:
    """The commonest number of fields. A tie goes to the first seen, unless that is one: a title."""
    counts = Counter(map(len, records))
    return max(counts, key=lambda width: (counts[width], width > 1))


def number_form(cell: str, rules: int) -> tuple[int, int, int]:
    """What `read_number` finds in a cell: its flags, how many digits it has, and their exponent."""
    data = cell.strip().encode(errors="replace")
    return read_number(data, 0, len(data), rules, bytearray(MAX_NUMBER_LENGTH))


def is_informative(cell: str) -> bool:
    """Whether a cell says anything about its column's type. Gaps and placeholders occur in any column."""
    return cell.strip().casefold() not in _NO_EVIDENCE


def split_line(line: str, syntax: Syntax) -> Record:
    return next(_reader([line], syntax, len(line)))


def _reader(lines: Iterable[str], syntax: Syntax, size: int) -> Iterator[Record]:
    if csv.field_size_limit() < size:
        csv.field_size_limit(size)  # One setting for the whole process, so it is only raised.
    if syntax.quote is None:
        return csv.reader(lines, delimiter=syntax.separator, quoting=csv.QUOTE_NONE)
    if syntax.backslash:  # `escapechar` would also act outside quotes, and before any character.
        escape, doubled = re.compile(rf"\\[\\{re.escape(syntax.quote)}]"), syntax.quote * 2
        lines = (escape.sub(lambda found: "\\" if found[0][1] == "\\" else doubled, line) for line in lines)
    return csv.reader(lines, delimiter=syntax.separator, quotechar=syntax.quote)


def _decode(head: bytes, whole: bool, text: Text) -> str:
    name = text.file.name
    if 100 * head.count(b"\0", 0, 4096) > min(len(head), 4096):  # A stray one is only part of a cell.
        raise StreamclfError(
            f"{name}: not a table in CSV or Parquet. If it is text, give its --encoding, such as utf-16."
        )
    try:
        sample, _ = codecs.utf_8_decode(head, "strict", whole)
    except UnicodeDecodeError as error:
        line = len(head[: error.start + 1].splitlines())
        raise wrong_encoding(f"{name}, line {line}", text.encoding) from None
    return sample


@dataclass(frozen=True)
class _Column:
    numeric: bool
    always_filled: bool
    values: frozenset[str] | None  # Where there are few.

    @staticmethod
    def of(cells: Sequence[str]) -> "_Column":
        values = {cell.strip() for cell in cells}
        informative = list(filter(is_informative, values))
        numeric = 10 * sum(map(_is_number_like, informative)) >= 9 * len(informative) > 0
        few = len(cells) >= _LEAST_ROWS and len(values) <= min(_FEW_VALUES, len(cells) // 5)
        return _Column(numeric, "" not in values, frozenset(values) if few else None)

    def admits(self, cell: str) -> bool:
        return not self.numeric or _is_number_like(cell) or not is_informative(cell)

    def rules_out(self, cell: str) -> bool:
        """Whether no row of data would have this cell, even far below the first rows."""
        if not cell:
            return self.always_filled
        return not self.admits(cell) or (self.values == {"0", "1"} and _is_sum(cell))


@dataclass(frozen=True)
class Shape:
    columns: tuple[_Column, ...]
    header: tuple[str, ...] = ()  # Like the next, as `_key` gives it.
    not_data: frozenset[tuple[str, ...]] = frozenset()  # The lines above the first row, and a footer.
    totals: tuple[str, ...] = _TOTALS  # Those that are not values of the data.

    @staticmethod
    def of(
        rows: Sequence[Record], width: int, above: Sequence[Record] = (), header: Sequence[str] = ()
    ) -> "Shape":
        rows = [row for row in rows if len(row) == width][: max(_CELLS // width, _LEAST_ROWS)]
        repeated = {_key(record) for record in above if not all(map(is_number, filter(None, record)))}
        firsts = Counter(map(_first_word, rows))
        totals = tuple(word for word in _TOTALS if firsts[word] < 2)
        key = _key(header) if _key(header) in repeated else ()
        rows = [row for row in rows if _key(row) not in repeated]
        rows = [row for row in rows if _first_word(row) not in totals and sorted(_key(row)) != sorted(key)]
        columns = tuple(map(_Column.of, zip(*rows, strict=True) if rows else [()] * width))
        if width == 1 and not columns[0].numeric:  # Its name could be one of its values.
            return Shape(columns, totals=())
        return Shape(columns, key, frozenset(repeated), totals)

    @cached_property
    def keywords(self) -> frozenset[str]:
        """Every line that is not data starts with one of these."""
        firsts = (next(filter(None, key), "") for key in self.not_data)
        own = self.columns[0].values or ()
        names = (name for name in self.header[:_MOST_NAMES] if name not in own and not is_number(name))
        return frozenset((*firsts, *names, *self.totals, *(f"{word}:" for word in self.totals)))

    def is_data(self, record: Record) -> bool:
        first = next(filter(None, map(_plain, record)), "")  # Spares most rows the cost of their key.
        if first in self.keywords and _key(record) in self.not_data:
            return False
        return not (_first_word(record) in self.totals and self._is_totals(record))

    def is_reordered_header(self, record: Record) -> bool:
        key = _key(record)
        return key != self.header and sorted(key) == sorted(self.header)

    def with_footer(self, last: Record) -> "Shape":
        """A last row of totals may have its word in any column."""
        if len(last) != len(self.columns):
            return self
        named = [
            (column, cell.strip())
            for column, cell in zip(self.columns, last, strict=True)
            if _word(cell) in self.totals
        ]
        is_new = any(column.values and cell not in column.values for column, cell in named)
        if named and (self._is_totals(last) or (is_new and _words(last) == 1)):
            return replace(self, not_data=self.not_data | {_key(last)})
        return self

    def count_rows(self, lines: Sequence[Record]) -> int:
        """How many of these lines, which were split with no regard to quotes, read as rows of their own."""
        count = 0
        for line in lines:
            if len(line) == len(self.columns) > 1:
                cells = [
                    pair
                    for pair in zip(self.columns, map(str.strip, line), strict=True)
                    if '"' not in pair[1]
                ]
                if all(column.admits(cell) for column, cell in cells):
                    count += len(lines) > 3 or any(
                        column.numeric or cell in (column.values or ()) for column, cell in cells
                    )
        return count

    def _is_totals(self, record: Record) -> bool:
        """It has one word, otherwise numbers and gaps, and some cell that the data would not have."""
        if len(record) > len(self.columns) or _words(record) > 1:
            return False
        cells = [*map(str.strip, record), *[""] * (len(self.columns) - len(record))]
        return any(map(_Column.rules_out, self.columns, cells))


def _key(record: Sequence[str]) -> tuple[str, ...]:
    """The same for a line that another program saved."""
    cells = list(map(_plain, record))
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)


def _plain(cell: str) -> str:
    return cell.strip(' \t"\ufeff').encode().lower().decode()  # The scanner folds only ASCII letters.


def _first_word(record: Record) -> str:
    return next(filter(None, map(_word, record)), "")


def _words(record: Record) -> int:
    return sum(is_informative(cell) and not _is_number_like(cell) for cell in record)


def _word(cell: str) -> str:
    return cell.strip(" \t:").lower()


def _is_number_like(cell: str) -> bool:
    """A number, or something as unlike a word, such as a date."""
    return bool(_DATE_OR_CODE.fullmatch(cell)) or is_number(cell)


def _is_sum(cell: str) -> bool:
    """Whether this is a number of 10 or more, which no row has in a column of 0 and 1."""
    found, digits, exponent = number_form(cell, FORMATTED | COMMA_GROUPS)
    return bool(found) and not found & (NEGATIVE | PADDED) and digits + exponent > 1
