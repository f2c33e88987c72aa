"""Columns of text as numbers, where that changes no token: `001` and a 20-digit id stay text."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from streamclf.errors import StreamclfError
from streamclf.reading.grammar import MISSING_WORDS
from streamclf.reading.source import Batch
from streamclf.reading.styles import plain_numbers

# An int64 holds every number of 18 digits, and a float64 of 15. "12e345", with no sign, is a hexadecimal id.
_PATTERNS = {
    pa.int64(): r"^-?(0|[1-9]\d{0,17})$",
    pa.float64(): r"^-?((0|[1-9]\d{0,14})(\.\d*([eE]\d\d?)?|(\.\d*)?[eE][-+]\d\d?)?|\.\d+|inf)$",
}


def number_type(sample: Batch, name: str) -> pa.DataType:
    """The first type that holds every cell of the column, or else the type that it has."""
    column = sample.table.column(name)
    if column.type == pa.string():
        cells = _cells(sample, name)
        for kind, pattern in _PATTERNS.items():
            if pc.all(pc.match_substring_regex(cells, pattern)).as_py():
                return kind
    return column.type


def as_type(batch: Batch, name: str, kind: pa.DataType) -> pa.ChunkedArray:
    column = batch.table.column(name)
    if column.type != pa.string() or kind not in _PATTERNS:
        return column.cast(kind)
    cells = _cells(batch, name)
    row = pc.index(pc.match_substring_regex(cells, _PATTERNS[kind]), False).as_py()
    if row >= 0:
        raise StreamclfError(
            f"{batch.place(row)}: column {name!r} is read as {kind}, which cannot hold "
            f"{column[row].as_py()[:40]!r} as written. Pass dtype={{{name!r}: str}} to read(), "
            "or float for fractions."
        )
    return cells.cast(kind)


def _column(batch: Batch, name: str) -> pa.ChunkedArray:
    return plain_numbers(replace(batch, table=batch.table.select([name]))).table.column(0)


def _cells(batch: Batch, name: str) -> pa.ChunkedArray:
    cells = pc.ascii_trim_whitespace(_column(batch, name))
    missing = MISSING_WORDS if batch.style.missing is None else batch.style.missing
    blank = pc.is_in(cells, pa.array(["", *missing]))
    if batch.decimal_comma:
        cells = pc.replace_substring(cells, ",", ".")
    return pc.if_else(blank, None, cells)
