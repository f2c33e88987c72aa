"""The distinct cells of a column, so that work on a column with few of them is done once for each."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamclf.features.cells import Column, as_text, is_worth_a_dictionary, raw_values, whole
from streamclf.features.segments import Segments, bounds, text_of
from streamclf.features.words import mixed, word_at
from streamclf.jit import kernel


class Levels(NamedTuple):
    """Cells are told apart as written, so two levels may be spellings of one value. A null is a blank."""

    text: pa.Array
    examples: np.ndarray  # int64 (levels,); a row of `text` that holds each level
    codes: np.ndarray  # int64 (rows,); the level of each row of the column


def find_levels(column: Column, limit: int) -> Levels | None:
    """The levels in order of appearance, or None if there are more than `limit`."""
    array = whole(column)
    if is_worth_a_dictionary(array):
        encoded = array.dictionary_encode(null_encoding="encode")
        count = len(encoded.dictionary)
        if count > limit:
            return None
        codes = raw_values(encoded.indices).astype(np.int64)
        return Levels(as_text(encoded.dictionary), np.arange(count, dtype=np.int64), codes)
    text = as_text(array)
    segments = Segments()
    segments.add_text(0, text)
    examples, codes = np.empty(min(limit, len(text)), np.int64), np.empty(len(text), np.int64)
    slots = np.zeros((2 << len(examples).bit_length(), 2), np.int64)
    count = _number_cells(segments.table(), slots, examples, codes)
    return Levels(text, examples[:count], codes) if count >= 0 else None


@kernel
def _number_cells(table: np.ndarray, slots: np.ndarray, examples: np.ndarray, codes: np.ndarray) -> int:
    """Return the number of levels, or -1 as soon as `examples` is too short.

    `slots` (a power of two, 2) holds a 64-bit hash and its level + 1. Equal hashes are taken for equal cells.
    """
    offsets, data = text_of(table, 0)
    last_slot, count = np.uint64(len(slots) - 1), 0
    for row in range(len(codes)):
        start, end = bounds(offsets, row)
        state = mixed(word_at(data, start, end))
        while start + 8 < end:
            start += 8
            state = mixed(state ^ word_at(data, start, end))
        slot, key = (state >> np.uint64(32)) & last_slot, np.int64(state)
        while slots[slot, 1] and slots[slot, 0] != key:
            slot = (slot + np.uint64(1)) & last_slot
        if not slots[slot, 1]:
            if count == len(examples):
                return -1
            examples[count] = row
            count += 1
            slots[slot, 0], slots[slot, 1] = key, count
        codes[row] = slots[slot, 1] - 1
    return count
