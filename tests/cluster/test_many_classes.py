import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

from streamclf import LinearClassifier


def test_three_weighted_classes_in_a_held_frame_give_the_laptops_model(cluster):
    a, x = np.random.default_rng(0).normal(size=(2, 3000))
    frame = pd.DataFrame({"a": a, "x": x, "y": np.digitize(a + 2 * x, [-1, 1])})
    expected = LinearClassifier(confounders="a", bits=12).fit(frame, "y").predict_proba(frame)
    with Client(cluster.address):
        fitted = LinearClassifier(confounders="a", bits=12).fit(dd.from_pandas(frame, npartitions=3), "y")
    np.testing.assert_allclose(fitted.predict_proba(frame), expected, atol=1e-5)
