import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import accuracy_score

import streamclf


def test_the_model_file_is_the_command_lines(fitted, path, table, expected, tmp_path):
    parameters = {"trees": 4, "bits": 12, "crosses": 1}
    streamclf.train(path, streamclf.Spec(label="click"), "ensemble", parameters).save(tmp_path / "model")
    loaded = streamclf.load(tmp_path / "model")
    assert type(loaded) is streamclf.EnsembleClassifier
    assert loaded.feature_names_in_.tolist() == ["user", "price", "code", "count"]
    assert loaded.classes_.tolist() == [0, 1]
    assert_array_equal(loaded.predict_proba(table.drop(columns="click").to_numpy()), expected)
    assert_array_equal(clone(loaded).fit(path).predict_proba(path), expected)

    fitted.save(tmp_path / "saved")
    streamclf.predict(streamclf.Model.load(tmp_path / "saved"), path, tmp_path / "out.csv")
    assert_allclose(pd.read_csv(tmp_path / "out.csv").probability, expected[:, 1], rtol=1e-4)


@pytest.mark.parametrize("values", [("no", "Yes"), (False, True), (9, 10), ("9", "10"), (-1.0, 1.0)])
@pytest.mark.parametrize("wrap", [lambda table: table, lambda table: dd.from_pandas(table, npartitions=2)])
def test_classes_are_the_users_values_in_sorted_order(values, wrap, small, table, expected, tmp_path):
    model = small().fit(wrap(table.assign(click=np.array(values)[table.click])), "click")
    model.save(tmp_path / "model")
    for each in (model, streamclf.load(tmp_path / "model")):
        assert repr(each.classes_.tolist()) == repr(sorted(values))
        assert_array_equal(each.predict_proba(table)[:, sorted(values).index(values[1])], expected[:, 1])
        assert_array_equal(each.predict(table), np.array(values)[expected.argmax(axis=1)])
        assert_array_equal(each.decision_function(table) > 0, each.predict(table) == each.classes_[1])


def test_words_in_a_file_keep_their_case(small, table, tmp_path):
    table.assign(click=np.array(["Ham", "Spam"])[table.click]).to_csv(tmp_path / "t.csv", index=False)
    model = small(label="click", positive="Ham").fit(tmp_path / "t.csv")
    assert model.classes_.tolist() == ["Ham", "Spam"]
    assert np.mean((model.predict(table) == "Spam") == table.click) > 0.8


def test_score_is_weighted_accuracy(fitted, table, path):
    wanted = accuracy_score(table.click, fitted.predict(table), sample_weight=table.price.abs().fillna(0))
    assert fitted.score(table, table.click, table.price.abs().fillna(0)) == pytest.approx(wanted)
    assert fitted.score(path) == pytest.approx(accuracy_score(table.click, fitted.predict(table)))


def test_weights_count_and_are_not_needed_again(small, table, expected):
    model = small(label="click").fit(table, sample_weight=1 + 9 * table.click.to_numpy())
    assert model.predict_proba(table)[:, 1].mean() > expected[:, 1].mean() + 0.1
    assert model.partial_fit(table).n_features_in_ == 4


def test_partial_fit_may_start_with_one_class(table):
    model = streamclf.LinearClassifier(bits=12, label="click")
    before = model.partial_fit(table[table.click == 0][:20], classes=[0, 1]).score(table)
    assert model.partial_fit(table).score(table) > before + 0.15
