import random

import numpy as np
import pyarrow as pa
import pytest

from streamclf.features.hashing import hash_column
from streamclf.features.labels import canonical_label
from streamclf.features.numbers import parse_numbers
from streamclf.reading.grammar import ANY_NUMBER, COMMA_GROUPS, LITERAL, POINT_GROUPS, is_missing, is_number

FORMS = {
    "1234.5": [
        "$1,234.50",
        "1.234,5 \u20ac",
        "1\u202f234,50",
        "1'234.5",
        "R$ 1.234,50",
        "\u00a31234.5",
        "123450%",
    ],
    "-5": ["(5)", "5-", "\u22125", "-$5", "$-5.00", "($5.00)", "$(5)", "\uff0d\uff15"],
    "1234567": ["1,234,567", "1.234.567", "12,34,567", "1 234 567", "\u20b91,234,567"],
    "0.125": ["0,125", "12.5%", "12,5 %", ",125"],
}


@pytest.mark.parametrize(("plain", "forms"), FORMS.items())
def test_a_formatted_number_has_the_value_and_token_of_the_plain_one(plain, forms):
    cells = pa.array([plain, *forms])
    assert set(parse_numbers(cells, ANY_NUMBER)[0]) == {float(plain)}
    assert len(set(hash_column(cells, "x", ANY_NUMBER))) == 1


@pytest.mark.parametrize(
    "cell", ["1,2,3", "1.2.3", "12 34", "$", "%", "(5", "5)", "$5%", "A5", "5 kg", "1,23.4"]
)
def test_what_only_looks_like_a_number(cell):
    assert not is_number(cell) and parse_numbers(pa.array([cell]), ANY_NUMBER)[1].all()


@pytest.mark.parametrize(
    ("groups", "expected"),
    [(0, [1.834, 1.834]), (COMMA_GROUPS, [1834, 1.834]), (POINT_GROUPS, [1.834, 1834])],
)
def test_only_the_rules_settle_three_digits_after_one_mark(groups, expected):
    cells = pa.array(["1,834", "1.834", "0,125", "1.83", "1,834", "1.834"])  # The last take the slow path.
    assert parse_numbers(cells, ANY_NUMBER | groups)[0].tolist() == [*expected, 0.125, 1.83, *expected]
    assert parse_numbers(pa.array([1.834]).cast(pa.decimal128(9, 3)), ANY_NUMBER | groups)[0] == 1.834


@pytest.mark.parametrize("rules", [0, ANY_NUMBER, ANY_NUMBER | COMMA_GROUPS])
def test_python_and_the_fast_paths_agree_on_what_is_a_number(rules):
    draw = random.Random(0)
    cells = ["".join(draw.choices("0011223,,..-+e $%()\u20ac", k=draw.randint(1, 9))) for _ in range(8000)]
    values = parse_numbers(pa.array(cells), rules)[0]
    assert (~np.isnan(values)).tolist() == [is_number(cell, rules) for cell in cells]


def test_a_padded_number_keeps_its_own_token():
    cells = pa.array(["7", "007"])
    assert parse_numbers(cells, ANY_NUMBER)[0].tolist() == [7, 7]
    assert len(set(hash_column(cells, "x", ANY_NUMBER))) == 2


def test_a_database_null_and_decomposed_accents():
    cells = pa.chunked_array([["", "\\N", "caf\u00e9"], ["cafe\u0301", "\ud55c", "\u1112\u1161\u11ab"]])
    tokens = hash_column(cells, "x").tolist()
    assert tokens[::2] == tokens[1::2] and len(set(hash_column(cells, "x", LITERAL))) == 6
    assert is_missing("\\N") and canonical_label("Cafe\u0301") == "caf\u00e9"
