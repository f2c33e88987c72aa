import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from streamclf import FeatureHasher


def test_the_hasher_follows_steps_that_output_frames():
    X, y = pd.DataFrame({"site": list("abab")}), [0, 1, 0, 1]
    pipeline = make_pipeline(SimpleImputer(strategy="most_frequent"), FeatureHasher(64), LogisticRegression())
    assert pipeline.set_output(transform="pandas").fit(X, y).predict(X).tolist() == y
    assert list(pipeline[1].feature_names_in_) == ["site"]
