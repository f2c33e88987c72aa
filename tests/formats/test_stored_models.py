"""Models that earlier code saved still load, and still predict what they did."""

from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import streamclf
from streamclf import modelfile
from streamclf.cli.group import group
from streamclf.models.kinds import KINDS

HERE = Path(__file__).parent


def test_every_kind_is_stored_in_the_current_version():
    stored = (HERE / f"v{modelfile.VERSION}").glob("*.model")
    assert {modelfile.read(path)[0]["kind"] for path in stored} == set(KINDS)


@pytest.mark.parametrize("path", sorted(HERE.glob("v*/*.model")), ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_a_stored_model_is_shown_and_predicts_as_it_did(path, tmp_path):
    shown = CliRunner().invoke(group, ["inspect", str(path)], catch_exceptions=False)
    assert shown.exit_code == 0 and "price" in shown.stdout
    streamclf.predict(streamclf.Model.load(path), path.with_name("rows.csv"), tmp_path / "now.csv")
    expected = pd.read_csv(path.with_suffix(".expected.csv"))
    assert expected.iloc[:, -1].nunique() > 2
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "now.csv"), expected, rtol=1e-4, atol=1e-6)
