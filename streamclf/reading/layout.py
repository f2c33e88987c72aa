"""The layout of a text file, worked out from its first rows: separator, names, where the data starts."""

import codecs
import csv
import io
import re
from dataclasses import dataclass

from streamclf.errors import StreamclfError
from streamclf.reading.header import Record, find_header, usual_width
from streamclf.reading.inflating import Text, wrong_encoding
from streamclf.reading.names import Fields, check_width, field_names
from streamclf.reading.options import MAX_COLUMNS, MAX_ROW_BYTES, ReadOptions
from streamclf.reading.styles import dressed_fields, has_decimal_commas

_OTHER_SEPARATORS = "\t;|"
_HEAD_BYTES = 1 << 18
_ENOUGH_LINES = 40
_RECORDS_COMPARED = 200
_RECORDS_SEARCHED = 5000

_OTHER_FORMAT = re.compile(r'\s*(\{\s*"|\[\s*[\[{]|<[?!]|<html|%PDF|version https://git-lfs)', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    fields: Fields
    decimal_comma: bool
    skip_bad_rows: bool
    dressed: tuple[tuple[int, str], ...] = ()  # Fields with numbers such as 1,234, and their marks.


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


def describe(text: Text, options: ReadOptions) -> TextFile:
    name = text.file.name
    head, whole = _read_head(text)
    bom = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    sample = _decode(head[bom:], whole, text)
    separator = options.separator or _choose_separator(sample, whole, options)
    records, ends = _split(sample, separator, whole, _RECORDS_SEARCHED)
    if not records:
        if whole:
            raise StreamclfError(f"{name}: the file is empty.")
        raise row_too_long(f"{name}, line 1")
    check_width(usual_width(records), name)

    titles, has_header = find_header(records[:_RECORDS_COMPARED], options.names)
    first = titles + has_header
    rows = records[first:]
    written = _fit_header(records[titles], rows) if has_header else _given_names(rows, options, name)
    decimal_comma = separator != "," and has_decimal_commas(rows)
    fields, verbatim = field_names(written, name), (options.verbatim or "").casefold()
    found = dressed_fields(rows, len(fields), separator, decimal_comma)
    dressed = tuple((at, marks) for at, marks in found.items() if (fields[at] or "").casefold() != verbatim)
    layout = Layout(separator, fields, decimal_comma, options.skip_bad_rows, dressed)
    start = ends[first - 1] if first else 0
    row_bytes = (ends[-1] - start) // len(rows) if rows else 0 if whole else len(head)
    return TextFile(text, layout, bom + len(sample[:start].encode()), row_bytes)


def row_too_long(place: str) -> StreamclfError:
    return StreamclfError(
        f"{place}: a row is longer than the limit of {MAX_ROW_BYTES >> 20} MB. Is a quote left open?"
    )


def _read_head(text: Text) -> tuple[bytes, bool]:
    """The first lines, and whether they are all that there is."""
    head = b""
    with text.open() as stream:
        while block := stream.read(max(_HEAD_BYTES, len(head))):
            head += block
            lines = max(head.count(b"\n"), head.count(b"\r"))
            if len(head) >= _HEAD_BYTES and (lines >= _ENOUGH_LINES or len(head) >= MAX_ROW_BYTES):
                return head, False
    return head, True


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
    if _OTHER_FORMAT.match(sample):
        raise StreamclfError(f"{name}: not a table in CSV or Parquet; it starts with {sample[:24]!r}.")
    return sample


def _split(sample: str, separator: str, whole: bool, limit: int) -> tuple[list[Record], list[int]]:
    """The first whole records, and the offset in `sample` just past each."""
    if csv.field_size_limit() < len(sample):
        csv.field_size_limit(len(sample))  # One setting for the whole process, so it is only ever raised.
    lines = io.StringIO(sample, newline="")
    records: list[Record] = []
    ends = []
    start = 0
    for record in csv.reader(lines, delimiter=separator):
        end = lines.tell()
        if len(records) == limit or (end == len(sample) and not whole):
            break
        blank = len(record) < 2 and not sample[start:end].strip(" \t\r\n")
        start = end
        if not blank:
            records.append(record)
            ends.append(end)
            if len(record) > MAX_COLUMNS:
                break
    return records, ends


def _choose_separator(sample: str, whole: bool, options: ReadOptions) -> str:
    """The separator under which the first records look most like a table.

    `csv.Sniffer` is misled by a title and by decimal commas, so each candidate is tried with `csv.reader`.
    """

    def merit(separator: str) -> tuple[float, ...]:
        records, _ = _split(sample, separator, whole, _RECORDS_COMPARED)
        width = usual_width(records) if records else 0
        if width < 2:
            return 0, bool(records) and len(records[0]) > 1
        regular = sum(len(record) == width for record in records) / len(records)
        titles, has_header = find_header(records, options.names)
        has_names = len(records[titles]) > 1 and (has_header or len(options.names) - width in (0, 1))
        decimals = separator != "," and has_decimal_commas(records)
        return 1, has_names, regular >= 0.8, decimals and regular >= 0.8, -titles, regular, width

    others = [separator for separator in _OTHER_SEPARATORS if separator in sample]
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
