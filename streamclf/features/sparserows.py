"""Vowpal Wabbit, libsvm and libffm text to items in one kernel, with no Arrow maps in between.

A row's features are hashed as soon as it is cut. The few that are wanted in any other way, such as labels and
numbers, are left for `SparseLines` to make columns of.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from streamclf.features.hashing import seeds_of
from streamclf.features.items import MAX_CELL_ITEMS, Items, item_token
from streamclf.features.segments import signed
from streamclf.jit import borrowed, inlined, kernel
from streamclf.reading.grammar import MAX_NUMBER_LENGTH
from streamclf.reading.names import positions
from streamclf.reading.source import Batch
from streamclf.reading.spans import RawText
from streamclf.reading.sparse import Cut, SparseLines, padded
from streamclf.reading.sparsetext import (
    ITEMS,
    NO_COLUMN,
    NO_NAMESPACE,
    SPARE_BYTES,
    cut_row,
    feature_column,
    most_rows_and_features,
    namespace_column,
    row_start,
)

_LEFT, _DECLINED = -2, -1
_COMMENT = ord("#")
_TINY, _HUGE = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


def fill_items(
    text: RawText, parser: SparseLines, names: tuple[str, ...], others: Sequence[str]
) -> tuple[Batch, Items] | None:
    """The `others` columns, and the items of `names`. None for text that has a fault or is unusual."""
    stored = text.file.text.file.partition.stored(others)
    hashed, left = (positions(parser.fields, own, text.file.name) for own in (names, stored))
    if any(parser.columns[field].kind != ITEMS for field in hashed):
        return None
    data = padded(sum(spans.size + 1 for spans in text.spans))
    text.read_into(data.data[1:])
    rows, most, is_ascii = most_rows_and_features(data)
    if not (is_ascii or _is_utf8(data)):
        return None
    targets = np.column_stack([np.full(len(parser.columns) + 1, NO_COLUMN), parser.has_numbers])
    targets[hashed, 0], targets[left, 0] = range(len(hashed)), _LEFT
    spans, values, ends = np.empty((most, 3), np.int32), np.empty(most), np.zeros(rows + 1, np.int64)
    offsets = np.zeros(rows + 1, np.int64)
    arrays = [np.empty(most, dtype) for dtype in (np.uint32, np.float32, np.uint16)]
    rows = _fill(
        data, parser.form, *parser.slots, targets, seeds_of(names), spans, values, ends, offsets, *arrays
    )
    if rows <= 0:
        return None
    columns = parser.arrays(Cut(data, spans, values, ends[: rows + 1], np.zeros(rows, np.uint8)), left)
    table = pa.Table.from_arrays([*columns, pa.nulls(rows)], [*stored, ""]).select(range(len(stored)))
    return text.batch(table, others), Items(offsets[: rows + 1], *(own[: offsets[rows]] for own in arrays))


def _is_utf8(data: np.ndarray) -> bool:
    try:
        str(data.data, "utf-8")
    except UnicodeDecodeError:
        return False
    return True


@kernel
def _fill(
    data: np.ndarray,
    form: int,
    slots: np.ndarray,
    owners: np.ndarray,
    targets: np.ndarray,
    seeds: np.ndarray,
    spans: np.ndarray,
    values: np.ndarray,
    ends: np.ndarray,
    offsets: np.ndarray,
    tokens: np.ndarray,
    singles: np.ndarray,
    columns: np.ndarray,
) -> int:
    """Return the number of rows, or `_DECLINED`. `spans`, `values` and `ends` get the features left.

    `targets` (columns + 1, 2) has each column's place among the items, `_LEFT` or `NO_COLUMN`, and whether
    features of its namespace are columns of their own.
    """
    data, spans, values = borrowed(data), borrowed(spans), borrowed(values)
    slots, owners, digits = borrowed(slots), borrowed(owners), np.empty(MAX_NUMBER_LENGTH, np.uint8)
    row, left, item, at = 0, 0, np.uint64(0), row_start(data, 0)
    while at < len(data) - SPARE_BYTES:
        if data[at] == _COMMENT:
            return _DECLINED
        first = left
        at, stop, fault = cut_row(data, at, form, spans, values, first, borrowed(digits))
        if fault or stop - first > MAX_CELL_ITEMS:
            return _DECLINED
        namespace, key, shared, last, in_order = np.int64(NO_NAMESPACE), np.uint64(0), np.int64(0), 0, True
        for own in range(np.uint64(first), np.uint64(stop)):
            if spans[own, 0] != namespace:
                namespace = np.int64(spans[own, 0])
                key, shared = namespace_column(data, namespace, slots, owners)
                shared += len(targets) * (shared < 0)
            start, end, value, target = (
                spans[own, 1],
                spans[own, 2],
                values[own],
                targets[np.uint64(shared), 0],
            )
            if targets[np.uint64(shared), 1]:
                target = targets[feature_column(data, start, end, key, shared, slots, owners), 0]
            if target >= 0 and _TINY <= abs(value) <= _HUGE:
                tokens[item] = item_token(seeds[np.uint64(target)], data, signed(start), signed(end))
                singles[item], columns[item] = value, target
                item, last, in_order = item + np.uint64(1), target, in_order & (target >= last)
            elif target == _LEFT:
                spans[left, 0], spans[left, 1], spans[left, 2], values[left] = namespace, start, end, value
                left += 1
            elif target >= 0 and abs(value) > 0:
                return _DECLINED
        if not in_order:
            _sort(borrowed(tokens), borrowed(singles), borrowed(columns), offsets[row], signed(item))
        row, at = row + 1, row_start(data, at)
        ends[row], offsets[row] = left, item
    return row


@inlined
def _sort(tokens: np.ndarray, values: np.ndarray, columns: np.ndarray, start: int, stop: int) -> None:
    """By column, keeping the order within each. Insertion suits a row's few items."""
    for item in range(start + 1, stop):
        token, value, column, at = tokens[item], values[item], columns[item], item
        while at > start and columns[at - 1] > column:
            tokens[at], values[at], columns[at] = tokens[at - 1], values[at - 1], columns[at - 1]
            at -= 1
        tokens[at], values[at], columns[at] = token, value, column
