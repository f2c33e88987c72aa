"""Text with no header, in which each line names its own columns: JSON Lines and the sparse formats.

Such files are scanned, sliced and streamed as delimited text without quotes is. Only the parser differs.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from streamclf.reading.head import Head, Record, Shape
from streamclf.reading.inflating import Text
from streamclf.reading.jsonlines import JsonLines, is_json_lines
from streamclf.reading.layout import Layout, LineParser, Style, TextFile, row_too_long
from streamclf.reading.names import check_width
from streamclf.reading.options import Reading
from streamclf.reading.screening import Screen
from streamclf.reading.sparse import SparseLines, sparse_format
from streamclf.reading.syntax import Syntax

_HEAD_BYTES = 1 << 20  # Of all the files together.
_STRETCH_BYTES = 1 << 14
_LEAST_LINES = 8
_GROWTH = 1.0625  # From the offset of one stretch to that of the next.
_LINE = re.compile(r"[^\r\n]+")


@dataclass(frozen=True)
class _Comments(Shape):
    """Every line is a row, unless its first word is "#"."""

    @cached_property
    def keywords(self) -> frozenset[str]:
        return frozenset("#")

    def is_data(self, record: Record) -> bool:
        return False


_SCREEN = Screen(Syntax(" ", quote=None), _Comments(()), None)


def describe_lines(texts: Sequence[Text], options: Reading) -> list[TextFile] | None:
    """None unless the first file is in one of these formats. All the files get the same columns."""
    if not texts or options.separator:
        return None
    first = _lines(Head.read(texts[0], _STRETCH_BYTES, _LEAST_LINES))
    form = None if options.names else sparse_format(first, texts[0].file.name, options.trained)
    if form is None and not is_json_lines(first):
        return None
    size = max(_HEAD_BYTES // len(texts), _STRETCH_BYTES)
    places, samples = [], []
    for text in texts:
        head = Head.read(text, size, _LEAST_LINES)
        lines = _lines(head)
        if not (lines or head.whole):
            raise row_too_long(f"{text.file.name}, line 1")
        row_bytes = len(head.text) // len(lines) if lines else 0
        places.append((_first_row(head), row_bytes))
        # Columns get added as a log grows. A trained model names its own, which spares inflating a file.
        if text is texts[-1] and not head.whole and (text.plain or not options.trained):
            lines += _later_lines(text, size, max(_STRETCH_BYTES, _LEAST_LINES * row_bytes))
        samples.append(lines)
    parsers: Sequence[LineParser] = (
        JsonLines.for_each(samples, options.trained)
        if form is None
        else [SparseLines.of(form, [line for lines in samples for line in lines], options.trained)]
        * len(texts)
    )
    check_width(len(parsers[0].fields), texts[0].file.name)
    style = Style(missing=options.missing)
    return [
        TextFile(text, Layout(_SCREEN, parser.fields, options.skip_bad_rows, style, parser), *place)
        for text, parser, place in zip(texts, parsers, places, strict=True)
    ]


def _lines(head: Head) -> list[str]:
    lines = _LINE.findall(head.text)
    return _rows(lines if head.whole or head.text.endswith(("\r", "\n")) else lines[:-1])


def _rows(lines: list[str]) -> list[str]:
    return [line for line in lines if line.lstrip(" \t")[:1] not in ("", "#")]


def _first_row(head: Head) -> int:
    """The offset past any comments."""
    above = list(takewhile(lambda line: not _rows([line[0]]), _LINE.finditer(head.text)))
    return head.bom_bytes + (len(head.text[: above[-1].end()].encode()) if above else 0)


def _later_lines(text: Text, start: int, size: int) -> list[str]:
    """The whole lines of the stretches. A stretch of the end has its last line whole too."""
    lines = []
    for stretch in _stretches(text, start, size):
        lines += re.split(r"[\r\n]+", stretch.decode(errors="replace"))[1:-1]
    return _rows(lines)


def _stretches(text: Text, start: int, size: int) -> Iterator[bytes]:
    """Ever further apart, and then the end. They are the same whether or not the file is compressed."""
    wanted = start // size + 1
    if text.plain:
        with text.file.open() as file:
            while wanted * size < text.file.size:
                file.seek(wanted * size)
                yield file.read(size)
                wanted = int(wanted * _GROWTH) + 1
            file.seek(max(text.file.size - size, 0))
            yield file.read(size) + b"\n"
        return
    last: deque[bytes] = deque(maxlen=2)
    with text.open() as stream:
        for number, stretch in enumerate(iter(lambda: stream.read(size), b"")):
            last.append(stretch)
            if number == wanted:
                yield stretch
                wanted = int(wanted * _GROWTH) + 1
    yield b"".join(last)[-size:] + b"\n"
