import ctypes
import mmap
import random
import re
import sys
from decimal import Decimal
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pytest

from streamclf.features.hashing import hash_column, hash_columns
from streamclf.features.labels import encode_labels
from streamclf.features.numbers import parse_numbers
from streamclf.features.times import read_times
from streamclf.features.words import RESPELLINGS
from streamclf.reading.grammar import DECIMAL_COMMA, MISSING_WORDS

NUMBER = re.compile(r"[-+]?(?!0\d)(\d+(e[-+]\d+)?|(\d+\.\d*|\.\d+)(e[-+]?\d+)?)", re.IGNORECASE)


def canonical(text):
    text = (text or "").strip()
    if NUMBER.fullmatch(text) and len(text) <= 64:
        if Decimal(text) == 0:
            return "0" if not re.search(r"e[-+]?0*[1-9]\d{4}", text, re.IGNORECASE) else text
        if abs(Decimal(text).adjusted() + 1) <= 64:
            plain = f"{Decimal(text):f}"
            return plain.rstrip("0").rstrip(".") if "." in plain else plain
    return RESPELLINGS.get(text, text)


def slow_token(text, name):
    state = int.from_bytes(blake2b(name.casefold().encode(), digest_size=8).digest(), "little")
    data = canonical(text).encode()
    for start in range(0, max(len(data), 1), 8):
        state ^= int.from_bytes(data[start : start + 8], "little")
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state >> 32


def random_cells(seed, count):
    draw = random.Random(seed)
    alphabets = ["0123456789abcdef", "0011.-+e ", "0129.", "ab é,\t"]
    cells = [
        "".join(draw.choices(draw.choice(alphabets), k=draw.choice([*range(10), 16, 17, 30])))
        for _ in range(count)
    ]
    cells += [None] * (count // 20) + list(RESPELLINGS) + [f" {word} " for word in RESPELLINGS]
    draw.shuffle(cells)
    return cells


def tokens(values, kind=None):
    return hash_column(pa.array(values, kind), "c").tolist()


def test_kernel_matches_its_slow_twin():
    cells = random_cells(0, 30_000)
    wrong = [cell for cell, token in zip(cells, tokens(cells), strict=True) if token != slow_token(cell, "c")]
    assert wrong == []


def test_tokens_are_pinned_because_saved_models_depend_on_them():
    cells = pa.array(["", "1", "1fbe01fe", "a longer value, with é"])
    assert hash_column(cells, "Site_ID").tolist() == [3554563522, 1371924241, 504955284, 89800664]


@pytest.mark.parametrize(
    "spellings",
    [
        ["", *MISSING_WORDS, None, "  "],
        ["1", "1.0", " 1 ", "1.", "+1", "1.000000000000", "1e+0", "0.1e1"],
        ["0", "-0", "0.0", "-0.0", "0E-10"],
        ["100000", "1e+05"],
        ["0.00001", "1e-05", ".000010"],
        ["10000169349117863715", "10000169349117863715.0"],
        ["true", "True", "TRUE"],
        ["false", "False", "FALSE"],
    ],
)
def test_spellings_of_one_value_share_a_token(spellings):
    assert len(set(tokens(spellings))) == 1


def test_different_values_stay_apart():
    cells = [
        "1",
        "001",
        "-1",
        "10",
        "1e1",
        "a",
        "A",
        "None",
        "",
        "10000169349117863715",
        "10000169349117863716",
    ]
    assert len(set(tokens(cells))) == len(cells)
    assert tokens(["1"]) != hash_column(pa.array(["1"]), "d").tolist()


def test_decimal_comma_counts_only_where_declared():
    cells = pa.array(["1,0", "2,50"])
    assert hash_column(cells, "c", DECIMAL_COMMA).tolist() == tokens(["1", "2.5"])
    assert not set(tokens(cells)) & set(tokens(["1", "2.5"]))


@pytest.mark.parametrize("repeats", [1, 400])
@pytest.mark.parametrize(
    ("values", "kind", "text"),
    [
        ([1, -5, None], pa.int8(), ["1", "-5", ""]),
        ([2**64 - 1, 0, 1], pa.uint64(), [str(2**64 - 1), "0", "1"]),
        ([1.0, -0.0, np.nan, None, 1e-7, 1e15], pa.float64(), ["1", "0", "", "", "1e-07", str(10**15)]),
        ([0.1, 3.0, None], pa.float32(), ["0.1", "3", ""]),
        ([np.float16(0.5), np.float16(3), None], pa.float16(), ["0.5", "3", ""]),
        ([Decimal("1.50"), Decimal(0), None], pa.decimal128(20, 9), ["1.5", "0", ""]),
        ([True, False, None], pa.bool_(), ["True", "FALSE", ""]),
        ([None], pa.null(), ["NA"]),
        ([b"\x7fb", None], pa.binary(2), ["\x7fb", ""]),
    ],
)
def test_typed_values_hash_as_their_text(values, kind, text, repeats):
    assert tokens(values * repeats, kind) == tokens(text * repeats)


@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.binary(), pa.string_view(), "dictionary"]
)
@pytest.mark.parametrize("chunks", [1, 5, 80])
def test_layout_does_not_matter(kind, chunks):
    cells = random_cells(chunks, 1500)
    array = pa.array(cells).dictionary_encode() if kind == "dictionary" else pa.array(cells, kind)
    edges = [3, 3, *sorted(random.Random(1).sample(range(3, 1400), chunks - 1)), 1400]
    column = pa.chunked_array([array[edges[i] : edges[i + 1]] for i in range(len(edges) - 1)])
    both = hash_columns([column, pa.array(cells[:1397])], ["c", "d"], 1397)
    assert both[:, 0].tolist() == [slow_token(cell, "c") for cell in cells[3:1400]]
    assert both[:, 1].tolist() == [slow_token(cell, "d") for cell in cells[:1397]]


def test_bytes_under_a_null_are_not_read():
    _, offsets, data = pa.array(["ab", "hidden", "cd"]).buffers()
    array = pa.Array.from_buffers(pa.string(), 3, [pa.py_buffer(b"\x05"), offsets, data])
    assert hash_column(array, "c").tolist() == tokens(["ab", "", "cd"])


def test_every_bit_is_mixed_and_collisions_are_as_rare_as_chance():
    for pattern in ("{}", "{:08x}", "user-{:011d}"):
        hashed = hash_column(pa.array([pattern.format(i) for i in range(100_000)]), "c")
        assert len(hashed) - len(np.unique(hashed)) < 8
        for shift in (0, 8, 16, 24):
            counts = np.bincount((hashed >> shift) & 255, minlength=256)
            assert 0.7 < counts.var() / counts.mean() < 1.4


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
def test_no_kernel_reads_past_the_end_of_a_buffer():
    page = mmap.PAGESIZE
    memory = mmap.mmap(-1, 2 * page)
    buffer = pa.py_buffer(memory)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(buffer.address + page), ctypes.c_size_t(page), 0) == 0
    for cell in ["", "7", "-", "1e", "1.5", "1234567", "123456789", "0.123456789", "2014-10-2", "NA"]:
        memory[page - len(cell) : page] = cell.encode()
        offsets = pa.py_buffer(np.array([page - len(cell), page], np.int32))
        array = pa.Array.from_buffers(pa.string(), 1, [None, offsets, buffer[:page]])
        roomy = pa.array([cell, "padding after it"])[:1]
        assert hash_column(array, "c") == slow_token(cell, "c")
        np.testing.assert_equal(parse_numbers(array), parse_numbers(roomy))
        assert read_times(array, "iso").instants == read_times(roomy, "iso").instants
        assert encode_labels(array, "y")[1] == encode_labels(roomy, "y")[1]


@pytest.mark.parametrize(("low", "kind"), [(-50, "int64"), (2**63 - 5000, "int64"), (-(2**15), "int16")])
@pytest.mark.parametrize("distinct", [100, 5000])
@pytest.mark.parametrize("nulls", [0, 1])
def test_a_long_column_of_integers_hashes_as_its_text(low, kind, distinct, nulls):
    rows = np.arange(5000)
    column = pa.array((rows * 7 % distinct + low).astype(kind), mask=rows % 3 < nulls)[5:]
    assert (hash_column(column, "code") == hash_column(column.cast(pa.string()), "code")).all()


@pytest.mark.parametrize("limit", [10**7 - 1, 10**7, 10**8 - 1, 10**8])
@pytest.mark.parametrize("sign", [1, -1])
def test_integers_of_every_length_hash_as_their_text(limit, sign):
    rng = random.Random(0)
    values = [rng.randrange(10 ** rng.randrange(8)) * rng.choice([1, -1]) for _ in range(2000)]
    values += [sign * limit, None, *(10**power - less for power in range(8) for less in (0, 1))]
    assert tokens(values) == tokens(["" if value is None else str(value) for value in values])
