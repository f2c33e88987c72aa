import dask
import numpy as np
import pandas as pd
import pytest

import streamclf


@pytest.fixture(autouse=True)
def steps_on_the_workers():
    with dask.config.set({"streamclf.held_cells": 20_000}):
        yield


@pytest.mark.parametrize("kind", ["glm", "svm"])
def test_the_coefficients_are_the_laptops(on_cluster, tmp_path, kind):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(30_000, 2)), columns=["a", "b"])
    rows.assign(y=rows.a > random.logistic(size=len(rows))).to_csv(tmp_path / "d.csv", index=False)
    here, there = (
        streamclf.train(tmp_path / "d.csv", streamclf.Spec(label="y"), kind, running=running).training
        for running in (streamclf.Running(), on_cluster)
    )
    assert there["converged"]
    pd.testing.assert_frame_equal(*(pd.DataFrame(each["coefficients"]) for each in (here, there)), rtol=1e-9)
