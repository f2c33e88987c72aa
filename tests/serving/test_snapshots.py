"""A served export outlives whatever happens to its file, and workers share one copy of it."""

import shutil
from pathlib import Path

import pytest

import streamclf
from streamclf.serving.monitoring import SHARED_FOLDER
from streamclf.serving.reloading import load

STORED = Path(__file__).parents[1] / "formats/v2"
ROWS = [{"site": "s1", "slot": 1, "price": 0.5}, {"site": "s2"}]


@pytest.mark.parametrize("workers", [1, 2])
def test_an_export_that_is_overwritten_in_place_still_answers(workers, tmp_path, monkeypatch):
    path, shared = tmp_path / "live.model", tmp_path / "shared"
    shared.mkdir()
    if workers > 1:
        monkeypatch.setenv(SHARED_FOLDER, str(shared))
    for stored in (STORED / "ensemble-export.model", STORED / "linear-onehot-export.model"):
        shutil.copyfile(stored, path)
        loaded, copies = [], set()
        for _ in range(workers):
            loaded.append(load(str(path), skip_bad_rows=False))
            copies |= {copy.stat().st_ino for copy in shared.iterdir()}
        assert len(copies) == workers - 1
        with path.open("r+b") as file:  # Not truncated, so that a failure is a wrong score, not a crash.
            file.write(bytes(path.stat().st_size))
        for own in loaded:
            assert own.scorer.predict(ROWS) == streamclf.Scorer(stored).predict(ROWS)
