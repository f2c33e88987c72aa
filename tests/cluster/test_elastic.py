import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import streamclf
from streamclf.reading.spill import Spill, open_spilled


def test_a_cluster_that_scales_from_zero(tmp_path):
    pd.DataFrame({"x": np.arange(200) % 7, "y": np.arange(200) % 2}).to_csv(tmp_path / "t.csv", index=False)
    arguments = tmp_path / "t.csv", streamclf.Spec(label="y"), "glm"
    alone = streamclf.train(*arguments).describe()["coefficients"]
    local = LocalCluster(
        0, 1, processes=False, protocol="tcp", dashboard_address="127.0.0.1:0", host="127.0.0.1"
    )
    with local, Client(local):
        local.adapt(minimum=0, maximum=1, interval="100ms")
        assert streamclf.train(*arguments).describe()["coefficients"] == alone


def test_a_relative_spill_is_read_from_another_working_directory(tmp_path, monkeypatch):
    (tmp_path / "a" / "scratch").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "a")
    spill = Spill("scratch")
    path = spill.write_bytes(b"rows", "0")
    monkeypatch.chdir(tmp_path)
    with open_spilled(path) as file:
        assert file.read() == b"rows"
    monkeypatch.chdir(tmp_path / "a")
    spill.remove()
    assert not path.exists()
