"""The first lines of a text file, and the records that they make under a separator."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from streamclf.errors import StreamclfError
from streamclf.reading.header import Record
from streamclf.reading.inflating import Text, wrong_encoding
from streamclf.reading.options import MAX_COLUMNS, MAX_ROW_BYTES
from streamclf.reading.syntax import Syntax

_ARFF = re.compile(r"(\s*%.*\n)*+\s*@relation\s", re.IGNORECASE)
_OTHER_FORMAT = re.compile(r'\s*(\{\s*"|\[\s*[\[{]|<[?!]|<html|%PDF|version https://git-lfs)', re.IGNORECASE)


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
    if _ARFF.match(sample):
        raise StreamclfError(
            f"{name}: a Weka ARFF file, not a table in CSV or Parquet. Save it as CSV, or replace everything "
            "down to @data with a line of column names."
        )
    if _OTHER_FORMAT.match(sample):
        raise StreamclfError(f"{name}: not a table in CSV or Parquet; it starts with {sample[:24]!r}.")
    return sample
