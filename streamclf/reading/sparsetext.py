"""The grammar of Vowpal Wabbit, libsvm and libffm lines, as kernels: from bytes to features, and to columns.

A feature is a row of `spans`, (namespace, start, stop), and a value. The namespace is the offset of its name,
which runs up to the next break, so an offset of a break stands for the unnamed one. The label and what else
precedes the features are given as features of the negative namespaces below.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamclf.jit import borrowed, inlined, kernel, load_word, store_word
from streamclf.reading.grammar import MAX_NUMBER_LENGTH, NEGATIVE, read_number
from streamclf.reading.scanner import where

VOWPAL_WABBIT, LIBSVM, LIBFFM = range(3)
LABEL, IMPORTANCE, TAG, QID = -1, -2, -3, -4
NO_NAMESPACE, NO_COLUMN = -5, -1
SPARE_BYTES = 16  # Line ends after the text, which is read and copied by whole words.
CATEGORY, ITEMS, NUMBER = range(3)  # What a column holds.

FAULTS = (
    "",
    "there is no '|' before the features.",
    "cost-sensitive and contextual bandit labels, such as 1:0.5, are not supported.",
    "several labels in a row, such as 1,2, are not supported.",
    "multi-line examples are not supported.",
    "a base prediction after the importance is not supported.",
    "expected a label, an importance and a tag. A tag starts with ' or touches the '|'.",
    "a feature with no name, such as :0.5, is not supported.",
    "expected a finite number after a colon.",
    "the label is not a number.",
    "expected features such as 3:0.5 in libsvm, and 1:3:0.5 in libffm.",
)
_NO_BAR, _COSTS, _MULTILABEL, _MULTILINE, _BASE, _PREFIX, _ANONYMOUS, _VALUE, _NO_NUMBER, _PAIR = range(
    1, len(FAULTS)
)

_TAB, _LF, _CR, _SPACE, _HASH, _APOSTROPHE, _COMMA, _ZERO, _COLON, _BAR = b"\t\n\r #',0:|"
_SHARED, _CCB, _SLATES, _QID, _NAN = (
    np.uint64(int.from_bytes(word, "little")) for word in (b"shared", b"ccb", b"slates", b"qid", b"nan")
)
_ONE = np.uint64(1)
_ONES, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
_MASKS = np.array([2 ** (8 * length) - 1 for length in range(9)], np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_POWERS = np.array([float(f"1e{power}") for power in range(310)])


@kernel
def cut(
    data: np.ndarray, form: int, spans: np.ndarray, values: np.ndarray, ends: np.ndarray, faults: np.ndarray
) -> int:
    """Fill `ends` (rows + 1,) with the features' count after each row, and return the last.

    `data` starts with a line end. A row with a fault has no features.
    """
    data, spans, values = borrowed(data), borrowed(spans), borrowed(values)
    digits = np.empty(MAX_NUMBER_LENGTH, np.uint8)
    at = count = ends[0] = 0
    for row in range(len(faults)):
        at, count, fault = cut_row(data, row_start(data, at), form, spans, values, count, borrowed(digits))
        ends[row + 1], faults[row] = count, fault
    return count


@kernel
def most_rows_and_features(data: np.ndarray) -> tuple[Any, Any, Any]:
    """Bounds on them, and whether the text is ASCII."""
    rows, features, bits = np.int64(0), np.int64(0), np.uint8(0)
    for start in range(0, len(data), 1 << 15):  # In 16 bits, these sums take few vector instructions.
        block, ends, breaks = data[start : start + (1 << 15)], np.uint16(0), np.uint16(0)
        for at in range(len(block)):
            byte = block[np.uint64(at)]
            ends = np.uint16(ends + _is_line_end(byte))
            breaks = np.uint16(breaks + ((byte <= _SPACE) | (byte == _BAR)))
            bits = np.uint8(bits | byte)
        rows, features = rows + np.int64(ends), features + np.int64(breaks)
    return rows, features, bits < 0x80


@inlined
def row_start(data: np.ndarray, at: int) -> int:
    """Past blank lines. To the scanner, a line of other control characters is a row."""
    while _byte(data, at) in (_LF, _CR, _SPACE, _TAB) and at < len(data) - SPARE_BYTES:
        at += 1
    return at


@inlined
def cut_row(
    data: np.ndarray,
    at: int,
    form: int,
    spans: np.ndarray,
    values: np.ndarray,
    count: int,
    digits: np.ndarray,
) -> tuple[int, int, int]:
    """Append to the `count` features. Like the next three, gives the new offset and count, and any fault."""
    at = _past_blanks(data, at)
    if form == VOWPAL_WABBIT:
        at, filled, fault = _cut_prefix(data, at, spans, values, count, digits)
        if not fault:
            at, filled, fault = _cut_namespaces(data, at, spans, values, filled, digits)
    else:
        at, filled, fault = _cut_pairs(data, at, form == LIBFFM, spans, values, count, digits)
    while not _is_line_end(_byte(data, at)):
        at += 1
    return at, count if fault else filled, fault


@inlined
def _cut_prefix(
    data: np.ndarray, at: int, spans: np.ndarray, values: np.ndarray, count: int, digits: np.ndarray
) -> tuple[int, int, int]:
    """`[label [importance]] [tag]|`."""
    words = fault = 0
    while _byte(data, at) != _BAR:
        if _is_line_end(_byte(data, at)):
            return at, count, _NO_BAR
        start, marks = at, 0
        while not _is_blank_or_end(_byte(data, at)) and _byte(data, at) != _BAR:
            marks = (
                _COSTS if _byte(data, at) == _COLON else marks or _MULTILABEL * (_byte(data, at) == _COMMA)
            )
            at += 1
        stop, at, is_quoted = at, _past_blanks(data, at), _byte(data, start) == _APOSTROPHE
        if _byte(data, stop) == _BAR or (is_quoted and _byte(data, at) == _BAR):
            count = _add(spans, values, count, TAG, start + is_quoted, stop, 1.0)
        elif words == 0:
            word = _word(data, start, stop) if stop - start <= 8 else np.uint64(0)
            fault = _MULTILINE if (word == _SHARED) | (word == _CCB) | (word == _SLATES) else marks
            count = _add(spans, values, count, LABEL, start, stop, 1.0)
        elif not fault:
            is_number, value = _number(data, start, stop, digits)
            if not is_number or words > 2:
                fault = _PREFIX
            elif words == 1:
                count = _add(spans, values, count, IMPORTANCE, start, stop, value)
            elif value:
                fault = _BASE
        words += 1
    return at, count, fault


@inlined
def _cut_namespaces(
    data: np.ndarray, at: int, spans: np.ndarray, values: np.ndarray, count: int, digits: np.ndarray
) -> tuple[int, int, int]:
    """`|namespace[:scale] name[:value] ...`. Where the value is a word, `name:value` is the name."""
    namespace, scale = 0, 1.0
    while True:
        if _is_blank_or_end(_byte(data, at)):
            if _is_line_end(_byte(data, at)):
                return at, count, 0
            at, count = _cut_plain(data, at + 1, namespace, scale, spans, values, count)
            if _is_blank_or_end(_byte(data, at)):
                continue
        is_namespace = _byte(data, at) == _BAR
        start = at + is_namespace
        at = stop = _next_break(data, start)
        value = 1.0 if is_namespace else scale
        if _byte(data, at) == _COLON:
            if stop == start and not is_namespace:
                return at, count, _ANONYMOUS
            while _byte(data, at) == _COLON:
                at = _next_break(data, at + 1)
            is_number, given = _number(data, stop + 1, at, digits)
            if is_number:
                value *= given
            elif is_namespace or at == stop + 1:
                return at, count, _VALUE
            else:
                stop, value = at, 1.0
            if np.isinf(value):
                return at, count, _VALUE
        if is_namespace:
            namespace, scale = start, value
        elif stop > start:
            count = _add(spans, values, count, namespace, start, stop, value)


@inlined
def _cut_plain(
    data: np.ndarray, at: int, namespace: int, value: float, spans: np.ndarray, values: np.ndarray, count: int
) -> tuple[int, int]:
    """A run of names that each end in a space, as most do. Bit masks find them 64 bytes at a time."""
    while at + 64 <= len(data):
        block = at
        others = where(data, at, 0, 0xE0) | where(data, at, _COLON, 0xFF) | where(data, at, _BAR, 0xFF)
        spaces = where(data, at, _SPACE, 0xFF) & ~others & (others - _ONE)
        while spaces:
            stop: Any = block + np.int64(trailing_zeros(spaces))
            count = _add(spans, values, count, namespace, at, stop, value) - (stop == at)
            at, spaces = stop + 1, spaces & (spaces - _ONE)
        if others or at == block:
            break
    return at, count


@inlined
def _cut_pairs(
    data: np.ndarray,
    at: int,
    has_fields: bool,
    spans: np.ndarray,
    values: np.ndarray,
    count: int,
    digits: np.ndarray,
) -> tuple[int, int, int]:
    """`[label] [qid:query] [field:]index:value ... [# comment]`."""
    first = at
    while not _is_line_end(_byte(data, at)) and _byte(data, at) != _HASH:
        namespace, start, stop = 0, at, _next_mark(data, at)
        if _byte(data, stop) != _COLON:
            if at != first:
                return at, count, _PAIR
            if not _number(data, start, stop, digits)[0]:
                while at < stop and _byte(data, at) != _COMMA:
                    at += 1
                return at, count, _MULTILABEL if at < stop else _NO_NUMBER
            count, at = _add(spans, values, count, LABEL, start, stop, 1.0), stop
        elif stop - start == 3 and _word(data, start, stop) == _QID:
            at = _next_mark(data, stop + 1)
            count = _add(spans, values, count, QID, stop + 1, at, 1.0)
        else:
            if has_fields and _is_index(data, start, stop):
                namespace, start, stop = start, stop + 1, _next_mark(data, stop + 1)
            if _byte(data, stop) != _COLON or not _is_index(data, start, stop):
                return at, count, _PAIR
            at = _next_mark(data, stop + 1)
            is_number, value = _number(data, stop + 1, at, digits)
            if _byte(data, at) == _COLON:
                return at, count, _PAIR
            if not is_number or np.isinf(value):
                return at, count, _VALUE
            while start + 1 < stop and _byte(data, start) == _ZERO:
                start += 1
            count = _add(spans, values, count, namespace, start, stop, value)
        at = _past_blanks(data, at)
    return at, count, 0


@kernel
def keys_of(data: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """uint64 (2, features): a hash of each one's namespace, and of that and its name."""
    keys, data = np.empty((2, len(spans)), np.uint64), borrowed(data)
    for at in range(len(spans)):
        keys[0, at] = _namespace_key(data, spans[at, 0])
        keys[1, at] = _key(data, spans[at, 1], spans[at, 2], keys[0, at])
    return keys


@kernel
def slots_of(keys: np.ndarray, columns: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """A hash table with room to spare, as the key and the column in each slot."""
    slots, owners = np.zeros(1 << bits, np.uint64), np.full(1 << bits, NO_COLUMN, np.int32)
    for at in range(len(keys)):
        slot = _slot(slots, owners, keys[at])
        slots[slot], owners[slot] = keys[at], columns[at]
    return slots, owners


@kernel
def route(
    data: np.ndarray,
    spans: np.ndarray,
    values: np.ndarray,
    ends: np.ndarray,
    slots: np.ndarray,
    owners: np.ndarray,
    places: np.ndarray,
    numbers: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Put numbers in place, and for every other feature replace its namespace with its place.

    `places` (columns + 1, 3) has each column's kind, its place among those that are wanted, or `NO_COLUMN`,
    and whether features of its namespace are columns of their own. `sizes` (places, 2) gets the features
    and the bytes in each place.
    """
    data, spans, slots, owners = borrowed(data), borrowed(spans), borrowed(slots), borrowed(owners)
    namespace, key, shared = np.int64(NO_NAMESPACE), np.uint64(0), np.int64(0)
    for row in range(len(ends) - 1):
        for at in range(np.uint64(ends[row]), np.uint64(ends[row + 1])):
            if spans[at, 0] != namespace:
                namespace = np.int64(spans[at, 0])
                key, shared = namespace_column(data, namespace, slots, owners)
            column, start, stop, value = shared, spans[at, 1], spans[at, 2], values[at]
            if places[shared, 2]:
                column = feature_column(data, start, stop, key, shared, slots, owners)
            kind, place = places[column, 0], places[column, 1]
            if kind == NUMBER:
                if place != NO_COLUMN:
                    numbers[place, row] = value + (0.0 if namespace == IMPORTANCE else numbers[place, row])
                place = NO_COLUMN
            elif not abs(value) > 0:
                place = NO_COLUMN
            elif place != NO_COLUMN:
                sizes[np.uint64(place), 0] += 1
                sizes[np.uint64(place), 1] += stop - start + 1
            spans[at, 0] = place


@kernel
def gather(
    data: np.ndarray,
    spans: np.ndarray,
    values: np.ndarray,
    ends: np.ndarray,
    cursors: np.ndarray,
    offsets: np.ndarray,
    item_ends: np.ndarray,
    item_values: np.ndarray,
    text: np.ndarray,
) -> None:
    """Copy the routed features into Arrow's buffers.

    `cursors` (places, 3) has each place's kind, next item and next byte. `offsets` (places, rows + 1) gets
    its item or, for a category, its byte at each row. Several features of a category are joined by spaces.
    """
    data, text, places = borrowed(data), borrowed(text), len(cursors)
    for row in range(len(ends)):
        for place in range(places):
            offsets[place, row] = cursors[place, 1 if cursors[place, 0] == ITEMS else 2]
        for at in range(np.uint64(ends[row]), np.uint64(ends[min(row + 1, len(ends) - 1)])):
            if spans[at, 0] == NO_COLUMN:
                continue
            own, start, length = np.uint64(spans[at, 0]), np.int64(spans[at, 1]), spans[at, 2] - spans[at, 1]
            size = cursors[own, 2]
            if cursors[own, 0] == ITEMS:
                item = np.uint64(cursors[own, 1])
                item_ends[item + np.uint64(1)], item_values[item] = size + length, values[at]
                cursors[own, 1] += 1
            elif size > offsets[own, row]:
                text[size] = _SPACE
                size += 1
            store_word(text, size, load_word(data, start))
            store_word(text, size + 8, load_word(data, start + 8))
            for step in range(16, length, 8):
                store_word(text, size + step, load_word(data, start + step))
            cursors[own, 2] = size + length


@inlined
def namespace_column(
    data: np.ndarray, namespace: Any, slots: np.ndarray, owners: np.ndarray
) -> tuple[np.uint64, np.int64]:
    """Its key, and its column or `NO_COLUMN`."""
    key = _namespace_key(data, namespace)
    return key, np.int64(owners[_slot(slots, owners, key)])


@inlined
def feature_column(
    data: np.ndarray,
    start: int,
    stop: int,
    key: np.uint64,
    shared: Any,
    slots: np.ndarray,
    owners: np.ndarray,
) -> np.int64:
    """The feature's own, or else the `shared` one of the namespace that has this key."""
    own = owners[_slot(slots, owners, _key(data, start, stop, key))]
    return shared if own == NO_COLUMN else np.int64(own)


@inlined
def _add(
    spans: np.ndarray, values: np.ndarray, count: int, namespace: int, start: int, stop: int, value: float
) -> int:
    at = np.uint64(count)
    spans[at, 0], spans[at, 1], spans[at, 2], values[at] = namespace, start, stop, value
    return count + 1


@inlined
def _number(data: np.ndarray, start: int, stop: int, digits: np.ndarray) -> tuple[bool, float]:
    """Whether it is one, and its value. `nan` is."""
    if stop == start + 1 and _ZERO <= _byte(data, start) <= _ZERO + 9:
        return True, np.float64(_byte(data, start) - _ZERO)
    found, count, exponent = read_number(data, start, stop, 0, digits)
    if not found:
        return stop - start == 3 and _word(data, start, stop) | np.uint64(0x202020) == _NAN, np.nan
    mantissa = 0
    for place in range(count):
        is_full = mantissa >= 10**17
        mantissa, exponent = (
            mantissa if is_full else 10 * mantissa + digits[place] - _ZERO,
            exponent + is_full,
        )
    power = _POWERS[min(abs(exponent), len(_POWERS) - 1)]
    value = mantissa * power if mantissa and exponent > 0 else mantissa / power
    return True, -value if found & NEGATIVE else value


@inlined
def _is_index(data: np.ndarray, start: int, stop: int) -> bool:
    at = start
    while _ZERO <= _byte(data, at) <= _ZERO + 9:
        at += 1
    return at == stop > start


@inlined
def _next_break(data: np.ndarray, at: Any) -> int:
    return _next_of(data, at, _BAR)


@inlined
def _next_mark(data: np.ndarray, at: int) -> int:
    return _next_of(data, at, _HASH)


@inlined
def _next_of(data: np.ndarray, at: Any, mark: int) -> int:
    """The offset of the next blank, line end, colon or `mark`, found a word at a time."""
    while True:
        word = load_word(data, at)
        colons, marks = word ^ _ONES * np.uint64(_COLON), word ^ _ONES * np.uint64(mark)
        found = ((word - _ONES * np.uint64(_SPACE + 1)) | (colons - _ONES) | (marks - _ONES)) & ~word
        if found & _HIGH_BITS:
            return at + (np.int64(trailing_zeros(found & _HIGH_BITS)) >> 3)
        at += 8


@inlined
def _namespace_key(data: np.ndarray, namespace: Any) -> np.uint64:
    if namespace < 0:
        return np.uint64(-namespace) * _ODD
    return _key(data, namespace, _next_break(data, np.int64(namespace)), _ONES)


@inlined
def _key(data: np.ndarray, start: Any, stop: Any, state: np.uint64) -> np.uint64:
    for at in range(start, max(stop, start + 1), 8):
        state = (state ^ _word(data, at, stop)) * _ODD
        state = (state ^ state >> np.uint64(32)) * _ODD
    return state


@inlined
def _slot(slots: np.ndarray, owners: np.ndarray, key: np.uint64) -> np.uint64:
    """The key's own, or else an empty one."""
    mask = np.uint64(len(slots) - 1)
    slot = key >> np.uint64(40) & mask
    while slots[slot] != key and owners[slot] != NO_COLUMN:
        slot = (slot + np.uint64(1)) & mask
    return slot


@inlined
def _word(data: np.ndarray, start: Any, stop: Any) -> np.uint64:
    return load_word(data, start) & _MASKS[np.uint64(min(stop - start, 8))]


@inlined
def _past_blanks(data: np.ndarray, at: int) -> int:
    while _is_blank_or_end(_byte(data, at)) and not _is_line_end(_byte(data, at)):
        at += 1
    return at


@inlined
def _byte(data: np.ndarray, at: Any) -> Any:
    return np.int64(data[np.uint64(at)])


@inlined
def _is_line_end(byte: int) -> bool:
    return (byte == _LF) | (byte == _CR)


@inlined
def _is_blank_or_end(byte: int) -> bool:
    return byte <= _SPACE
