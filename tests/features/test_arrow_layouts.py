"""However Arrow lays out a column's cells, their tokens are those of a plain array."""

import random

import pyarrow as pa
import pytest

from streamclf.features.hashing import hash_column

TEXT = [pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), pa.string_view(), pa.binary_view()]
INDICES = [pa.int8(), pa.uint8(), pa.int16(), pa.uint32(), pa.int64()]


def laid_out(cells, spare, kind, draw):
    """A slice at any bit of the null mask. A dictionary is a slice too, with unused and null entries."""
    before = draw.choices(spare, k=draw.randrange(20))
    padded = before + cells + draw.choices(spare, k=draw.randrange(3))
    if not pa.types.is_dictionary(kind):
        return pa.array(padded, kind).slice(len(before), len(cells))
    entries = draw.sample(spare, len(spare))
    indices = [None if cell is None and draw.random() < 0.5 else entries.index(cell) for cell in padded]
    dictionary = pa.array([spare[0], *entries], kind.value_type).slice(1)
    array = pa.DictionaryArray.from_arrays(pa.array(indices, kind.index_type), dictionary)
    return array.slice(len(before), len(cells))


@pytest.mark.parametrize("seed", range(10))
def test_any_layout_hashes_as_a_plain_array(seed):
    draw = random.Random(seed)
    for _ in range(30):
        if draw.random() < 0.3:
            kind, values = (
                draw.choice([pa.int16(), pa.int64(), pa.float64()]),
                draw.sample(range(-99, 999), 20),
            )
        else:
            kind = draw.choice(TEXT)
            values = ["".join(draw.choices("01.aé ", k=draw.choice([0, 1, 7, 8, 9, 70]))) for _ in range(20)]
        if draw.random() < 0.5 and kind not in TEXT[4:]:
            kind = pa.dictionary(draw.choice(INDICES), kind)
        values.append(None)
        parts = [draw.choices(values, k=draw.choice([0, 1, 9, 600])) for _ in range(draw.randint(1, 4))]
        column = pa.chunked_array([laid_out(part, values, kind, draw) for part in parts], kind)
        plain = pa.array(["" if cell is None else str(cell) for part in parts for cell in part], pa.string())
        assert hash_column(column, "c").tolist() == hash_column(plain, "c").tolist(), kind
