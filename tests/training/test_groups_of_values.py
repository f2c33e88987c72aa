import numpy as np
import pandas as pd

import streamclf


def test_grouping_does_not_flatter_the_held_out_rows():
    """The labels are noise, so no honest figure is below that of a constant."""
    generator = np.random.default_rng(0)
    rows = pd.DataFrame({"ad": generator.integers(0, 5000, 20_000), "y": generator.integers(0, 2, 20_000)})
    parameters = {"encoding": "onehot", "groups": 5, "min_count": 1}
    model = streamclf.train(rows, streamclf.Spec(label="y", categorical=["ad"]), "linear", parameters)
    assert model.streamed.features.vocabularies[0].size == 6
    assert model.describe()["holdout"]["table"][-1]["log_loss"] > 0.68
