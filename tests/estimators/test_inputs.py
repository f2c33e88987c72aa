import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from distributed import Client
from numpy.testing import assert_array_equal

import streamclf
from streamclf import StreamclfError
from streamclf.reading.memory import origin

COPIES = 23  # Of the table, to make more rows than are predicted at once.


def long(table):
    return pd.concat([table] * COPIES, ignore_index=True)


def lazy(table, parts=4):
    return dd.from_pandas(table, npartitions=parts)


def features(table):
    return table.drop(columns="click")


FORMS = {
    "paths": lambda table, path: [str(path)],
    "read": lambda table, path: streamclf.read(path),
    "read and changed": lambda table, path: streamclf.read(path).assign(other=1).drop(columns="other"),
    "pandas": lambda table, path: table,
    "reordered": lambda table, path: table[table.columns[::-1]].rename(columns=str.upper),
    "arrow": lambda table, path: pa.table(table),
    "dask": lambda table, path: lazy(table),
    "categories": lambda table, path: lazy(table.astype({"code": "category"})),
    "records": lambda table, path: table.to_dict("records"),
}
UNNAMED = {
    "numpy": lambda table, path: features(table).to_numpy(),
    "numpy with the label": lambda table, path: table.to_numpy(),
    "dask array": lambda table, path: da.from_array(features(table).to_numpy(), (400, 2)),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_model_from_every_input(form, small, table, path, expected):
    model = small().fit(FORMS[form](table, path), "click")
    assert_array_equal(model.predict_proba(path), expected)
    assert model.classes_.tolist() == [0, 1]


@pytest.mark.parametrize("form", FORMS | UNNAMED)
def test_the_same_predictions_from_every_input(form, fitted, table, path, expected):
    X = (FORMS | UNNAMED)[form](table, path)
    result = fitted.predict_proba(X)
    assert isinstance(result, da.Array) == dask.is_dask_collection(X)
    assert_array_equal(dask.compute(result)[0], expected)


@pytest.mark.parametrize("row", [0, 1])
def test_one_row(row, fitted, table, expected):
    one = features(table).iloc[[row]]
    for X in (one, one.to_dict("records")[0], one.to_numpy(), one.to_numpy().tolist()):
        assert_array_equal(fitted.predict_proba(X), expected[[row]])


@pytest.mark.parametrize("form", ["paths", "pandas", "dask"])
@pytest.mark.parametrize("given", [np.asarray, lazy, lambda y: da.from_array(y.to_numpy(), 700)])
def test_labels_are_matched_by_position(form, given, small, table, path, expected):
    model = small(label="click").fit(FORMS[form](table.assign(click=0), path), given(table.click))
    assert_array_equal(model.predict_proba(table), expected)


def test_labels_stay_with_their_rows_through_a_long_partition():
    y = np.random.default_rng(0).integers(2, size=140_000)
    X = pd.DataFrame({"side": np.array(["left", "right"])[y]})
    assert streamclf.LinearClassifier(bits=8).fit(lazy(X, 1), y).score(lazy(X, 1), y) == 1


def test_labels_of_another_length_are_refused(small, table):
    with pytest.raises(StreamclfError, match="1,499 of 'click' for 1,500 rows"):
        small().fit(lazy(features(table)), table.click[1:])


def test_partitions_are_computed_once_and_leave_no_files(small, table, tmp_path):
    seen = []
    frame = lazy(table).map_partitions(lambda part: seen.append(part.index[0]) or part, meta=table[:0])
    frame = frame.assign(price=frame.price - frame.price.mean())
    small(passes=2, temp_dir=str(tmp_path)).fit(features(frame), frame.click)
    assert sorted(seen) == [0, 375, 750, 1125]
    assert not list(tmp_path.iterdir())


def test_a_persisted_frame_on_a_cluster(small, table, expected):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with Client(n_workers=2, threads_per_worker=1, **options):
        frame = lazy(table).persist()
        model = small().fit(features(frame), frame.click)
        assert_array_equal(model.predict_proba(frame).compute(), expected)


def test_read_gives_numbers_and_keeps_tokens(table, path):
    frame = streamclf.read(path)
    assert frame.click.mean().compute() == pytest.approx(table.click.mean())
    assert len(frame[frame.price > 1]) == (table.price > 1).sum()
    assert (
        frame[["code", "user"]].compute().to_numpy().tolist() == table[["code", "user"]].to_numpy().tolist()
    )


def test_only_an_unchanged_frame_goes_back_to_its_file(path):
    frame = streamclf.read(path)
    assert origin(frame).name == str(path)
    assert origin(frame[frame.price > 0]) is None
    frame["price"] = 0
    assert origin(frame) is None


def test_a_late_token_is_never_made_a_number(tmp_path):
    (path := tmp_path / "late.csv").write_text("a,b\n" + "1,x\n" * 30_000 + "007,x\n")
    with pytest.raises(StreamclfError, match=r"line 30002.*'007'.*dtype="):
        streamclf.read(path).compute()
    assert streamclf.read(path, dtype={"a": str}).a.compute().iloc[-1] == "007"


@pytest.mark.parametrize("form", ["pandas", "reordered", "arrow", "records", "numpy"])
def test_a_long_table_is_predicted_in_pieces(form, fitted, table, path, expected):
    X, expected = (FORMS | UNNAMED)[form](long(table), path), np.tile(expected, (COPIES, 1))
    assert_array_equal(fitted.predict_proba(X), expected)
    assert_array_equal(fitted.predict(X), expected.argmax(axis=1))


def test_a_bad_cell_in_a_later_piece_is_given_its_row(small, table):
    model, X = small(numeric=["price"]).fit(table, "click"), long(table).astype({"price": object})
    X.loc[34_000, "price"] = "free"
    with pytest.raises(StreamclfError, match="X, row 34001: 'free'"):
        model.predict_proba(X)


def test_a_missing_column_is_named_before_anything_is_computed(fitted, table):
    with pytest.raises(StreamclfError, match="no column 'price'"):
        fitted.predict(lazy(table.drop(columns="price")))


def test_typed_times_in_one_row(small, table):
    timed = table.assign(when=pd.Timestamp("2024-03-01") + pd.to_timedelta(table.click * 5, "h"))
    model = small().fit(timed, "click")
    assert_array_equal(model.predict_proba(timed[:1]), model.predict_proba(timed)[:1])
