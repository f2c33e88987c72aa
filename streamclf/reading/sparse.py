"""Vowpal Wabbit, libsvm and libffm files as tables: which columns their features make.

A namespace or field is a column: of categories if it has one plain feature in a row, and otherwise of items
with values. Features that have values and are mostly filled leave it, to be columns of numbers. A column's
name says where its cells come from, so a model finds them in any later file.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamclf.reading.layout import LineParser
from streamclf.reading.names import Fields, folded
from streamclf.reading.options import TrainedColumn
from streamclf.reading.sparsetext import (
    CATEGORY,
    FAULTS,
    IMPORTANCE,
    ITEMS,
    LABEL,
    LIBFFM,
    LIBSVM,
    NO_COLUMN,
    NUMBER,
    QID,
    SPARE_BYTES,
    TAG,
    VOWPAL_WABBIT,
    cut,
    gather,
    keys_of,
    most_rows_and_features,
    route,
    slots_of,
)

UNNAMED = "features"  # The column of the namespace that has no name, which is libsvm's only one.
FEW_NUMBERS, MOST_NUMBERS = 100, 5000
LEAST_FILL = 1 / 30

_PREFIX = {LABEL: "label", IMPORTANCE: "importance", TAG: "tag", QID: "qid"}
_SUFFIXES = {VOWPAL_WABBIT: ".vw", LIBSVM: ".svm", LIBFFM: ".ffm"}
_LABELS = r"[-+.\d][-+.,:\deE]*"
_LABELLED = re.compile(rf"\s*({_LABELS}|shared|ccb|slates)\s[^|]*\|")
_UNLABELLED = re.compile(r"\s*('\S*\s*)?\|(?!.*\|\s*$)[^|]*\s\S")
_PAIRS = {
    form: re.compile(rf"\s*([-+.,\deE]+\s+)?(qid:\S+\s+)?({index}[^\s:]+(\s+|$))+(#.*)?")
    for form, index in ((LIBSVM, r"\d+:"), (LIBFFM, r"\d+:\d+:"))
}


def is_dense(columns: int, rows: int, filled: int, few: int = FEW_NUMBERS) -> bool:
    """Whether features with `filled` values in all are better as columns of numbers than as items."""
    return columns <= few or (columns <= MOST_NUMBERS and filled >= LEAST_FILL * columns * rows)


def sparse_format(lines: Sequence[str], file: str, trained: Sequence[TrainedColumn]) -> int | None:
    """From the first lines. A table has a header there, which none of these formats would pass for."""
    if not lines:
        return None
    # With just a tag or a word before it, a bar could be a table's separator.
    expected = ".vw" in file.casefold() or any(column.name == UNNAMED for column in trained)
    is_example = _LABELLED.match(lines[0]) or _UNLABELLED.match(lines[0]) or (expected and "|" in lines[0])
    if is_example and (expected or any(re.search(r"\|[^|]*\s[^\s|]", line) for line in lines)):
        return VOWPAL_WABBIT
    filled = [line for line in lines if not re.fullmatch(r"\s*[-+.\d]+\s*", line)]
    for form, pattern in _PAIRS.items():
        if filled and pattern.fullmatch(filled[0]) and any(len(line.split()) > 1 for line in filled):
            return form
    return None


def padded(size: int) -> np.ndarray:
    """Room for so many bytes of text from offset 1, between the line ends that the kernels need."""
    data = np.empty(size + 2 + SPARE_BYTES, np.uint8)
    data[0] = data[size + 1 :] = ord("\n")
    return data


class _Column(NamedTuple):
    name: str
    kind: int
    namespace: str | int  # As written, or one of `_PREFIX`.
    feature: str | None = None  # None for all of the namespace that has no column of its own.


class Cut(NamedTuple):
    """As `sparsetext.cut` leaves them."""

    data: np.ndarray
    spans: np.ndarray
    values: np.ndarray
    ends: np.ndarray
    faults: np.ndarray

    @staticmethod
    def of(text: Any, rows: int, form: int) -> "Cut":
        data = padded(len(text))
        data[1 : 1 + len(text)] = np.frombuffer(text, np.uint8)
        most = most_rows_and_features(data)[1]
        spans, values = np.empty((most, 3), np.int32), np.empty(most, np.float64)
        ends, faults = np.empty(rows + 1, np.int64), np.empty(rows, np.uint8)
        count = cut(data, form, spans, values, ends, faults)
        return Cut(data, spans[:count], values[:count], ends, faults)

    def feature(self, at: int) -> str:
        return self.data[self.spans[at, 1] : self.spans[at, 2]].tobytes().decode(errors="replace")

    def namespace(self, at: int) -> str | int:
        if (start := int(self.spans[at, 0])) < 0:
            return start
        name = re.split(rb"[\0- :|]", self.data[start : self.spans[at, 1] if start else 0].tobytes())[0]
        return name.decode(errors="replace")


@dataclass(frozen=True)
class SparseLines(LineParser):
    form: int
    columns: tuple[_Column, ...]

    @staticmethod
    def of(form: int, lines: Sequence[str], trained: Sequence[TrainedColumn]) -> "SparseLines":
        """The columns that a sample shows, except in the namespaces that a trained model has settled."""
        sample = Cut.of("\n".join(lines).encode(), len(lines), form)
        found = list(_sampled_columns(form, sample))
        known = [_from_name(form, column) for column in trained]
        settled = {column.namespace for column in known if isinstance(column.namespace, str)}
        if settled.isdisjoint(column.namespace for column in found) and len(found) > 1:
            known, settled = [], set()  # The model is of some other table.
        known = [column for column in known if column.namespace in settled or column.namespace == IMPORTANCE]
        found = [column for column in found if column.namespace not in settled and column not in known]
        columns: dict[str, _Column] = {}
        for column in sorted(known + found, key=lambda column: isinstance(column.namespace, str)):
            name = column.name
            while folded(name) in columns or (name in _PREFIX.values() and column.namespace not in _PREFIX):
                name += "|"  # As namespaces a and A need. No name in a file has one.
            columns[folded(name)] = column._replace(name=name)
        return SparseLines(form, tuple(columns.values()))

    @property
    def fields(self) -> Fields:
        return tuple(column.name for column in self.columns)

    @property
    def suffix(self) -> str:
        return _SUFFIXES[self.form]

    @property
    def roles(self) -> dict[str, Any]:
        prefix = {column.namespace: column.name for column in self.columns}
        named = [column for column in self.columns if isinstance(column.namespace, str)]
        return {
            "label": prefix[LABEL],
            "weight": prefix.get(IMPORTANCE),
            "id": prefix.get(TAG),
            "group": prefix.get(QID),
            "drop": [prefix[QID]] if QID in prefix else [],
            "categorical": [column.name for column in named if column.kind == CATEGORY],
        }

    @property
    def slots(self) -> tuple[np.ndarray, np.ndarray]:
        return _slots(self.columns)

    @cached_property
    def has_numbers(self) -> list[bool]:
        split = {column.namespace for column in self.columns if column.feature is not None}
        return [column.namespace in split for column in self.columns] + [bool(split)]

    def parse(
        self, text: pa.Buffer, rows: int, fields: Sequence[int]
    ) -> tuple[list[pa.Array], dict[int, str]]:
        found = Cut.of(text, rows, self.form)
        faults = {row: FAULTS[found.faults[row]] for row in np.flatnonzero(found.faults).tolist()}
        return self.arrays(found, fields), faults

    def arrays(self, found: Cut, fields: Sequence[int]) -> list[pa.Array]:
        """The columns of these distinct fields. It uses `found` up."""
        rows = len(found.faults)
        numeric = [field for field in fields if self.columns[field].kind == NUMBER]
        others = [field for field in fields if self.columns[field].kind != NUMBER]
        places = np.full((len(self.columns) + 1, 3), NO_COLUMN, np.int64)  # The last is for no column.
        places[:, 0], places[:, 2] = [*(column.kind for column in self.columns), ITEMS], self.has_numbers
        places[numeric, 1], places[others, 1] = range(len(numeric)), range(len(others))
        numbers, sizes = np.zeros((len(numeric), rows)), np.zeros((len(others), 2), np.int64)
        numbers[[self.columns[field].namespace == IMPORTANCE for field in numeric]] = 1
        route(*found[:4], *self.slots, places, numbers, sizes)
        arrays = {
            field: pa.Array.from_buffers(pa.float64(), rows, [None, pa.py_buffer(own)])
            for field, own in zip(numeric, numbers, strict=True)
        }
        gathered = _gathered(found, places[others, 0], sizes)
        arrays.update(zip(others, gathered, strict=True))
        return [arrays[field] for field in fields]


def _gathered(routed: Cut, kinds: np.ndarray, sizes: np.ndarray) -> Iterator[pa.Array]:
    """Strings for a category and maps for items, cut from buffers that all of them share."""
    rows, counts = len(routed.faults), sizes[:, 0].tolist()
    room = np.vstack([(0, 0), np.cumsum(sizes + np.array([1, SPARE_BYTES]), axis=0)])
    offsets, item_ends = np.empty((len(kinds), rows + 1), np.int32), np.empty(room[-1, 0], np.int32)
    item_values, text = np.empty(room[-1, 0], np.float64), np.empty(room[-1, 1], np.uint8)
    item_ends[room[:-1, 0]] = room[:-1, 1]
    gather(*routed[:4], np.column_stack([kinds, room[:-1]]), offsets, item_ends, item_values, text)
    for kind, own, first, count in zip(kinds, offsets, room[:, 0].tolist(), counts, strict=False):
        if kind == CATEGORY:
            yield _array(pa.string(), rows, own, text)
            continue
        keys = _array(pa.string(), count, item_ends[first : first + count + 1], text)
        numbers = _array(pa.float64(), count, item_values[first : first + count])
        yield pa.MapArray.from_arrays(_array(pa.int32(), rows + 1, own - np.int32(first)), keys, numbers)


def _array(kind: pa.DataType, length: int, *buffers: np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(kind, length, [None, *map(pa.py_buffer, buffers)])


@lru_cache(16)
def _slots(columns: tuple[_Column, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The table from a namespace's key, or a feature's, to its column."""
    text, spans = bytearray(), []
    for _, _, namespace, feature in columns:
        start = len(text)
        text += f"{namespace} ".encode()
        name = (feature or "").encode()
        spans.append((start if isinstance(namespace, str) else namespace, len(text), len(text) + len(name)))
        text += name
    keys = keys_of(np.frombuffer(text + bytes(SPARE_BYTES), np.uint8), np.array(spans, np.int32))
    own = np.where([column.feature is None for column in columns], *keys)
    return slots_of(own, np.arange(len(columns)), len(columns).bit_length() + 2)


def _sampled_columns(form: int, sample: Cut) -> Iterator[_Column]:
    yield _Column(_PREFIX[LABEL], CATEGORY, LABEL)
    rows, (namespaces, features) = len(sample.faults), keys_of(sample.data, sample.spans)
    row_of, order = np.repeat(np.arange(rows), np.diff(sample.ends)), np.argsort(namespaces, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(namespaces[order])) + 1) if len(order) else []
    for own in sorted(groups, key=lambda own: own[0]):
        namespace = sample.namespace(own[0])
        if isinstance(namespace, int):
            if namespace != LABEL:
                yield _Column(_PREFIX[namespace], NUMBER if namespace == IMPORTANCE else CATEGORY, namespace)
            continue
        valued = own if form == LIBSVM else own[sample.values[own] != 1]
        keys, firsts = np.unique(features[valued], return_index=True)
        if is_dense(len(keys), rows, len(valued), FEW_NUMBERS * (form == LIBSVM)):
            names = [sample.feature(at) for at in np.sort(valued[firsts]).tolist()]
            for name in _every_index(names) if form == LIBSVM else names:
                yield _Column(_name(form, namespace, name), NUMBER, namespace, name)
            own = own[~np.isin(features[own], keys)]
        if len(own):
            is_single = form != LIBSVM and np.diff(row_of[own]).all() and np.all(sample.values[own] == 1)
            yield _Column(_name(form, namespace), CATEGORY if is_single else ITEMS, namespace)


def _every_index(names: list[str]) -> list[str]:
    """In order and, unless they are scattered, with those in the gaps, which the sample may have missed."""
    indices = sorted(int(name[:100]) for name in names)
    if indices[-1] > max(2 * len(indices), FEW_NUMBERS):
        return list(map(str, indices))
    return list(map(str, range(min(indices[0], 1), indices[-1] + 1)))


def _name(form: int, namespace: str, feature: str | None = None) -> str:
    name = f"field{namespace}" if form == LIBFFM else namespace or UNNAMED
    name += "|" * (namespace == UNNAMED)
    return name if feature is None else f"x{feature}" if form == LIBSVM else f"{name}:{feature}"


def _from_name(form: int, column: TrainedColumn) -> _Column:
    """The inverse of `_name`."""
    for namespace, name in _PREFIX.items():
        if column.name == name:
            return _Column(name, NUMBER if namespace == IMPORTANCE else CATEGORY, namespace)
    if form == LIBSVM and re.fullmatch(r"x\d+", column.name):
        return _Column(column.name, NUMBER, "", column.name[1:])
    name, colon, feature = column.name.partition(":")
    written = "" if name == UNNAMED else name.rstrip("|").removeprefix("field" * (form == LIBFFM))
    if colon:
        return _Column(column.name, NUMBER, written, feature.rstrip("|"))
    return _Column(column.name, ITEMS if column.has_items else CATEGORY, written)
