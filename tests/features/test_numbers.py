import random
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from streamclf.features.numbers import parse_columns, parse_numbers
from streamclf.features.words import RESPELLINGS
from streamclf.reading.grammar import COMMA_GROUPS, DECIMAL_COMMA, POINT_GROUPS


def slow_number(cell):
    text = (cell or "").strip()
    text = RESPELLINGS.get(text, text)
    try:
        return float({"": "nan", "true": "1", "false": "0"}.get(text, text)), False
    except ValueError:
        return np.nan, True


def assert_matches_twin(cells):
    values, has_text = parse_numbers(pa.array(cells, pa.string()))
    expected, expected_text = zip(*map(slow_number, cells), strict=True)
    assert has_text.tolist() == list(expected_text)
    np.testing.assert_allclose(values, expected, rtol=1e-15, atol=1e-322)


def test_any_string_of_number_characters():
    draw = random.Random(0)
    alphabets = ["0123456789", "0123456789-", "0019.-+eE ", "19/:é"]
    assert_matches_twin(
        ["".join(draw.choices(draw.choice(alphabets), k=draw.randrange(12))) for _ in range(30_000)]
    )


def test_floats_of_every_size_and_length():
    rng = np.random.default_rng(0)
    values = np.append(rng.normal(size=3000) * 10.0 ** rng.integers(-320, 307, 3000), rng.normal(size=3000))
    assert_matches_twin(
        [form.format(x) for x in values.tolist() for form in ("{!r}", "{:.3f}", "{:.30e}", "{:.25f}")]
    )


def test_words_and_extremes():
    words = [
        "inf",
        "-Inf",
        "+INFINITY",
        "infinite",
        "-NA",
        "-true",
        "1e999",
        "-1e-999",
        "0e999",
        "1e30",
        " 2 ",
    ]
    assert_matches_twin([*RESPELLINGS, *words, None, "-", ".", "1" * 400, "0." + "0" * 40 + "1", "x" * 100])


def test_whole_numbers_and_short_decimals_are_exact():
    cells = ["9007199254740991", "-12345678", "0.1", "93.994", "1234567.12345678"]
    assert parse_numbers(pa.array(cells))[0].tolist() == list(map(float, cells))


def test_decimal_comma():
    cells = pa.array(["1,5", "-0,25e2", "2.5", "1.234,5"])
    np.testing.assert_equal(parse_numbers(cells, True)[0], [1.5, -25, 2.5, np.nan])
    assert parse_numbers(cells, False)[1].tolist() == [True, True, False, True]


@pytest.mark.parametrize(
    "array",
    [
        pa.array([9, 1, None, 0], pa.uint8()),
        pa.array([9, 1, None, 0], pa.float32()),
        pa.array([False, True, None, False]),
        pa.array([Decimal(9), Decimal(1), None, Decimal(0)], pa.decimal128(12, 8)),
        pa.array([9, 1, None, 0]).dictionary_encode(),
        pa.array(["text", "1", None, "0"]).dictionary_encode(),
        pa.array(["9", "1", None, "0"], pa.string_view()),
    ],
    ids=lambda array: str(array.type),
)
def test_typed_columns(array):
    values, has_text = parse_numbers(pa.chunked_array([array[1:3], array[3:]]))
    np.testing.assert_equal(values, [1, np.nan, 0])
    assert not has_text.any()


def test_each_column_reports_its_text():
    columns = [pa.array(["1", "x", "3"]).dictionary_encode(), pa.array(["y", "5", "1e300"])]
    values, has_text = parse_columns(columns, 3)
    np.testing.assert_equal(values, np.array([[1, np.nan], [np.nan, 5], [3, np.inf]], np.float32))
    assert has_text.tolist() == [[False, True, False], [True, False, False]]


@pytest.mark.parametrize("rules", [0, DECIMAL_COMMA, COMMA_GROUPS, DECIMAL_COMMA | POINT_GROUPS])
def test_the_fast_paths_agree_to_the_bit_with_the_general_one(rules):
    """A leading space sends a cell down the general path."""
    rng, cells = random.Random(0), []
    for _ in range(20_000):
        digits = "0" * rng.choice([0, 0, 1, 4]) + "".join(rng.choices("01234567899", k=rng.randrange(23)))
        at = rng.randrange(10)
        cells.append(rng.choice(["", "-"]) + digits[:at] + rng.choice(["", ".", ".", ",", "e"]) + digits[at:])
    fast, general = (parse_numbers(pa.array([pad + cell for cell in cells]), rules) for pad in ("", " "))
    assert [each.tobytes() for each in fast] == [each.tobytes() for each in general]
