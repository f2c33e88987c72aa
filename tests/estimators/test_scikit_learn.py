import inspect

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from dask_ml.model_selection import GridSearchCV
from dask_ml.wrappers import Incremental, ParallelPostFit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from streamclf import FeatureHasher, LinearClassifier
from streamclf.estimators.classifier import Classifier
from streamclf.models.kinds import KINDS

SMALL = {"bits": 10, "crosses": 0, "trees": 8, "threads": 1}
PENALTY = {"glm": {"C": 1.0}}  # The checks' classes are separable, which leaves no finite estimates.
CLASSIFIERS = [
    each(**PENALTY.get(each.kind, {})).set_params(
        **{n: v for n, v in SMALL.items() if n in each().get_params()}
    )
    for each in Classifier.__subclasses__()
]
EXEMPT = {
    f"check_sample_weight_equivalence_on_{form}_data": (
        "One online step of weight 2 is not two steps, and the hold-out and the trees draw rows."
    )
    for form in ("dense", "sparse")
}


def exempt(estimator):
    if getattr(estimator, "kind", None) == "knn":
        return dict.fromkeys(EXEMPT, "A row of weight 2 votes twice, but is one of the k neighbours.")
    return EXEMPT if isinstance(estimator, Classifier) and hasattr(estimator, "partial_fit") else {}


@parametrize_with_checks(
    [*CLASSIFIERS, FeatureHasher(64)],
    expected_failed_checks=exempt,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_every_kind_has_a_classifier_with_its_parameters():
    assert {each.kind for each in CLASSIFIERS} == set(KINDS)
    for each in CLASSIFIERS:
        signature = inspect.signature(type(each)).parameters
        assert KINDS[each.kind]().to_json().items() <= {n: p.default for n, p in signature.items()}.items()
    with pytest.raises(TypeError, match="Did you mean 'bits'"):
        LinearClassifier(bitz=3)


def test_in_pipelines(table):
    X, y = table.drop(columns="click"), table.click
    scaled = make_pipeline(StandardScaler(), LinearClassifier(bits=12))
    assert scaled.fit(X[["price"]], y).score(X[["price"]], y) > 0.65
    hashed = make_pipeline(FeatureHasher(1024, numeric=["price"]), LogisticRegression())
    assert hashed.fit(X, y).score(X, y) > 0.8


def test_in_incremental(table, small):
    frame = dd.from_pandas(table, npartitions=3)
    X = frame.drop(columns="click")
    wrapped = Incremental(small(), shuffle_blocks=False).fit(X, frame.click, classes=[0, 1])
    by_hand = small()
    for part in frame.partitions:
        by_hand.partial_fit(part.compute(), "click")
    np.testing.assert_array_equal(wrapped.predict_proba(X).compute(), by_hand.predict_proba(table))
    assert by_hand.score(table) > 0.78


def test_in_parallel_post_fit(table):
    X, y = table[["price", "count"]].to_numpy(), table.click.to_numpy()
    wrapped = ParallelPostFit(LinearClassifier(bits=12)).fit(X, y)
    lazy = wrapped.predict_proba(da.from_array(X, (400, 2)))
    np.testing.assert_array_equal(lazy.compute(), wrapped.estimator.predict_proba(X))


def test_in_grid_search(table):
    grid = {"rate": [1e-6, 0.3]}
    search = GridSearchCV(LinearClassifier(bits=12, holdout=0), grid, cv=2, scoring="neg_log_loss")
    assert search.fit(table.drop(columns="click"), table.click).best_params_ == {"rate": 0.3}
