import numpy as np
import pandas as pd
import pytest

import streamclf


def test_the_aic_does_not_scale_with_sampling_weights():
    generator = np.random.default_rng(0)
    rows = pd.DataFrame({"x": generator.normal(size=300), "y": generator.integers(0, 2, 300)})
    weights = generator.uniform(1, 3, 300)

    def aic(weights, errors):
        spec = streamclf.Spec(label="y", weight="w")
        return streamclf.train(rows.assign(w=weights), spec, "glm", {"errors": errors}).describe()["aic"]

    assert aic(1000 * weights, "robust") == pytest.approx(aic(weights / weights.mean(), "classical"))
