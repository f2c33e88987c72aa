"""The layout of a table's text files, worked out from a sample: separator, names, where the data starts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from streamclf.errors import StreamclfError
from streamclf.reading.head import Head
from streamclf.reading.header import Record, find_header, usual_width
from streamclf.reading.inflating import Text
from streamclf.reading.names import Fields, check_width, field_names
from streamclf.reading.options import MAX_ROW_BYTES, ReadOptions
from streamclf.reading.styles import Style, has_decimal_commas, styles_of

_OTHER_SEPARATORS = "\t;|"
_HEAD_BYTES = 1 << 18
_HEAD_LINES = 40
_LEAST_ROWS = 4  # Of each file, however many there are.
_RECORDS_COMPARED = 200
_RECORDS_SEARCHED = 5000


@dataclass(frozen=True)
class Layout:
    separator: str
    fields: Fields
    skip_bad_rows: bool
    style: Style = field(default_factory=Style)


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
        f"{place}: a row is longer than the limit of {MAX_ROW_BYTES >> 20} MB. Is a quote left open?"
    )


def _work_out(text: Text, options: ReadOptions) -> _Sampled:
    name = text.file.name
    head = Head.read(text, _HEAD_BYTES, _HEAD_LINES)
    separator = options.separator or _choose_separator(head, options)
    records, ends = head.records(separator, _RECORDS_SEARCHED)
    if not records:
        if head.whole:
            raise StreamclfError(f"{name}: the file is empty.")
        raise row_too_long(f"{name}, line 1")
    check_width(usual_width(records), name)

    titles, has_header = find_header(records[:_RECORDS_COMPARED], options.names)
    first = titles + has_header
    rows = records[first:]
    written = _fit_header(records[titles], rows) if has_header else _given_names(rows, options, name)
    layout = Layout(separator, field_names(written, name), options.skip_bad_rows)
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
    rows, ends = replace(head, text=head.text[len(above) :]).records(layout.separator, _RECORDS_SEARCHED)
    if not rows or {len(rows[0]), usual_width(rows)} != {len(layout.fields)}:
        return None
    if not known.has_header and find_header(rows[:_RECORDS_COMPARED], options.names) != (0, False):
        return None
    file = TextFile(text, layout, head.bom_bytes + len(above.encode()), ends[-1] // len(rows))
    return replace(known, file=file, rows=rows)


def _choose_separator(head: Head, options: ReadOptions) -> str:
    """The separator under which the first records look most like a table.

    `csv.Sniffer` is misled by a title and by decimal commas, so each candidate is tried with `csv.reader`.
    """

    def merit(separator: str) -> tuple[float, ...]:
        records, _ = head.records(separator, _RECORDS_COMPARED)
        width = usual_width(records) if records else 0
        if width < 2:
            return 0, bool(records) and len(records[0]) > 1
        regular = sum(len(record) == width for record in records) / len(records)
        titles, has_header = find_header(records, options.names)
        has_names = len(records[titles]) > 1 and (has_header or len(options.names) - width in (0, 1))
        decimals = separator != "," and has_decimal_commas(records)
        return 1, has_names, regular >= 0.8, decimals and regular >= 0.8, -titles, regular, width

    others = [separator for separator in _OTHER_SEPARATORS if separator in head.text]
    return max([",", *others], key=merit) if others else ","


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
