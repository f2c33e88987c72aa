"""Tokens: a 32-bit hash of a column's name and a cell's canonical value.

Saved models hold what they learned under these hashes, so any change to them is a new model format.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from hashlib import blake2b

import numpy as np
import pyarrow as pa
from numba import carray

from streamclf.features.canonical import MAX_NUMBER_LENGTH, SCRATCH_BYTES, write_plainly
from streamclf.features.cells import (
    Column,
    as_text,
    dictionary_of,
    is_worth_a_dictionary,
    text_array,
)
from streamclf.features.segments import (
    COLUMN,
    DATA,
    FIRST_ROW,
    OFFSETS,
    ROWS,
    TILE_ROWS,
    Segments,
    bounds,
    pointer,
    text_of,
)
from streamclf.features.words import (
    COMMA,
    HIGH_BITS,
    MASKS,
    MINUS,
    POINT,
    RESPELLINGS,
    ZERO,
    ZEROS,
    mixed,
    respelt,
    trimmed,
    word_at,
)
from streamclf.jit import borrowed, inlined, kernel, load_word

_ALL_BITS = np.uint64(2**64 - 1)
# A bit for the first byte, modulo 64, of each word that is respelt and is not odd in any case.
_RESPELT_INITIALS = np.uint64(sum({1 << ord(text[0]) % 64 for text in RESPELLINGS if text >= "0"}))


def hash_column(array: Column, name: str, decimal_comma: bool = False) -> np.ndarray:
    """uint32 (rows,): the token of each cell."""
    return hash_columns([array], [name], len(array), decimal_comma).reshape(-1)


def hash_columns(
    columns: Sequence[Column | np.ndarray], names: Sequence[str], rows: int, decimal_comma: bool = False
) -> np.ndarray:
    """uint32 (rows, columns). A NumPy column holds finished tokens, and is only copied into its place."""
    segments = Segments()
    for index, (column, name) in enumerate(zip(columns, names, strict=True)):
        if len(column) != rows:
            raise ValueError(f"Column {name!r} has {len(column)} rows, not {rows}.")
        if isinstance(column, np.ndarray):
            segments.add_values(index, np.ascontiguousarray(column, np.uint32))
        else:
            segments.add_column(index, column, partial(_hash_typed, name, decimal_comma))
    tokens = np.empty((rows, len(columns)), np.uint32)
    scratch = np.empty(SCRATCH_BYTES, np.uint8)
    _hash_segments(segments.table(), _seeds(tuple(names)), COMMA if decimal_comma else POINT, scratch, tokens)
    return tokens


@lru_cache(maxsize=4096)
def missing_token(name: str) -> int:
    return int(hash_column(text_array([""]), name)[0])


@lru_cache(maxsize=4096)
def _seeds(names: tuple[str, ...]) -> np.ndarray:
    digests = (blake2b(name.casefold().encode(errors="replace"), digest_size=8).digest() for name in names)
    return np.array([int.from_bytes(digest, "little") for digest in digests], np.uint64)


def _hash_typed(name: str, decimal_comma: bool, array: pa.Array) -> np.ndarray:
    if pa.types.is_dictionary(array.type) or is_worth_a_dictionary(array):
        values, codes = dictionary_of(array)
        tokens = hash_column(as_text(values), name, decimal_comma)
        return np.append(tokens, np.uint32(missing_token(name))).take(codes)
    return hash_column(as_text(array), name, decimal_comma)


@kernel
def _hash_segments(
    table: np.ndarray, seeds: np.ndarray, point: int, scratch: np.ndarray, tokens: np.ndarray
) -> None:
    scratch = borrowed(scratch)
    words, odd = np.empty(TILE_ROWS, np.uint64), np.empty(TILE_ROWS, np.uint64)
    for tile in range(0, len(tokens), TILE_ROWS):
        for line in range(len(table)):
            column, first = np.uint64(table[line, COLUMN]), table[line, FIRST_ROW]
            low, high = max(tile - first, 0), min(tile + TILE_ROWS - first, table[line, ROWS])
            if low >= high:
                continue
            if table[line, OFFSETS] == 0:
                finished = carray(pointer(table[line, DATA]), table[line, ROWS], np.uint32)
                for row in range(low, high):
                    tokens[np.uint64(first + row), column] = finished[np.uint64(row)]
                continue
            offsets, data = text_of(table, line)
            offsets, seed = offsets[low : high + 1], seeds[column]
            any_odd = _hash_words(data, offsets, seed, borrowed(words), borrowed(odd))
            for k in range(high - low if any_odd else 0):
                if odd[k]:
                    start, end = bounds(offsets, k)
                    words[k] = _hash_cell(data, start, end, seed, point, scratch)
            for k in range(high - low):
                tokens[np.uint64(first + low + k), column] = words[k] >> np.uint64(32)


@inlined
def _hash_words(
    data: np.ndarray, offsets: np.ndarray, seed: np.uint64, words: np.ndarray, odd: np.ndarray
) -> bool:
    """Hash the plain cells of up to eight bytes, in loops that vectorise, and mark the others as `odd`."""
    count = len(offsets) - 1
    if offsets[count] + 8 > len(data):
        for k in range(count):
            odd[k] = 1
        return True
    for k in range(count):
        words[k] = load_word(data, offsets[k])
    any_odd = initials = np.uint64(0)
    for k in range(count):
        length = np.uint64(np.uint32(offsets[k + 1] - offsets[k]))
        mask = ~(_ALL_BITS << (np.uint64(8) * length & np.uint64(63))) if length < 8 else _ALL_BITS
        words[k] = word = words[k] & mask
        odd[k] = own = (_punctuation(word) & mask) | np.uint64(length > 8)
        any_odd, initials = any_odd | own, initials | np.uint64(1) << (word & np.uint64(63))
    for k in range(count if initials & _RESPELT_INITIALS else 0):
        words[k] = respelt(words[k])
    for k in range(count):
        words[k] = mixed(seed ^ words[k])
    return any_odd != 0


@inlined
def _punctuation(word: np.uint64) -> np.uint64:
    """The high bit of each byte below "0", as spaces, points and signs are, except for a leading minus.

    That minus still borrows from a zero after it, which marks "-0" for rewriting, as it should.
    """
    leading_minus = np.uint64(word & np.uint64(0xFF) == MINUS) << np.uint64(7)
    return ((word - ZEROS) & ~word & HIGH_BITS) ^ leading_minus


@inlined
def _hash_cell(
    data: np.ndarray, start: int, end: int, seed: np.uint64, point: int, scratch: np.ndarray
) -> np.uint64:
    """The hash of any cell, in the high half of the result."""
    start, end = trimmed(data, start, end)
    state, marks = _hash_bytes(data, start, end, seed)
    if marks and data[start] <= ZERO + 9 and end - start <= MAX_NUMBER_LENGTH:
        length = write_plainly(data, start, end, point, scratch)
        if length:
            state, marks = _hash_bytes(scratch, 0, length, seed)
    return state


@inlined
def _hash_bytes(data: np.ndarray, start: int, end: int, state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The hash, and whether there is any of the punctuation that a number in need of rewriting has."""
    marks, is_short = np.uint64(0), end - start <= 8
    while True:
        word = word_at(data, start, end)
        marks |= (word - ZEROS) & ~word & HIGH_BITS & MASKS[np.uint64(min(end - start, 8))]
        state = mixed(state ^ (respelt(word) if is_short else word))
        start += 8
        if start >= end:
            return state, marks
