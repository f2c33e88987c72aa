import numpy as np
import pyarrow as pa
import pytest

from streamclf.errors import StreamclfError
from streamclf.features.labels import choose_classes, class_codes, encode_labels
from streamclf.features.rows import NO_LABEL, Rows


def rows_of(cells, bad=()):
    label, names = encode_labels(pa.array(cells), "y")
    empty = np.empty((len(cells), 0))
    return Rows(empty, empty, np.isin(np.arange(len(cells)), bad), label, label_names=names)


def test_spellings_of_a_label():
    rows = rows_of(["1", " 1.0", "+1", "Yes", "YES ", "NA", None, "-0.0", "01", "100", "1.50"])
    names = [rows.label_names[key] if key != NO_LABEL else None for key in rows.label.tolist()]
    assert names == ["1", "1", "1", "yes", "yes", None, None, "0", "01", "100", "1.5"]
    assert rows_of([1.0, np.nan] * 600).label[:2].tolist() == rows_of(["1", ""]).label.tolist()


@pytest.mark.parametrize("count", [1001, 10_000])
def test_too_many_values(count):
    assert len(rows_of(list(range(1000))).label_names) == 1000
    with pytest.raises(StreamclfError, match="'y' has more than 1,000"):
        rows_of([str(number) for number in range(count)])


@pytest.mark.parametrize(
    ("names", "positive", "classes"),
    [
        (["1", "0"], None, ("0", "1")),
        (["1", "-1"], None, ("-1", "1")),
        (["true", "false"], None, ("false", "true")),
        (["yes", "no"], None, ("no", "yes")),
        (["spam", "ham"], None, ("ham", "spam")),
        (["spam", "ham"], " HAM", ("spam", "ham")),
        (["1", "0"], "0.0", ("1", "0")),
        (["1", "0"], "true", ("0", "1")),
        (["10", "b", "9"], None, ("9", "10", "b")),
    ],
)
def test_order_of_classes(names, positive, classes):
    assert choose_classes(names, positive, "y") == classes


@pytest.mark.parametrize(
    ("names", "positive", "message"),
    [
        ([], None, "blank in every row"),
        (["1"], None, "only one class, '1'"),
        (["spam", "ham"], "span", "Did you mean 'spam'"),
        (["a", "b", "c"], "a", "needs a label with two classes"),
    ],
)
def test_classes_that_cannot_be_chosen(names, positive, message):
    with pytest.raises(StreamclfError, match=message):
        choose_classes(names, positive, "y")


def test_codes_accept_the_other_usual_pairs():
    rows = rows_of(["0", "1", "TRUE", "no", "-1", "", "maybe", "1"], bad=[7])
    assert class_codes(rows, ("0", "1")).tolist() == [0, 1, 1, 0, 0, -1, -2, -1]
    assert class_codes(rows, ("yes", "no")).tolist() == [1, 0, 0, 1, 1, -1, -2, -1]
    assert class_codes(rows, ("0", "1", "2")).tolist() == [0, 1, -2, -2, -2, -1, -2, -1]


def test_codes_of_many_classes():
    codes = class_codes(rows_of([*range(40), None]), [str(number) for number in range(30)])
    assert codes.dtype == np.int16
    assert codes.tolist() == [*range(30), *[-2] * 10, -1]
