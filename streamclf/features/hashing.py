"""Tokens: a 32-bit hash of a column's name and a cell's canonical value.

Saved models hold what they learned under these hashes, so any change to them is a new model format.
"""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache, partial
from hashlib import blake2b

import numpy as np
import pyarrow as pa
from numba import carray

from streamclf.features.cells import (
    Column,
    as_text,
    cell_texts,
    dictionary_of,
    is_worth_a_dictionary,
    null_mask,
    raw_values,
    text_array,
    text_bytes,
    typed_rules,
)
from streamclf.features.levels import find_levels
from streamclf.features.segments import (
    COLUMN,
    DATA,
    FIRST_ROW,
    INTEGERS,
    OFFSETS,
    ROWS,
    TILE_ROWS,
    Segments,
    pointer,
    signed,
    text_of,
)
from streamclf.features.words import (
    HIGH_BITS,
    MASKS,
    MINUS,
    PLAIN_BYTES,
    RESPELLINGS,
    ZERO,
    ZEROS,
    mixed,
    respelt,
    trimmed,
    word_at,
    write_plainly,
)
from streamclf.jit import borrowed, inlined, kernel, load_word
from streamclf.reading.grammar import FORMATTED, LITERAL, MAX_NUMBER_LENGTH

_TEXT_BYTES = MAX_NUMBER_LENGTH + PLAIN_BYTES
SCRATCH_WORDS = 2 * TILE_ROWS + _TEXT_BYTES // 8 + 1  # The uint64 that `hash_cells` works in.

_NULL = -(10**7)  # Stands for a null among integers, which then lie between this and the next.
_NINE_DIGITS = 10**8
_ALL_BITS = np.uint64(2**64 - 1)
# A bit for the first byte, modulo 64, of each word that is respelt and is not odd in any case.
_RESPELT_INITIALS = np.uint64(sum({1 << ord(text[0]) % 64 for text in RESPELLINGS if text >= "0"}))


def hash_column(array: Column, name: str, rules: int = 0) -> np.ndarray:
    """uint32 (rows,): the token of each cell. `rules` are flags of `reading.grammar`."""
    return hash_columns([array], [name], len(array), rules).reshape(-1)


def hash_columns(
    columns: Sequence[Column | np.ndarray | None],
    names: Sequence[str],
    rows: int,
    rules: int | Sequence[int] = 0,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """uint32 (rows, columns). A NumPy column holds finished tokens, and None leaves that of `out` alone."""
    segments, each = Segments(), np.full(len(columns), rules, np.int64)
    for index, (column, name, own) in enumerate(zip(columns, names, each.tolist(), strict=True)):
        if column is None:
            continue
        if len(column) != rows:
            raise ValueError(f"Column {name!r} has {len(column)} rows, not {rows}.")
        if isinstance(column, np.ndarray):
            segments.add_values(index, np.ascontiguousarray(column, np.uint32))
        else:
            segments.add_column(index, column, partial(_hash_typed, name, own))
    tokens = np.empty((rows, len(columns)), np.uint32) if out is None else out
    beyond_ascii, scratch = np.zeros(len(columns), np.bool_), np.empty(SCRATCH_WORDS, np.uint64)
    _hash_segments(segments.table(), seeds_of(tuple(names)), each, scratch, tokens, beyond_ascii)
    for index in beyond_ascii.nonzero()[0].tolist():
        if not each[index] & LITERAL:
            _compose_accents(columns[index], names[index], int(each[index]), tokens[:, index])
    return tokens


def _compose_accents(column: Column, name: str, rules: int, tokens: np.ndarray) -> None:
    """Give each cell the token of its NFC form. Nearly all text has that form, which is quick to see."""
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    if all(unicodedata.is_normalized("NFC", str(text_bytes(as_text(c)), errors="replace")) for c in chunks):
        return
    levels = find_levels(column, len(column))
    assert levels is not None
    cells = cell_texts(levels.text, levels.examples)
    composed = [unicodedata.normalize("NFC", cell) for cell in cells]
    changed = np.array([cell != other for cell, other in zip(cells, composed, strict=True)])
    if changed.any():
        own = hash_column(text_array(composed), name, rules | LITERAL)
        np.copyto(tokens, own.take(levels.codes), where=changed.take(levels.codes))


@lru_cache(maxsize=4096)
def missing_token(name: str) -> int:
    return int(hash_column(text_array([""]), name)[0])


@lru_cache(maxsize=4096)
def seeds_of(names: tuple[str, ...]) -> np.ndarray:
    digests = (blake2b(name.casefold().encode(errors="replace"), digest_size=8).digest() for name in names)
    return np.array([int.from_bytes(digest, "little") for digest in digests], np.uint64)


def _hash_typed(name: str, rules: int, array: pa.Array) -> np.ndarray:
    """Finished tokens or, for integers of up to eight characters, int64 for the kernel to write out."""
    if pa.types.is_integer(array.type) and len(array):
        values = raw_values(array)
        if array.null_count:  # Nulls come at random, so arithmetic is quicker than a masked store.
            values = values * ~(nulls := null_mask(array))
        if int(values.min()) > _NULL and int(values.max()) < _NINE_DIGITS:
            values = values.astype(np.int64, copy=False)
            return values + nulls * _NULL if array.null_count else values
    rules = typed_rules(array.type, rules)
    if pa.types.is_dictionary(array.type) or is_worth_a_dictionary(array):
        values, codes = dictionary_of(array)
        tokens = hash_column(as_text(values), name, rules)
        return np.append(tokens, np.uint32(missing_token(name))).take(codes)
    return hash_column(as_text(array), name, rules)


@kernel
def _hash_segments(
    table: np.ndarray,
    seeds: np.ndarray,
    rules: np.ndarray,
    scratch: np.ndarray,
    tokens: np.ndarray,
    beyond_ascii: np.ndarray,
) -> None:
    scratch, tokens = borrowed(scratch), borrowed(tokens)
    words, edges = np.zeros(TILE_ROWS + 1, np.uint64), np.empty(2 * TILE_ROWS, np.uint32)
    for tile in range(0, len(tokens), TILE_ROWS):
        for line in range(len(table)):
            column, first = table[line, COLUMN], table[line, FIRST_ROW]
            low, high = max(tile - first, 0), min(tile + TILE_ROWS - first, table[line, ROWS])
            if low >= high:
                continue
            if table[line, OFFSETS] == 0:
                finished = carray(pointer(table[line, DATA]), table[line, ROWS], np.uint32)
                for row in range(low, high):
                    tokens[np.uint64(first + row), np.uint64(column)] = finished[np.uint64(row)]
                continue
            if table[line, OFFSETS] == INTEGERS:
                integers = carray(pointer(table[line, DATA]), table[line, ROWS], np.int64)[low:high]
                data, starts, ends = _written(integers, borrowed(words), borrowed(edges))
            else:
                offsets, data = text_of(table, line)
                starts, ends = offsets[low:high], offsets[low + 1 : high + 1]
            rows = tokens[first + low :]
            if hash_cells(data, starts, ends, seeds[column], rules[column], scratch, rows, column):
                beyond_ascii[column] = True


@inlined
def _written(
    integers: np.ndarray, words: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A tile of the integers' text, a word for each. The digits are split by fours, twos and ones."""
    starts, ends = edges[: len(integers)], edges[TILE_ROWS : TILE_ROWS + len(integers)]
    for k in range(len(integers)):
        size, length = np.uint64(np.uint32(abs(integers[k]))), 1 + (integers[k] < 0)
        for power in (10, 10**2, 10**3, 10**4, 10**5, 10**6, 10**7):
            length += size >= np.uint64(power)
        high = size * np.uint64(109_951_163) >> np.uint64(40)
        word = high | (size - high * np.uint64(10_000)) << np.uint64(32)
        high = word * np.uint64(10_486) >> np.uint64(20) & np.uint64(0x0000007F0000007F)
        word = high | (word - high * np.uint64(100)) << np.uint64(16)
        high = word * np.uint64(103) >> np.uint64(10) & np.uint64(0x000F000F000F000F)
        word = (high | (word - high * np.uint64(10)) << np.uint64(8)) + ZEROS
        word >>= np.uint64(64 - 8 * min(length, 8))
        words[k] = word - np.uint64((integers[k] < 0) * (ZERO - MINUS))
        starts[k], ends[k] = 8 * k, 8 * k + length * (integers[k] != _NULL)
    return carray(pointer(np.int64(words.ctypes.data)), 8 * len(words), np.uint8), starts, ends


@inlined
def hash_cells(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    seed: np.uint64,
    rules: int,
    scratch: np.ndarray,
    tokens: np.ndarray,
    column: int,
) -> bool:
    """Put a tile's tokens at the top of a column of `tokens`. Return whether any cell is beyond ASCII."""
    words, odd = scratch[:TILE_ROWS], scratch[TILE_ROWS : 2 * TILE_ROWS]
    text = carray(pointer(np.int64(scratch.ctypes.data) + 16 * TILE_ROWS), _TEXT_BYTES, np.uint8)
    digits, plain, bits = text[:MAX_NUMBER_LENGTH], text[MAX_NUMBER_LENGTH:], np.uint64(0)
    for k in range(len(starts) if _hash_words(data, starts, ends, seed, rules, words, odd) else 0):
        if odd[k]:
            words[k], seen = _hash_cell(data, signed(starts[k]), signed(ends[k]), seed, rules, digits, plain)
            bits |= seen
    for k in range(len(starts)):
        tokens[k, np.uint64(column)] = words[k] >> np.uint64(32)
    return bits & HIGH_BITS != 0


@inlined
def _hash_words(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    seed: np.uint64,
    rules: int,
    words: np.ndarray,
    odd: np.ndarray,
) -> bool:
    """Hash the plain cells of up to eight bytes, in loops that vectorise, and mark the others as `odd`."""
    count = len(starts)
    if ends[count - 1] + 8 > len(data):
        for k in range(count):
            odd[k] = 1
        return True
    for k in range(count):
        words[k] = load_word(data, starts[k])
    any_odd = initials = np.uint64(0)
    for k in range(count):
        length = np.uint64(np.uint32(ends[k] - starts[k]))
        mask = ~(_ALL_BITS << (np.uint64(8) * length & np.uint64(63))) if length < 8 else _ALL_BITS
        words[k] = word = words[k] & mask
        odd[k] = own = (_punctuation(word) & mask) | np.uint64(length > 8)
        any_odd, initials = any_odd | own, initials | np.uint64(1) << (word & np.uint64(63))
    for k in range(count if initials & _RESPELT_INITIALS else 0):
        words[k] = respelt(words[k], rules)
    for k in range(count):
        words[k] = mixed(seed ^ words[k])
    return any_odd != 0


@inlined
def _punctuation(word: np.uint64) -> np.uint64:
    """The high bit of each byte beyond ASCII or below "0", as spaces, points and signs are.

    A leading minus is let through, but it still borrows from a zero after it, which marks "-0".
    """
    leading_minus = np.uint64(word & np.uint64(0xFF) == MINUS) << np.uint64(7)
    return (((word - ZEROS) | word) & HIGH_BITS) ^ leading_minus


@inlined
def _hash_cell(
    data: np.ndarray, start: int, end: int, seed: np.uint64, rules: int, digits: np.ndarray, plain: np.ndarray
) -> tuple[np.uint64, np.uint64]:
    """The hash of any cell, in the high half of a word, and the OR of the cell's words."""
    start, end = trimmed(data, start, end)
    state, marks, bits = _hash_bytes(data, start, end, seed, rules)
    if (marks or bits & HIGH_BITS) and (data[start] <= ZERO + 9 or rules & FORMATTED):
        length = write_plainly(data, start, end, rules, digits, plain)
        if length:
            state, marks, bits = _hash_bytes(plain, 0, length, seed, rules)
    return state, bits


@inlined
def _hash_bytes(
    data: np.ndarray, start: int, end: int, state: np.uint64, rules: int
) -> tuple[np.uint64, np.uint64, np.uint64]:
    """The hash, any of the punctuation that a number in need of rewriting has, and the OR of the words."""
    marks, bits, is_short = np.uint64(0), np.uint64(0), end - start <= 8
    while True:
        word = word_at(data, start, end)
        marks |= (word - ZEROS) & ~word & HIGH_BITS & MASKS[np.uint64(min(end - start, 8))]
        bits |= word
        state = mixed(state ^ (respelt(word, rules) if is_short else word))
        start += 8
        if start >= end:
            return state, marks, bits
