import re
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from streamclf.features.cells import text_array
from streamclf.features.items import MAX_CELL_ITEMS
from streamclf.features.nested import item_spans, vector_numbers, word_spans
from streamclf.features.tokenising import cell_tokens, item_texts, tokenise


def listed(spans):
    return [spans.texts(start, stop) for start, stop in pairwise(spans.offsets)]


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("Red SHOES, size-42!", "red shoes size 42"),
        ("Crème BRÛLÉE Cre\u0300me Straße", "creme brulee creme strasse"),
        ("Привет\u00a0ДЖ", "привет дж"),
        ("東京タワーiPhone😀", "東 京 タ ワ ー iphone 😀"),
        ("https://a.com/caf%C3%A9?q=red%20hat", "https a com cafe q red hat"),
        ("50%de off", "50 de off"),
        ("Mozilla/5.0 (X11; Linux)", "mozilla 5 0 x11 linux"),
        (" NA ", ""),
    ],
)
def test_words(cell, words):
    assert listed(word_spans(pa.array([cell, None, "x"]), 0)) == [words.split(), [], ["x"]]


@pytest.mark.parametrize(
    "cells",
    [
        pa.array(["a|b c|7", "", "NA", "a|NA"]),
        pa.array([" a | b c ||7|", None, "null", "a|NA"]).dictionary_encode(),
        pa.array(['["a", "b c", 7]', "[]", "", "['a' 'NA']"]),
        pa.array([["x"], ["a", "b c", None, "7"], [], None, ["a", "NA"]]).slice(1),
        pa.chunked_array([[["a", "b c", "7"], None], [[], ["a", "NA"]]], pa.large_list(pa.large_string())),
        pa.array(
            [[("x", 1)], [("a", 1), ("b c", 1), ("7", 1), ("z", 0)], None, [], [("a", 1), ("NA", 1)]],
            pa.map_(pa.string(), pa.float32()),
        ).slice(1),
        pa.array([{"a": 1, "b c": 1.0, "7": 1}, None, {}, {"a": 1, "NA": 1}]),
    ],
)
def test_every_form_of_a_list_has_the_same_items(cells):
    assert listed(item_spans(cells, "|", 0)) == [["a", "b c", "7"], [], [], ["a", "NA"]]


def test_a_map_of_text_joins_keys_and_values():
    cells = pa.array([[("os", "ios"), ("x", None)]], pa.map_(pa.string(), pa.string()))
    assert listed(item_spans(cells, "|", 0)) == [["os=ios"]]


@pytest.mark.parametrize(
    "cells",
    [
        pa.array([[0.5, 0, 2], None, [1.0]]),
        pa.array(["[0.5, 0, 2]", "", "[1]"]),
        pa.array(
            [
                {"type": 0, "size": 3, "indices": [0, 2], "values": [0.5, 2]},
                None,
                {"type": 1, "size": None, "indices": None, "values": [1]},
            ]
        ),
    ],
)
def test_vectors(cells):
    numbers, misfits = vector_numbers(cells, 3)
    np.testing.assert_array_equal(numbers, [[0.5, 0, 2], [np.nan] * 3, [np.nan] * 3])
    assert misfits.tolist() == [False, False, True]


def test_text_gives_words_and_then_pairs_up_to_the_limit():
    spans = word_spans(pa.array(["a b a", "w " * 10_000]), 0)
    items = tokenise([spans], ("title",), 1)
    assert np.diff(items.offsets).tolist() == [5, MAX_CELL_ITEMS - 1]
    assert items.tokens[0] == items.tokens[2]
    assert item_texts(spans, "title", True, items.tokens[[1, 0, 4, 3, -1]]) == ["b", "a", "b a", "a b", "w w"]


def test_any_bytes_are_split_within_bounds():
    """Plain text is checked against `re`. Any other bytes must only give spans within their data."""
    random = np.random.default_rng(0)
    plain = [b"a", b"Z", b"7", b"longerthan8", b" ", b"|", b",", b"-"]
    odd = [*plain, b"[", b"]", b"'", b'"', b"\\", b"%", b"%e4", b"\0", b"\xc3", b"\xa9", b"\xf0", b"\xff"]
    odd += [each.encode() for each in "é東😀½ﬃ§"]
    for trial in range(400):
        pieces = odd if trial % 2 else plain
        draws = (random.integers(len(pieces), size=random.integers(9)) for _ in range(random.integers(6)))
        cells = [b"".join(pieces[k] for k in own) for own in draws]
        cells = [b"[%s]" % cell for cell in cells] if trial % 4 == 1 else cells
        array = pa.array(cells, pa.binary()) if cells else text_array([])
        words, items = word_spans(array, 0), item_spans(array, "|", 0)
        vector_numbers(array, 2)
        assert len(tokenise([words, items], ("a", "b"), 1).offsets) == len(cells) + 1
        for spans in words, items:
            assert np.all((spans.edges[:, 0] < spans.edges[:, 1]) & (spans.edges[:, 1] <= len(spans.data)))
        if pieces is plain:
            texts = [cell.decode() for cell in cells]
            assert listed(words) == [re.findall(r"[a-z0-9]+", text.lower()) for text in texts]
            assert listed(items) == [[*filter(None, map(str.strip, text.split("|")))] for text in texts]


def test_tokens_stay_as_saved_models_know_them():
    cells = pa.array(["Crème extraordinaire"])
    items = tokenise([word_spans(cells, 0), item_spans(cells, "|", 0)], ("a", "b"), 1)
    assert [*items.tokens, *cell_tokens(items, 1, "b")] == [
        328411301,
        2822934879,
        686057016,
        376273517,
        440865400,
    ]
