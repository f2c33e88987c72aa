"""Columns of many values: lists, maps, vectors and structs, typed or written out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from streamclf.features.cells import (
    Column,
    arrow_column,
    as_text,
    cell_texts,
    is_number,
    null_mask,
    raw_values,
    text_array,
    value_type,
    whole,
)
from streamclf.features.items import offsets_of
from streamclf.features.numbers import parse_numbers
from streamclf.features.splitting import Spans, split_items, split_words, whole_cells
from streamclf.reading.names import folded

SEPARATOR = "|"  # Of a list that training saw only typed.
MAX_VECTOR = 4096

_SPARK_FIELDS = ["type", "size", "indices", "values"]
_LARGEST = np.finfo(np.float32).max


def is_nested(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(value_type(kind)))


def is_spark_vector(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and kind.names == _SPARK_FIELDS and _is_list(kind.field(3).type)


def element_type(kind: pa.DataType) -> pa.DataType | None:
    """Of a list's items or a map's values. None for any other type."""
    kind = value_type(kind)
    if pa.types.is_map(kind):
        return value_type(kind.item_type)
    return value_type(kind.value_type) if _is_list(kind) else None


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(
        kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
    )


def _plain(column: Column) -> pa.Array:
    array = whole(column)
    return getattr(array, "storage", array)


def _elements(array: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The offsets of a list's or a map's cells, and all their elements. A null cell has none."""
    if pa.types.is_map(kind := array.type):
        array = array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    lengths = array.value_lengths()
    return offsets_of(raw_values(lengths) * ~null_mask(lengths)), _plain(array.flatten())


def _fields(array: pa.Array) -> dict[str, pa.Array]:
    """Of a struct. A list of structs has a list for each field, and any other array has none."""
    if pa.types.is_struct(array.type):
        return dict(zip(array.type.names, map(_plain, array.flatten()), strict=True))
    if not _is_list(array.type) or pa.types.is_map(array.type):
        return {}
    offsets, elements = _elements(array)
    bounds = arrow_column(offsets, np.ones(len(offsets), bool))
    return {name: pa.LargeListArray.from_arrays(bounds, own) for name, own in _fields(elements).items()}


def leaves(column: Column, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], pa.Array]]:
    """The path and cells of each field of a struct, to any depth, or else of the column itself."""
    array = _plain(column)
    fields = {} if is_spark_vector(array.type) else _fields(array)
    for name, own in fields.items():
        yield from leaves(own, (*path, name))
    if not fields:
        yield path, array


def field_at(column: Column, path: tuple[str, ...]) -> pa.Array:
    """Nulls if the struct lacks it, as JSON does where no row has the key."""
    array = _plain(column)
    for name in path:
        fields = {folded(key): own for key, own in _fields(array).items()}
        array = fields.get(folded(name), pa.nulls(len(array)))
    return array


def word_spans(column: Column, rules: int) -> Spans:
    if is_nested(column.type):
        return split_words(item_spans(column, SEPARATOR, rules))
    return split_words(whole_cells(as_text(whole(column))).without_missing(rules))


def item_spans(column: Column, separator: str, rules: int) -> Spans:
    array = _plain(column)
    if is_spark_vector(array.type):
        offsets, places, values = _spark_entries(array)
        return _entries(offsets, arrow_column(places, places >= 0), values)
    if pa.types.is_struct(array.type):  # A map, as JSON and Python's dicts come.
        return _struct_entries(array)
    if pa.types.is_map(array.type):
        offsets, pairs = _elements(array)
        return _entries(offsets, *pairs.flatten())
    if _is_list(array.type):
        return _entries(*_elements(array), None).without_missing(rules)
    return split_items(whole_cells(as_text(array)), separator).without_missing(rules)


def _entries(offsets: np.ndarray, keys: pa.Array, values: pa.Array | None) -> Spans:
    """Values that are not numbers are joined to their keys, as key=value."""
    keys, numbers = as_text(keys), None
    if values is not None and is_number(values.type):
        numbers = np.nan_to_num(_floats(values).clip(-_LARGEST, _LARGEST)).astype(np.float32)
    elif values is not None:
        texts = (cell_texts(own, np.arange(len(keys))) for own in (keys, as_text(values)))
        keys = text_array([value and f"{key}={value}" for key, value in zip(*texts, strict=True)])
    spans = replace(whole_cells(keys), offsets=offsets, values=numbers)
    return spans.only((spans.edges[:, 0] < spans.edges[:, 1]) & (numbers is None or numbers != 0))


def _struct_entries(array: pa.Array) -> Spans:
    fields = {name: own for name, own in _fields(array).items() if own.null_count < len(own)}
    if not fields:
        return _entries(np.zeros(len(array) + 1, np.int64), text_array([]), None)
    present = np.column_stack([~null_mask(own) for own in fields.values()])
    rows, keys = np.nonzero(present)
    are_numbers, every = all(is_number(own.type) for own in fields.values()), np.ones(len(rows), bool)
    values = [own.cast(pa.float64(), safe=False) if are_numbers else as_text(own) for own in fields.values()]
    return _entries(
        offsets_of(present.sum(axis=1)),
        text_array(list(fields)).take(arrow_column(keys, every)),
        pa.concat_arrays([own if are_numbers else own.cast(pa.binary()) for own in values]).take(
            arrow_column(keys * len(array) + rows, every)
        ),
    )


def _floats(array: pa.Array) -> np.ndarray:
    if not is_number(array.type):
        return parse_numbers(as_text(array), 0)[0]
    return np.where(null_mask(array), np.nan, raw_values(array).astype(np.float64))


def _spark_entries(array: pa.Array) -> tuple[np.ndarray, np.ndarray, pa.Array]:
    """The cells' offsets, and the place and value of each entry. A dense vector lists no places."""
    _, _, indices, values = array.flatten()
    offsets, values = _elements(values)
    places, counts = _places(offsets), np.diff(offsets)
    if _is_list(indices.type):
        index_offsets, indices = _elements(indices)
        listed = np.diff(index_offsets)
        given = np.nan_to_num(_floats(indices), nan=-1)[np.repeat(listed == counts, listed)]
        places[np.repeat(listed == counts, counts)] = given
    return offsets, places, values


def _places(offsets: np.ndarray) -> np.ndarray:
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def vector_entries(column: Column) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's length, 0 if it is missing; and the row, place and value of each entry."""
    array = _plain(column)
    if is_spark_vector(array.type):
        offsets, places, values = _spark_entries(array)
        lengths, numbers = np.fmax(_floats(array.flatten()[1]), np.diff(offsets)), _floats(values)
    else:
        offsets, numbers = _listed_numbers(array)
        lengths, places = np.diff(offsets), _places(offsets)
    return lengths.astype(np.int64), np.repeat(np.arange(len(array)), np.diff(offsets)), places, numbers


def _listed_numbers(array: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    if _is_list(array.type):
        offsets, values = _elements(array)
        return offsets, _floats(values)
    spans = split_items(whole_cells(as_text(array)).without_missing(0), SEPARATOR)
    # Every other cell of this array is an item, and the rest lie between them.
    buffers = [None, pa.py_buffer(np.append(np.uint32(0), spans.edges)), pa.py_buffer(spans.data)]
    return spans.offsets, _floats(pa.Array.from_buffers(pa.binary(), spans.edges.size, buffers))[1::2]


def vector_numbers(column: Column, width: int) -> tuple[np.ndarray, np.ndarray]:
    """float64 (rows, width), with NaN for a missing cell, and the mask of the cells of another length."""
    lengths, rows, places, values = vector_entries(column)
    numbers = np.zeros((len(lengths), width))
    fits = (places >= 0) & (places < width)
    numbers[rows[fits], places[fits]] = values[fits]
    numbers[lengths != width] = np.nan
    return numbers, (lengths != width) & (lengths != 0)
