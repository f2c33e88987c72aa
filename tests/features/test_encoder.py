import pickle
import subprocess
import sys
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.hashing import hash_column
from streamclf.features.roles import Roles, infer_roles
from streamclf.features.rows import NO_TIME
from streamclf.features.spec import Spec
from streamclf.reading.source import Batch

ENCODER = Encoder(
    Roles(
        "y",
        time="t",
        weight="w",
        categorical=("c",),
        numeric=("x",),
        integer=("n",),
        times=(("t", "iso"),),
        strict=("x",),
    )
)
CELLS = {
    "y": ["1", "0", ""],
    "w": ["2", "0", ""],
    "c": ["a", "b", ""],
    "x": ["0.5", "NA", "-1"],
    "n": ["7", "many", ""],
    "t": ["2014-10-21T23:30-05:00", "1969-12-28", ""],
}
SKIPPING, UNLABELLED = replace(ENCODER, skip_bad_rows=True), replace(ENCODER, labelled=False)


def batch(columns, malformed=()):
    return Batch(pa.table(columns), lambda row: f"data.csv, line {row + 2}", np.array(malformed, np.int64))


def test_every_part_of_the_rows():
    rows = pickle.loads(pickle.dumps(ENCODER)).encode(batch(CELLS))
    cells = {"c": CELLS["c"], "n": CELLS["n"], "t.hour": ["23", "0", ""], "t.weekday": ["1", "6", ""]}
    assert (ENCODER.token_names, ENCODER.number_names) == (tuple(cells), ("x", "n"))
    np.testing.assert_equal(rows.tokens.T, [hash_column(pa.array(cells[name]), name) for name in cells])
    np.testing.assert_equal(rows.numbers, [[0.5, 7], [np.nan, np.nan], [-1, np.nan]])
    assert rows.time.tolist() == [1413952200, -4 * 86_400, NO_TIME]
    assert rows.weight.tolist() == [2, 0, 0]
    assert [rows.label_names.get(key) for key in rows.label.tolist()] == ["1", "0", None]
    assert not rows.bad.any()
    assert [array.dtype for array in rows.arrays.values()] == ["u4", "f4", "?", "u4", "f4", "i8"]
    assert all(array.flags.c_contiguous for array in rows.arrays.values())


def test_prediction_needs_no_label_or_weight():
    assert set(ENCODER.columns()) - set(UNLABELLED.columns()) == {"y", "w"}
    rows = UNLABELLED.encode(batch({name: CELLS[name] for name in UNLABELLED.columns()}))
    assert (len(rows), rows.label, rows.weight) == (3, None, None)


@pytest.mark.parametrize("chunks", [0, 1])
def test_no_rows(chunks):
    empty = pa.chunked_array([[]] * chunks, pa.string())
    rows = ENCODER.encode(batch(dict.fromkeys(CELLS, empty)))
    assert (rows.tokens.shape, rows.numbers.shape, rows.label_names) == ((0, 4), (0, 2), {})


@pytest.mark.parametrize(("column", "fix"), [("x", "--categorical"), ("t", "--time-format"), ("w", "weight")])
def test_an_unreadable_cell_is_refused_or_flagged(column, fix):
    damaged = batch(CELLS | {column: [CELLS[column][0], "oops", ""]})
    with pytest.raises(
        StreamclfError, match=f"data.csv, line 3: .*'oops'.*'{column}'.*--skip-bad-rows"
    ) as caught:
        ENCODER.encode(damaged)
    assert fix in str(caught.value)
    rows = SKIPPING.encode(damaged)
    assert rows.bad.tolist() == [False, True, False]
    assert list(rows.label_names.values()) == ["1"]


def test_malformed_rows_keep_their_place():
    rows = SKIPPING.encode(batch({name: [None, *cells] for name, cells in CELLS.items()}, [0]))
    assert rows.bad.tolist() == [True, False, False, False]
    np.testing.assert_equal(rows.tokens[1:], ENCODER.encode(batch(CELLS)).tokens)


def test_a_negative_weight_is_never_skipped():
    with pytest.raises(StreamclfError, match=r"line 3: the weight '-1'.*negative"):
        SKIPPING.encode(batch(CELLS | {"w": [1, -1, 1]}))


def test_a_column_of_lists_is_named():
    with pytest.raises(StreamclfError, match="column 'c' holds list"):
        UNLABELLED.encode(batch(CELLS | {"c": [[1], [], [2]]}))


def test_text_and_typed_tables_agree():
    pairs = {
        "y": (["1", "0", "1"], pa.array([1.0, 0.0, 1.0])),
        "count": (["3", "", "12000000000"], pa.array([3.0, np.nan, 12e9])),
        "small": (["3", "-4", "NA"], pa.array([3, -4, None], pa.int16())),
        "real": (["0.1", "1e-07", ""], pa.array([0.1, 1e-7, None], pa.float32())),
        "money": (["1.5", "2", ""], pa.array([Decimal("1.50"), Decimal("2.00"), None])),
        "flag": (["True", "False", ""], pa.array([True, False, None])),
        "level": (["a", "b", "null"], pa.array(["a", "b", None]).dictionary_encode()),
        "large": (["a", "", "c"], pa.array(["a", None, "c"], pa.large_string())),
        "view": (["a", "", "c" * 20], pa.array(["a", None, "c" * 20], pa.string_view())),
        "empty": (["", "", ""], pa.nulls(3)),
        "when": (["2014-10-21 09:00:00", "", ""], pa.array([datetime(2014, 10, 21, 9), None, None])),
        "hour": (["14102100", "14102101", ""], pa.array([14102100.0, 14102101.0, None])),
    }
    text, typed = (batch({name: pair[side] for name, pair in pairs.items()}) for side in (0, 1))
    spec = Spec(label="y", time="when")
    roles = infer_roles(text, spec, "text")
    assert roles == infer_roles(typed, spec, "typed")
    assert (roles.numeric, roles.integer) == (("money", "real"), ("count", "empty", "small"))
    np.testing.assert_equal(vars(Encoder(roles).encode(text)), vars(Encoder(roles).encode(typed)))


def test_text_needs_neither_pandas_nor_arrow_compute():
    script = """
import io, sys, numpy, pyarrow.csv
from streamclf.features.encoder import Batch, Encoder
from streamclf.features.roles import Spec, infer_roles

def encode(types):
    text = io.BytesIO(b"y,c,x,t\\n1,a,0.5,2014-10-21\\n0,,,\\n")
    table = pyarrow.csv.read_csv(text, convert_options=pyarrow.csv.ConvertOptions(column_types=types))
    batch = Batch(table, str, numpy.empty(0, int))
    Encoder(infer_roles(batch, Spec(label="y", time="t"), "")).encode(batch)
    print(*sorted({"pandas", "pyarrow.compute"} & set(sys.modules)), end=";")

encode(dict.fromkeys("ycxt", "string"))
encode({})
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout == ";pyarrow.compute;"
