import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from streamclf import FeatureHasher, StreamclfError


def test_the_same_matrix_from_every_input(table, path):
    hasher = FeatureHasher(1000, numeric=["price"], drop=["click"]).partial_fit(table)
    matrix = hasher.transform(table)
    assert matrix.format == "csr"
    assert pytest.approx(3 + table.price.fillna(0), abs=1e-5) == matrix.sum(axis=1).A1
    lazy = hasher.transform(dd.from_pandas(table, npartitions=3))
    for other in (hasher.transform(path), hasher.transform(table.to_numpy()), lazy.compute()):
        assert (other != matrix).nnz == 0


def test_slots_never_change():
    assert FeatureHasher().transform({"site": "a", "code": "001"}).indices.tolist() == [223034, 183055]


def test_text_in_a_numeric_column_is_refused():
    with pytest.raises(StreamclfError, match="row 2: 'free' in the numeric column 'price'"):
        FeatureHasher(numeric=["price"]).transform(pd.DataFrame({"price": ["1", "free"]}))


def test_the_hasher_follows_steps_that_output_frames():
    X, y = pd.DataFrame({"site": list("abab")}), [0, 1, 0, 1]
    pipeline = make_pipeline(SimpleImputer(strategy="most_frequent"), FeatureHasher(64), LogisticRegression())
    assert pipeline.set_output(transform="pandas").fit(X, y).predict(X).tolist() == y
    assert list(pipeline[1].feature_names_in_) == ["site"]


def counter():
    return FeatureHasher(numeric=["price"], output="statistics")


def test_chunks_add_up_to_the_counts_and_rates_of_the_whole(table):
    hasher = counter()
    for start in range(0, len(table), 500):
        hasher.partial_fit(table[start : start + 500], "click")
    found, clicks = hasher.transform(table), table.groupby("code").click
    assert list(found)[:4] == ["user.count", "user.rate", "price.count", "price.rate"]
    assert_array_equal(found["code.count"], clicks.transform("size"))
    assert_allclose(found["code.rate"], clicks.transform("mean"), atol=2e-3)
    assert found["price.rate"].corr(table.price) > 0.8
    unseen = hasher.transform(table[:1].assign(code="new")).iloc[0]
    assert unseen["code.count"] == 0
    assert unseen["code.rate"] == pytest.approx(table.click[:500].mean(), abs=2e-3)


def test_a_row_gets_what_transform_gave_just_before_it_was_learned(table):
    rows = table[500:520].astype({"click": float})
    rows.loc[503, "click"] = np.nan
    at_once = counter().fit(table[:500], "click").partial_fit_transform(rows, "click")
    hasher = counter().fit(table[:500], "click")
    for index in rows.index:
        assert_array_equal(hasher.transform(rows.loc[[index]]), at_once.loc[[index]])
        hasher.partial_fit(rows.loc[[index]], "click")


def test_a_unique_id_tells_nothing_of_the_label_while_fitting(table):
    found = FeatureHasher(output="statistics").fit_transform({"id": list(range(200))}, table.click[:200])
    assert not found["id.count"].any() and found["id.rate"].nunique() == 1


def test_the_same_statistics_from_every_input(table, path):
    X, lazy = table[["user", "code"]], dd.from_pandas(table, npartitions=3)
    hasher = FeatureHasher(output="statistics")
    expected = hasher.fit(X, table.click).transform(X)
    assert_array_equal(hasher.fit(X.to_numpy(), table.click.tolist()).transform(X.to_numpy()), expected)
    hasher.set_params(drop=["price", "count"])
    assert_array_equal(hasher.fit(path, "click").transform(path), expected)
    later = hasher.fit(lazy, "click").transform(lazy)
    hasher.partial_fit(table, "click")
    pd.testing.assert_frame_equal(later.compute(), expected, rtol=1e-3)  # The prior is the first chunk's.


def test_statistics_need_binary_labels(table):
    with pytest.raises(NotFittedError):
        counter().transform(table)
    with pytest.raises(StreamclfError, match="requires y"):
        counter().fit(table)
    with pytest.raises(StreamclfError, match="y has 0, 1, 2"):
        counter().fit(table, "count")
