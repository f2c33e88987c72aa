"""The layout of a table's text files, worked out from a sample: separator, names, where the data starts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from streamclf.errors import StreamclfError
from streamclf.reading.grammar import is_number
from streamclf.reading.head import Head, split_line
from streamclf.reading.header import Record, find_header, header_lines, usual_width
from streamclf.reading.inflating import Text
from streamclf.reading.names import Fields, check_width, field_names
from streamclf.reading.options import MAX_ROW_BYTES, ReadOptions
from streamclf.reading.screening import Screen, choose_quoting, screen_for
from streamclf.reading.shape import Shape
from streamclf.reading.styles import Style, has_decimal_commas, styles_of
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


@dataclass(frozen=True)
class Layout:
    screen: Screen
    fields: Fields
    skip_bad_rows: bool
    style: Style = field(default_factory=Style)

    @property
    def syntax(self) -> Syntax:
        return self.screen.syntax

    @property
    def separator(self) -> str:
        return self.syntax.separator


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


def describe(texts: Sequence[Text], options: ReadOptions) -> list[TextFile]:
    """Like files get one layout. The sample is the head of the first, and as much again from all the rest."""
    sampled = [_work_out(text, options) for text in texts[:1]]
    for text in texts[1:]:
        last, size = sampled[-1], _HEAD_BYTES // (len(texts) - 1)
        found = _like(last, text, size, options) or _work_out(text, options)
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


def _work_out(text: Text, options: ReadOptions) -> _Sampled:
    name = text.file.name
    head = Head.read(text, _HEAD_BYTES, _HEAD_LINES)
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


def _like(known: _Sampled, text: Text, size: int, options: ReadOptions) -> _Sampled | None:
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


def _choose_separator(head: Head, options: ReadOptions) -> str:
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

    def merit(separator: str) -> tuple[float, ...]:
        records = records_under(separator)
        width = usual_width(records) if records else 0
        if width < 2:
            return 0, bool(records) and len(records[0]) > 1
        regular = sum(len(record) == width for record in records) / len(records)
        titles, has_header = find_header(records, options.names)
        has_names = len(records[titles]) > 1 and (has_header or len(options.names) - width in (0, 1))
        decimals = separator != "," and has_decimal_commas(records)
        return 1, has_names, regular >= 0.8, decimals and regular >= 0.8, -titles, regular, width

    found = [
        separator for separator in _OTHER_SEPARATORS if separator in head.text and separator != stated.quote
    ]
    best = max([",", *found], key=merit) if found else ","
    if best in head.text.lstrip().partition("\n")[0] or merit(best)[:2] == (1, True):
        return best
    rare = (separator for separator in _RARE_SEPARATORS if separator != stated.quote)
    return next(filter(is_plainly_table, rare), best)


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


def _given_names(rows: list[Record], options: ReadOptions, file: str) -> list[str]:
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
