"""The layout of a table's text files, worked out from a sample: separator, header, where the data starts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import Any, Protocol

import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.reading.grammar import (
    ANY_NUMBER,
    COMMA_DECIMAL,
    COMMA_GROUPED,
    COMMA_UNCLEAR,
    POINT_DECIMAL,
    POINT_UNCLEAR,
    is_number,
)
from streamclf.reading.head import Head, Record, Shape, is_informative, number_form, split_line, usual_width
from streamclf.reading.inflating import Text
from streamclf.reading.names import Fields, check_width, field_names
from streamclf.reading.options import MAX_ROW_BYTES, Reading
from streamclf.reading.screening import Screen, choose_quoting, screen_for
from streamclf.reading.styles import Style, styles_of
from streamclf.reading.syntax import QUOTE_ADVICE, Syntax

_OTHER_SEPARATORS = "\t;|\x01"
_RARE_SEPARATORS = " :~^"  # They are more often part of a cell.
_LONG_SEPARATOR = re.compile(r"::+|~\|~|\^\^+|~~+|  +")
_TAIL_BYTES = 1 << 13
_HEAD_BYTES = 1 << 18
_HEAD_LINES = 40
_LEAST_ROWS = 4  # Of each file, however many there are.
_RECORDS_COMPARED = 200
_RECORDS_SEARCHED = 5000

_MAX_TITLE_LINES = 30
_RULE = re.compile(r"[-=:+_ ]*")
_PLACEHOLDER = re.compile(r"(\w|_c|col|column|var|field|unnamed:)?[ _]?\d*|\w", re.IGNORECASE)


class LineParser(Protocol):
    """Of a format that is not delimited. `reading.lines` has them."""

    @property
    def fields(self) -> Fields: ...

    @property
    def suffix(self) -> str:
        """The usual one of such a file."""

    @property
    def roles(self) -> dict[str, Any]:
        """The settings of a spec that the format itself gives."""
        return {}

    def parse(self, text: pa.Buffer, rows: int, fields: Sequence[int]) -> tuple[list[Any], dict[int, str]]:
        """An Arrow column for each of these distinct fields, and what is wrong with each malformed row."""


@dataclass(frozen=True)
class Layout:
    screen: Screen
    fields: Fields
    skip_bad_rows: bool
    style: Style = field(default_factory=Style)
    parser: LineParser | None = None  # None for delimited text.

    @property
    def syntax(self) -> Syntax:
        return self.screen.syntax

    @property
    def separator(self) -> str:
        return self.syntax.separator

    @property
    def suffix(self) -> str:
        return self.parser.suffix if self.parser else ".tsv" if self.separator == "\t" else ".csv"


@dataclass(frozen=True)
class TextFile:
    text: Text
    layout: Layout
    start: int  # Offset of the first row of data.
    row_bytes: int  # Mean length of the first rows; 0 if there are none.

    @property
    def name(self) -> str:
        return self.text.file.name

    @property
    def size(self) -> int:
        return self.text.file.size

    @property
    def fields(self) -> Fields:
        return self.layout.fields


@dataclass(frozen=True)
class _Sampled:
    """A file whose layout does not yet say how numbers are written."""

    file: TextFile
    above: str  # All that stands above the first row.
    has_header: bool
    rows: list[Record]


def describe(texts: Sequence[Text], options: Reading) -> list[TextFile]:
    """Like files get one layout. The sample is the head of the first, and as much again from all the rest."""
    sampled = [_infer_layout(text, options) for text in texts[:1]]
    for text in texts[1:]:
        last, size = sampled[-1], _HEAD_BYTES // (len(texts) - 1)
        found = _reuse_layout(last, text, size, options) or _infer_layout(text, options)
        kept = max(size // max(found.file.row_bytes, 1), _LEAST_ROWS)
        sampled.append(replace(found, rows=found.rows[:kept]))
    rows: dict[Layout, list[Record]] = defaultdict(list)
    for each in sampled:
        rows[each.file.layout] += each.rows
    found_styles = styles_of([(own.separator, own.fields, rows[own]) for own in rows], options)
    styled = {own: replace(own, style=style) for own, style in zip(rows, found_styles, strict=True)}
    return [replace(each.file, layout=styled[each.file.layout]) for each in sampled]


def row_too_long(place: str) -> StreamclfError:
    return StreamclfError(
        f"{place}: a row is longer than the limit of {MAX_ROW_BYTES >> 20} MB. Is a quote left open? "
        + QUOTE_ADVICE
    )


def _infer_layout(text: Text, options: Reading) -> _Sampled:
    name = text.file.name
    head = Head.read(text, _HEAD_BYTES, _HEAD_LINES)
    head.refuse_other_formats(name)
    separator = options.separator or _choose_separator(head, options)
    syntax = Syntax(separator).with_quote(options.quote) if options.quote else choose_quoting(head, separator)
    records, ends = head.records(syntax, _RECORDS_SEARCHED)
    if not records:
        if head.whole:
            raise StreamclfError(f"{name}: the file is empty.")
        raise row_too_long(f"{name}, line 1")
    check_width(usual_width(records), name)
    _check_format(records[:_RECORDS_COMPARED], syntax, name)

    titles, has_header = find_header(records[:_RECORDS_COMPARED], options.names)
    named, lines = (
        header_lines(records[titles:_RECORDS_COMPARED], options.optional_name) if has_header else (0, 0)
    )
    first, header = titles + lines, records[titles + named] if has_header else []
    shape = Shape.of(records[first:], usual_width(records), records[:first], header)
    shape = shape.with_footer(_last_record(text, head, syntax))
    rows = list(filter(shape.is_data, records[first:]))
    written = _fit_header(header, rows) if has_header else _given_names(rows, options, name)
    screen = screen_for(head, syntax, shape, stated=options.quote is not None)
    layout = Layout(screen, field_names(written, name), options.skip_bad_rows)
    above = head.text[: ends[first - 1] if first else 0]
    row_bytes = (ends[-1] - len(above)) // len(rows) if rows else 0 if head.whole else len(head.text)
    file = TextFile(text, layout, head.bom_bytes + len(above.encode()), row_bytes)
    return _Sampled(file, above, has_header, rows)


def _reuse_layout(known: _Sampled, text: Text, size: int, options: Reading) -> _Sampled | None:
    """The file as laid out like the `known` one, if it starts in the same way and has rows as wide."""
    layout, above = known.file.layout, known.above
    head = Head.read(text, known.file.start + size + 1, len(above.splitlines()) + _LEAST_ROWS)
    if not (known.rows and head.text.startswith(above)):
        return None
    if '"' in head.text and not options.quote and (not layout.syntax.quote or layout.screen.misquotes(head)):
        return None
    rows, ends = replace(head, text=head.text[len(above) :]).records(layout.syntax, _RECORDS_SEARCHED)
    rows = list(filter(layout.screen.shape.is_data, rows))
    if not rows or {len(rows[0]), usual_width(rows)} != {len(layout.fields)}:
        return None
    if not known.has_header and find_header(rows[:_RECORDS_COMPARED], options.names) != (0, False):
        return None
    shape = layout.screen.shape.with_footer(_last_record(text, head, layout.syntax))
    layout = replace(layout, screen=replace(layout.screen, shape=shape))
    file = TextFile(text, layout, head.bom_bytes + len(above.encode()), ends[-1] // len(rows))
    return replace(known, file=file, rows=rows)


def _last_record(text: Text, head: Head, syntax: Syntax) -> Record:
    """Empty where the end of the file is costly to reach."""
    tail = head.text[-_TAIL_BYTES:] if head.whole else ""
    if not tail and text.plain and text.file.local:
        with text.file.open() as stream:
            stream.seek(max(text.file.size - _TAIL_BYTES, 0))
            tail = stream.read().decode(errors="replace")
    lines = tail.rstrip(" \t\r\n" + syntax.separator).splitlines()
    return split_line(lines[-1], syntax) if len(lines) > 1 else []


def _check_format(records: list[Record], syntax: Syntax, name: str) -> None:
    """Name the formats that would otherwise pass for a table of one column."""
    lines = [record[0] for record in records if len(record) == 1]
    if len(lines) < 2 or 2 * len(lines) <= len(records):
        return

    def splits(separator: str) -> bool:
        pieces = [re.split(separator, line.strip()) for line in lines]
        return all(len(each) == usual_width(pieces) > 1 for each in pieces)

    if all(syntax.separator in line for line in (syntax.separator.join(records[0]), *lines)):
        raise quoted_whole(name)
    if len(records[0]) == 1 and (found := _LONG_SEPARATOR.search(lines[0].strip())):
        aligned = found[0].isspace()
        if splits(" +" if aligned else re.escape(found[0])):
            form = "aligned with spaces" if aligned else f"separated by {found[0]!r}"
            raise StreamclfError(f"{name}: the fields are {form}. Put one tab or comma between them instead.")


def quoted_whole(place: str) -> StreamclfError:
    return StreamclfError(
        f"{place}: whole rows are in quotes, as a spreadsheet saves a file that it opened as one column. "
        "Split them there (Text to Columns) and save again, or use the original file."
    )


def _choose_separator(head: Head, options: Reading) -> str:
    """The separator under which the first records look most like a table.

    `csv.Sniffer` is misled by a title and by decimal commas, so each candidate is tried with `csv.reader`.
    """
    stated = Syntax().with_quote(options.quote or '"')

    def records_under(separator: str) -> list[Record]:
        return head.records(replace(stated, separator=separator), _RECORDS_COMPARED)[0]

    def is_plainly_table(separator: str) -> bool:
        records = records_under(separator)
        regular = len({len(record) for record in records}) == 1 and all(records[0][1:])
        return regular and len(records[0]) > 1 and any(map(is_number, records[-1]))

    def preference(separator: str) -> tuple[float, ...]:
        records = records_under(separator)
        width = usual_width(records) if records else 0
        if width < 2:
            return 0, bool(records) and len(records[0]) > 1
        regular = sum(len(record) == width for record in records) / len(records)
        titles, has_header = find_header(records, options.names)
        has_names = len(records[titles]) > 1 and (has_header or len(options.names) - width in (0, 1))
        decimals = separator != "," and _has_decimal_commas(records)
        return 1, has_names, regular >= 0.8, decimals and regular >= 0.8, -titles, regular, width

    found = [
        separator for separator in _OTHER_SEPARATORS if separator in head.text and separator != stated.quote
    ]
    best = max([",", *found], key=preference) if found else ","
    if best in head.text.lstrip().partition("\n")[0] or preference(best)[:2] == (1, True):
        return best
    rare = (separator for separator in _RARE_SEPARATORS if separator != stated.quote)
    return next(filter(is_plainly_table, rare), best)


def _has_decimal_commas(records: Sequence[Record]) -> bool:
    def shows(flags: int, mark: str) -> bool:
        return any(number_form(cell, ANY_NUMBER)[0] & flags for cell in chain(*records) if mark in cell)

    # 1,234 could be either; a decimal point or a 1,234,567 elsewhere in the file settles it.
    return shows(COMMA_DECIMAL, ",") or (
        shows(COMMA_UNCLEAR, ",")
        and not (shows(POINT_DECIMAL | POINT_UNCLEAR, ".") or shows(COMMA_GROUPED, ","))
    )


def _fit_header(header: Record, rows: list[Record]) -> list[str]:
    """One name per field, blank for a field that is not a column."""
    names = [name.strip() for name in header]
    names = [name[1:-1] if len(name) > 1 and name[0] == name[-1] == '"' else name for name in names]
    longer = [row for row in rows if len(row) == len(names) + 1]
    if len(longer) > 1 and len(longer) > 0.9 * len(rows):
        if not any(row[-1].strip() for row in longer):
            names = [*names, ""]
        elif names[0] and len({row[0] for row in longer}) == len(longer):
            names = ["", *names]
    # Unnamed fields at the left are an index. Elsewhere they are columns if they hold anything.
    first_named = next((at for at, name in enumerate(names) if name), len(names))
    for at in range(first_named, len(names)):
        if not names[at] and any(row[at].strip() for row in rows if len(row) == len(names)):
            names[at] = f"column_{at + 1}"
    return names


def _given_names(rows: list[Record], options: Reading, file: str) -> list[str]:
    names, width = list(options.names), usual_width(rows)
    if not names:
        raise StreamclfError(
            f"{file}: there seems to be no header: the first row looks like data. "
            "Add a line of column names, or give them with --spec."
        )
    if width == len(names) - 1 and options.optional_name in names:
        names.remove(options.optional_name)
    if width != len(names):
        raise StreamclfError(f"{file}: has no header and {width} fields, but {len(names)} names were given.")
    return names


def find_header(records: Sequence[Record], names: Sequence[str]) -> tuple[int, bool]:
    """The number of title records, and whether the record after them is a header rather than data."""
    width = usual_width(records)
    top = records[: _MAX_TITLE_LINES + 1]
    first = next((at for at, record in enumerate(top) if len(record) == width and not _is_padded(record)), 0)
    below = [record for record in records[first + 1 :] if len(record) == width]
    if len(below) > 1 and _is_subheader(below[0], below[1:]):
        below = below[1:]
    is_header = _is_header(records[first], below, names)
    if first == 0:
        return 0, is_header
    above = records[first - 1]
    # R writes no name over its row names, and some programs end every row but the header with a separator.
    if len(above) == width - 1 > 1 and not _is_padded(above):
        plainly_header = is_header and _names_over_numbers(records[first], below) > 0
        if not plainly_header and _is_header(above, [], names):
            return first - 1, True
    if is_header and all(_may_be_title(record, width) for record in records[:first]):
        return first, True
    # What stands above is too full for a title, so it is a header or a row that does not fit the rest.
    start = next((at for at in range(first) if _filled(records[at]) > 1 or is_number(records[at][0])), first)
    return start, _is_header(records[start], below if start == first else [], names)


def header_lines(records: Sequence[Record], label: str | None) -> tuple[int, int]:
    """Given the records from a header's first line on: which line has the names, and how many there are.

    The others hold units, descriptions, placeholders such as X1, or a rule of dashes.
    """
    count = 1
    while count < min(len(records) - 1, 3) and _is_subheader(records[count], records[count + 1 :]):
        count += 1

    def preference(at: int) -> tuple[bool, ...]:
        names = [cell.strip().casefold() for cell in records[at]]
        distinct = len(set(names)) == len(names) and not any(map(_RULE.fullmatch, names[1:]))
        placeholders = all(map(_PLACEHOLDER.fullmatch, names)) and any(name[-1:].isdigit() for name in names)
        has_label = label is not None and label.strip().casefold() in names
        return has_label, distinct and (at == 0 or bool(names[0])), at == 0 or distinct, not placeholders

    return max(range(count), key=preference), count


def _is_subheader(record: Record, below: Sequence[Record]) -> bool:
    below = [other for other in below if len(other) == len(record) and other != record]
    cells = [cell.strip() for cell in record]
    if not below or any(map(is_number, cells)):
        return False
    if all(map(_RULE.fullmatch, cells)):
        return len(cells) > 1 and "-" in "".join(cells).replace("=", "-")
    # A word over numbers could be an odd cell in a row of data, whose other cells then look like the rest.
    recurring = sum(
        is_informative(cell) and any(row[at].strip() == cell for row in below)
        for at, cell in enumerate(cells)
    )
    return len(cells) > 1 and _names_over_numbers(record, below) > recurring + _like_values(record, below)


def _like_values(record: Record, below: Sequence[Record]) -> int:
    """How many cells have digits where some value below them has, as ids and dates do."""

    def outline(cell: str) -> str:
        return re.sub(r"\d+", "0", cell.strip())

    return sum(
        "0" in outline(cell) and any(outline(row[at]) == outline(cell) for row in below[:50])
        for at, cell in enumerate(record)
    )


def _is_header(record: Record, below: Sequence[Record], names: Sequence[str]) -> bool:
    cells = [cell.strip() for cell in record]
    known = {name.casefold() for name in names}
    if 2 * sum(cell.casefold() in known for cell in cells) > len(cells):
        return True
    below = [other for other in below if other != record]  # Files joined with `cat` repeat their header.
    numbers = [cell for cell in cells if is_number(cell)]
    named = _names_over_numbers(record, below)
    if named and not numbers:
        return True
    recurring = sum(
        any(other[at].strip() == cell for other in below)
        for at, cell in enumerate(cells)
        if cell and not is_number(cell)
    )
    if not numbers:
        if any(cell.casefold() in known for cell in cells):
            return 2 * recurring <= len(cells)
        if names and _like_values(record, below):
            return False
        # A name may turn up once among its own values, but a label or a category does so again and again.
        repeats = (sum(row[at].strip() == cell for row in below) for at, cell in enumerate(cells) if cell)
        return 2 * recurring <= len(cells) and max(repeats, default=0) < (1 if names else 3)
    # Numbers can be names too: years, pixels, the 0, 1, 2 that pandas gives.
    counting = all(number.isdecimal() and len(number) < 9 for number in numbers) and all(
        int(left) < int(right) for left, right in pairwise(numbers)
    )
    if named:
        return counting or named >= len(numbers)
    if len(numbers) == _filled(record):
        return len(numbers) > 2 and numbers == [str(at) for at in range(len(numbers))]
    return counting and not recurring and len(below) >= 20 and not names


def _names_over_numbers(record: Record, below: Sequence[Record]) -> int:
    """How many cells are words at the top of a column of numbers."""
    count = 0
    for at, cell in enumerate(record):
        if is_informative(cell) and not is_number(cell):
            values = filter(is_informative, (other[at] for other in below[:50]))
            count += is_number(next(values, "")) and all(map(is_number, values))
    return count


def _may_be_title(record: Record, width: int) -> bool:
    return record[0].startswith("#") or _filled(record) <= max(3, width // 2)


def _is_padded(record: Record) -> bool:
    """A spreadsheet fills its title and the empty lines under it with separators."""
    if len(record) == 1 or _filled(record[1:]) or is_number(record[0]):
        return False
    return len(record) > 2 or not record[0] or " " in record[0].strip() or record[0] == "sep="


def _filled(record: Record) -> int:
    return sum(bool(cell.strip()) for cell in record)
