"""Python's own values as a table. Text and numbers need no pandas, and little Python for each cell."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streamclf.reading.names import folded

Record = Mapping[str, Any]

_NUMBERS = frozenset({type(None), int, float})
_PLAIN = _NUMBERS | {str, bool}
_EXACT_INTEGERS = 2**53  # In a float64.


def record_cells(rows: Sequence[Record], columns: Sequence[str], context: Record) -> dict[str, list[Any]]:
    """Of those `columns` that are given at all: each row's own cell, or else the context's, or else None."""
    own = set().union(*rows)
    if others := own.union(context).difference(columns):
        by_folded = {folded(name): name for name in columns}
        matches = {key: by_folded.get(folded(str(key))) for key in sorted(others, key=str)}
        if respelt := {key: name for key, name in matches.items() if name is not None}:
            context, *rows = (
                {respelt[key]: row[key] for key in respelt if key in row} | dict(row)
                for row in (context, *rows)
            )
            own = set().union(*rows)
    shared = {name: context.get(name) for name in columns if name in own or name in context}
    return {
        name: [row.get(name, cell) for row in rows] if name in own else [cell] * len(rows)
        for name, cell in shared.items()
    }


def cells_table(columns: Mapping[str, Sequence[Any]]) -> pa.Table:
    """To score, not to infer roles from: whole numbers come as text, which is how they are hashed."""
    arrays: dict[str, pa.Array] = {}
    texts: list[str] = []
    for name, cells in columns.items():
        kinds = set(map(type, cells))
        if not kinds <= _PLAIN:
            from streamclf.reading.memory import to_column  # Imports pandas.

            arrays[name] = to_column(cells)
        elif float in kinds and kinds <= _NUMBERS and (numbers := _floats(cells, int in kinds)) is not None:
            arrays[name] = numbers
        else:
            texts += cells if kinds == {str} else ["" if cell is None else f"{cell}" for cell in cells]
    text, rows = text_column(texts), max(map(len, columns.values()), default=0)
    for place, name in enumerate([name for name in columns if name not in arrays]):
        arrays[name] = text.slice(place * rows, rows)
    return pa.Table.from_arrays([arrays[name] for name in columns], list(columns))


def _floats(cells: Sequence[Any], has_integers: bool) -> pa.Array | None:
    """Typed, since as text 1.234 is a thousand to a model of a file that groups digits with points."""
    if has_integers and any(type(cell) is int and abs(cell) > _EXACT_INTEGERS for cell in cells):
        return None
    values = np.array(cells, np.float64)
    buffers = [np.packbits(values == values, bitorder="little"), values]
    return pa.Array.from_buffers(pa.float64(), len(values), [*map(pa.py_buffer, buffers)])


def text_column(texts: list[str]) -> pa.Array:
    joined = "".join(texts)
    data = joined.encode(errors="replace")
    sized = texts if len(data) == len(joined) else [text.encode(errors="replace") for text in texts]
    offsets = np.zeros(len(texts) + 1, np.int32)
    np.cumsum(np.fromiter(map(len, sized), np.int32, len(texts)), out=offsets[1:])
    return pa.Array.from_buffers(pa.binary(), len(texts), [None, pa.py_buffer(offsets), pa.py_buffer(data)])
