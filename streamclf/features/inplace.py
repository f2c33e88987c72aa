"""Delimited text to tokens and numbers in one kernel call, with no table in between.

The text is read a stretch at a time, and its cells are found, hashed and parsed while it is in the cache.
Cells that are wanted in any other way, such as labels, times and ids, are copied into Arrow columns.
"""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import carray

from streamclf.features.hashing import SCRATCH_WORDS, hash_cells
from streamclf.features.numbers import READ_AHEAD, WORK_WORDS, parse_cells
from streamclf.features.segments import TILE_ROWS, signed
from streamclf.jit import borrowed, inlined, kernel, load_word, pointer, store_word
from streamclf.reading.batches import join
from streamclf.reading.options import MAX_ROW_BYTES
from streamclf.reading.ranges import IN_MEMORY, fetch
from streamclf.reading.scanner import (
    NOT_SIMPLE,
    SPARE_EDGES,
    column_cells,
    copy_beyond_ascii,
    dialect_of,
    find_cells,
    whole_lines,
)
from streamclf.reading.source import Batch
from streamclf.reading.spans import RawText

STRETCH_BYTES = 1 << 18
STRETCH_ROWS = 32  # At least, of the usual length. A row that is longer than a stretch goes to pyarrow.
_SPARE_BYTES = READ_AHEAD  # Cells are read and copied by whole words.
_MOST_BYTES = 2**31 - 1  # Of a piece, since Arrow's offsets are int32.

# What a step does with its field: `HASH` and `PARSE` fill a column of the tokens or of the numbers.
HASH, PARSE, COPY = range(3)
STEP = np.dtype(
    [("field", "i8"), ("action", "i8"), ("column", "i8"), ("rules", "i8"), ("seed", "u8"), ("origin", "f8")]
)

# The results are regions of one array, which grows. After these, a copied column has offsets and bytes.
_TOKENS, _NUMBERS, _BEYOND_ASCII, _COPIES = range(4)


class Plan(NamedTuple):
    steps: np.ndarray  # Of `STEP`.
    tokens: int  # This and the next count columns.
    numbers: int
    precision: type
    done: frozenset[str]  # The input columns that the steps hash and parse.
    others: list[str]  # Those that are needed as Arrow columns...
    copied: list[str]  # ...and, of these, the ones that the file stores.


class Filled(NamedTuple):
    """A column that no step fills is left as it was allocated."""

    done: frozenset[str]
    tokens: np.ndarray
    numbers: np.ndarray
    words: np.ndarray  # int64 (number columns,): how many cells hold text.
    others: Batch


def fill(texts: Sequence[RawText], plan: Plan) -> Filled | None:
    """Follow the plan, or return None if a text is not simple.

    Nor is it if it is not UTF-8, or has accents that are not composed, which change a cell's token.
    """
    parts = []
    for text in texts:
        if (part := _fill_one(text, plan)) is None:
            return None
        parts.append(part)
    if len(parts) == 1:
        return parts[0]
    _, tokens, numbers, words, others = zip(*parts, strict=True)
    return Filled(plan.done, np.concatenate(tokens), np.concatenate(numbers), np.sum(words, 0), join(others))


def _fill_one(text: RawText, plan: Plan) -> Filled | None:
    steps, tokens, numbers, precision, done, others, copied = plan
    file, size = text.file, sum(spans.size for spans in text.spans)
    if size > _MOST_BYTES:
        return None
    stretch = min(max(STRETCH_BYTES, STRETCH_ROWS * file.row_bytes), MAX_ROW_BYTES // 2, size + 1)
    buffer, edges = np.empty(stretch + _SPARE_BYTES, np.uint8), np.empty(stretch + SPARE_EDGES, np.uint32)
    bases, used = np.zeros((2, _COPIES + 2 * len(copied) + 1), np.int64)
    dialect = dialect_of(file.layout.syntax, file.layout.screen.shape.keywords)
    shape, words = (len(file.fields), tokens, np.dtype(precision).itemsize), np.zeros(numbers, np.int64)
    with text.located() as (descriptor, ranges):
        total = int(np.diff(ranges).sum())
        rows, results = _follow_steps(
            descriptor, ranges, total, dialect, steps, *shape, buffer, edges, bases, used, words
        )
    if rows <= 0:
        return None
    regions = [results[base : base + size] for base, size in zip(bases.tolist(), used.tolist(), strict=True)]
    try:
        if not unicodedata.is_normalized("NFC", str(regions[_BEYOND_ASCII].data, "utf-8")):
            return None
    except UnicodeDecodeError:
        return None
    buffers = list(map(pa.py_buffer, regions[_COPIES:-1]))
    columns = [
        pa.Array.from_buffers(pa.string(), rows, [None, *pair])
        for pair in zip(buffers[::2], buffers[1::2], strict=True)
    ]
    # A table of no columns would have no rows.
    stored = pa.Table.from_arrays(columns or [pa.nulls(rows)], copied or [""]).select(range(len(copied)))
    return Filled(
        done,
        regions[_TOKENS].view(np.uint32).reshape(rows, tokens),
        regions[_NUMBERS].view(precision).reshape(rows, numbers),
        words,
        text.batch(stored, others),
    )


@kernel
def _follow_steps(
    descriptor: int,
    ranges: np.ndarray,
    total: int,
    dialect: np.ndarray,
    steps: np.ndarray,
    width: int,
    token_count: int,
    number_bytes: int,
    buffer: np.ndarray,
    edges: np.ndarray,
    bases: np.ndarray,
    used: np.ndarray,
    words: np.ndarray,
) -> tuple[int, np.ndarray]:
    """Return the number of rows or `NOT_SIMPLE`, and the results: region r is `used[r]` from `bases[r]`."""
    buffer, edges, dialect = borrowed(buffer), borrowed(edges), borrowed(dialect)
    results, needed = np.empty(0, np.uint8), np.zeros(len(used), np.int64)
    all_starts, all_ends = np.empty(TILE_ROWS, np.uint32), np.empty(TILE_ROWS, np.uint32)
    scratch = np.empty(max(SCRATCH_WORDS, WORK_WORDS), np.uint64)
    has_text = np.empty(TILE_ROWS, np.bool_)
    rows = held = taken = line = within = 0
    while True:
        while line < len(ranges) and held < len(buffer) - _SPARE_BYTES - 1:
            start = ranges[line, 0] + within
            size = min(ranges[line, 1] - start, len(buffer) - _SPARE_BYTES - 1 - held)
            if not fetch(descriptor, start, buffer[held : held + size]):
                return NOT_SIMPLE, results
            held, taken, within = held + size, taken + size, within + size
            if start + size == ranges[line, 1]:
                line, within = line + 1, 0
        if taken == total:
            buffer[held] = ord("\n")
            held += 1
        size = whole_lines(buffer, held)
        count, beyond_ascii, has_quotes = find_cells(buffer[:size], dialect, width, edges)
        if count == NOT_SIMPLE or not size:
            return NOT_SIMPLE, results

        needed[_TOKENS] = 4 * token_count * (rows + count)
        needed[_NUMBERS] = number_bytes * len(words) * (rows + count)
        needed[_BEYOND_ASCII] = used[_BEYOND_ASCII] + 2 * beyond_ascii
        for step in steps:
            if step.action == COPY:
                region = _COPIES + 2 * step.column
                needed[region] = 4 * (rows + count + 1)
                needed[region + 1] = used[region + 1] + _column_bytes(edges, width, step.field, count)
        results = _with_room(results, bases, used, needed, total / max(taken - held + size, 1))
        address = signed(results.ctypes.data)
        tokens = carray(pointer(address + bases[_TOKENS]), (rows + count, token_count), np.uint32)
        numbers, is_single = pointer(address + bases[_NUMBERS]), number_bytes == 4
        singles = carray(numbers, ((rows + count) * is_single, len(words)), np.float32)
        doubles = carray(numbers, ((rows + count) * (not is_single), len(words)), np.float64)
        used[_TOKENS], used[_NUMBERS] = needed[_TOKENS], needed[_NUMBERS]
        if beyond_ascii:
            copied = _region(address, bases, _BEYOND_ASCII)
            used[_BEYOND_ASCII] = copy_beyond_ascii(buffer[:size], copied, used[_BEYOND_ASCII])

        for tile in range(0, count, TILE_ROWS):
            starts, ends, row = (
                borrowed(all_starts)[: count - tile],
                borrowed(all_ends)[: count - tile],
                rows + tile,
            )
            for step in steps:
                column_cells(
                    buffer, dialect, edges, width, tile * width + step.field, has_quotes, starts, ends
                )
                column, rules = step.column, step.rules
                if step.action == HASH:
                    hash_cells(
                        buffer, starts, ends, step.seed, rules, borrowed(scratch), tokens[row:], column
                    )
                elif step.action == PARSE:
                    words[column] += parse_cells(
                        buffer, starts, ends, rules, step.origin, borrowed(scratch),
                        singles[row:], doubles[row:], column, borrowed(has_text),
                    )  # fmt: skip
                else:
                    region = _COPIES + 2 * column
                    offsets = carray(pointer(address + bases[region]), rows + count + 1, np.uint32)
                    copied = _region(address, bases, region + 1)
                    used[region + 1] = _copy_cells(
                        buffer, starts, ends, offsets[row:], copied, used[region + 1]
                    )
                    used[region] = needed[region]
        rows, held = rows + count, held - size
        if taken == total:
            return rows, results
        fetch(IN_MEMORY, signed(buffer.ctypes.data) + size, buffer[:held])


@inlined
def _column_bytes(edges: np.ndarray, width: int, field: int, rows: int) -> int:
    size = 0
    for row in range(rows):
        size += edges[np.uint64(row * width + field + 1)] - edges[np.uint64(row * width + field)]
    return signed(size)


@inlined
def _copy_cells(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, offsets: np.ndarray, copied: np.ndarray, size: int
) -> int:
    """Append a tile to the `size` bytes of an Arrow column, and return its new size."""
    offsets[0] = size
    for k in range(len(starts)):
        start, length, at = signed(starts[k]), signed(ends[k] - starts[k]), 0
        while True:
            store_word(copied, size + at, load_word(data, start + at))
            at += 8
            if at >= length:
                break
        size += length
        offsets[k + 1] = size
    return size


@inlined
def _region(address: int, bases: np.ndarray, region: int) -> np.ndarray:
    return carray(pointer(address + bases[region]), bases[region + 1] - bases[region], np.uint8)


@inlined
def _with_room(
    results: np.ndarray, bases: np.ndarray, used: np.ndarray, needed: np.ndarray, scale: float
) -> np.ndarray:
    """If a region lacks room, move them all to an array with enough for `scale` times as much text."""
    fits, size = True, 0
    for region in range(len(bases) - 1):
        fits &= needed[region] + _SPARE_BYTES <= bases[region + 1] - bases[region]
        size += _room(needed[region], scale)
    if fits:
        return results
    grown, base = np.empty(size, np.uint8), 0
    for region in range(len(bases)):
        fetch(IN_MEMORY, np.int64(results.ctypes.data) + bases[region], grown[base : base + used[region]])
        bases[region] = base
        base += _room(needed[region], scale)
    return grown


@inlined
def _room(needed: int, scale: float) -> int:
    """With an eighth more of what is yet to come, in whole cache lines."""
    return (int(needed * (1 + 1.125 * max(scale - 1, 0))) + _SPARE_BYTES) // 64 * 64 + 64
