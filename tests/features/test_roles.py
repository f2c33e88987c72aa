import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from streamclf.errors import StreamclfError
from streamclf.features.roles import Roles, infer_roles
from streamclf.features.spec import Spec
from streamclf.reading.source import Batch

DATA = Path(__file__).parents[3] / "shared" / "data"
ROWS = 1200
UNIQUE = np.random.default_rng(0).permutation(10**6)[:ROWS].tolist()


def batch(table):
    return Batch(table, str, np.empty(0, np.int64))


def roles_of(columns, **spec):
    columns = {"y": [0, 1], "other": ["a", "b"]} | columns
    table = pa.table(
        {name: [str(cells[i % len(cells)]) for i in range(ROWS)] for name, cells in columns.items()}
    )
    return infer_roles(batch(table), Spec(**{"label": "y"} | spec), "data.csv")


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("x", ["a", "1"], "categorical"),
        ("x", ["True", "false", ""], "categorical"),
        ("x", ["007", "123"], "categorical"),
        ("x", [10**19 + 1, 10**19 + 2], "categorical"),
        ("x", ["1.5", "NA", "inf"], "numeric"),
        ("x", ["1.0", "2.0", ""], "integer"),
        ("x", [""], "integer"),
        ("x", ["12345e67"], "integer"),
        ("x", [0.5, 1.5, 2.5, 3.5, "?"], "numeric"),
        ("x", [*(f"{n}.5" for n in range(100)), *(f"V{n}" for n in range(20))], "integer"),
        ("x", ["$1,200.50", "($3.00)", "\\N"], "numeric"),
        ("x", ["$10", "\u20ac10.50"], "integer"),
        ("x", ["1,2", "1,2,3", "4"], "categorical"),
        ("amount", [f"{n:05}" for n in range(0, 500, 7)], "integer"),
        ("zip", [f"{n:05}" for n in range(0, 500, 7)], "categorical"),
        ("", range(ROWS), "ignored"),
        ("Unnamed: 0", UNIQUE, "ignored"),
        ("ID", UNIQUE, "id"),
        ("PassengerId", UNIQUE, "id"),
        ("n", range(1, ROWS + 1), "id"),
        ("request", [f"r{number:x}" for number in UNIQUE], "id"),
        ("price", UNIQUE, "integer"),
        ("paid", UNIQUE, "integer"),
        ("price", [number + 0.5 for number in UNIQUE], "numeric"),
        ("user_id", UNIQUE[:-5], "integer"),
        ("id", [1, 2, 3], "integer"),
        ("x", ["2014-10-21 09:00", ""], "time"),
        ("x", ["01/02/2014", "13/02/2014"], "time"),
        ("x", ["01/02/2014", "03/02/2014"], "categorical"),
        ("x", ["2014-10-21", "never"], "categorical"),
        ("hour", [14102100, 14102123], "time"),
        ("createdAt", [1413882000123], "time"),
        ("code", [14102100, 14102123], "integer"),
        ("revenue", [1413882000], "integer"),
        ("dep_time", [515, 2359], "integer"),
    ],
)
def test_inferred_role(name, cells, role):
    assert {column: role for column, role, _ in roles_of({name: cells}).describe()}[name] == role


def test_one_id_is_echoed_and_no_row_number_is_learned():
    roles = roles_of({"n": range(ROWS), "id": UNIQUE, "user_id": UNIQUE})
    assert (roles.id, roles.ignored, roles.integer) == ("id", ("n",), ("user_id",))


def test_declared_roles_in_any_case_and_column_order():
    columns = {"B": [1], "a": [2], "T": ["2014-10-21"], "w": [1], "k": [1], "z": ["x"], "d": [1]}
    spec = {
        "label": "Y",
        "categorical": "b,A",
        "time": "t",
        "weight": "W",
        "id": "K",
        "numeric": "Z",
        "drop": "D",
    }
    expected = Roles("y", None, "k", "T", "w", ("a", "B", "other"), ("z",), (), (("T", "iso"),), ("d",))
    roles = roles_of(columns, **spec)
    assert roles == roles_of(dict(reversed(columns.items())), **spec)
    assert replace(roles, notation=expected.notation) == expected


@pytest.mark.parametrize(
    ("name", "cells", "time_format"),
    [
        ("t", [14102100], "YYMMDDHH"),
        ("t", [14102100] * 20 + [14102199], "YYMMDDHH"),
        ("t", [0, 5, 86400], "epoch"),
        ("t", ["2/13/2014 9:30"], "%m/%d/%Y"),
        ("date", [20120105], "YYYYMMDD"),
        ("hour", [20120105], "YYMMDDHH"),
    ],
)
def test_format_of_a_declared_time(name, cells, time_format):
    assert roles_of({name: cells}, time=name).times == ((name, time_format),)


def test_time_format_settles_day_and_month():
    columns = {"t": ["01/02/2014"]}
    assert "--time-format" in dict(roles_of(columns).reasons)["t"]
    with pytest.raises(StreamclfError, match="--time-format '%d/%m/%Y' or --time-format '%m/%d/%Y'"):
        roles_of(columns, time="t")
    roles = roles_of(columns, time_format="%m/%d/%Y")
    assert (roles.time, roles.times) == (None, (("t", "%m/%d/%Y"),))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"label": None}, "with --label"),
        ({"label": "clik"}, "no column 'clik'. Did you mean 'click'. Set it with --label"),
        ({"drop": "zzz"}, "The columns are y, other, click.*--drop"),
        ({"time": "other"}, "no known format"),
        ({"drop": "other,click"}, "no column is left"),
    ],
)
def test_mistakes(spec, message):
    with pytest.raises(StreamclfError, match=f"data.csv: .*{message}"):
        roles_of({"click": [1]}, **spec)


def test_round_trips():
    roles = roles_of({"t": ["2014-10-21"], "x": [0.5]}, time="t", positive="0")
    for copy in (Roles.from_json(json.loads(json.dumps(roles.to_json()))), pickle.loads(pickle.dumps(roles))):
        assert (copy, copy.describe()) == (roles, roles.describe())


@pytest.mark.parametrize(
    "change",
    [
        *({"label": None}, {"id": 3}, {"numeric": "x"}, {"numeric": [1]}, {"numeric": ["OTHER"]}),
        *({"time": "t"}, {"times": [["t"]]}, {"times": [["t", "%Q"]]}, {"extra": 1}),
        *({"notation": {}}, {"offsets": [["x", None]]}, {"dates": ["t"]}, {"ages": ["t"]}, {"strict": ["z"]}),
    ],
)
def test_doctored_roles_are_refused(change):
    with pytest.raises(StreamclfError, match="damaged"):
        Roles.from_json(roles_of({}).to_json() | change)


@pytest.mark.skipif(not DATA.exists(), reason="the real data is not at ../shared/data")
@pytest.mark.parametrize(
    ("path", "label", "row_id", "times"),
    [
        ("clicks/avazu_train.csv.gz", "click", "id", (("hour", "YYMMDDHH"),)),
        ("tabular/amazon_train.csv.gz", "ACTION", None, ()),
        ("tabular/flights_train.csv.gz", "late", None, ()),
        ("shill/train.csv", "Class", "Record_ID", ()),
    ],
)
def test_real_tables(path, label, row_id, times):
    roles = infer_roles(batch(pyarrow.csv.read_csv(DATA / path)[:20_000]), Spec(label=label), path)
    assert (roles.id, roles.times, roles.ignored) == (row_id, times, ())
