import pytest

from streamclf import modelfile


def test_a_repeated_update_in_place_changes_nothing(cli, log, tmp_path):
    path = tmp_path / "m"
    roles = ["--label", "click", "--time", "day"]
    cli("train", log, *roles, "--model", "linear", "--until", "2024-03-06", "-o", path)
    update = ["train", log, *roles, "--continue-from", path, "-o", path]
    assert "Skipping 1,000 rows" in cli(*update).stderr
    facts, once = cli.json("inspect", path), path.read_bytes()
    assert facts["rows"] == 2000
    assert facts["seen"] == {"files": 2, "from": "2024-03-01T00:00:00", "to": "2024-03-10T00:00:00"}
    assert "already learned" in cli(*update, "--since", "2024-03-06").stderr
    assert path.read_bytes() == once


@pytest.mark.parametrize(
    "doctored",
    [
        {"rows": "many"},
        {"positives": 10**400},
        {"holdout": 3},
        {"holdout": {"table": [1], "blend_rows": 0, "table_rows": 1}},
        {"holdout": {"table": [{"auc": 1}]}},
        {"columns": 1},
    ],
)
def test_a_doctored_record_of_training_is_refused(doctored, cli, model, tmp_path):
    header, arrays = modelfile.read(model)
    modelfile.write(tmp_path / "m", header | {"training": header["training"] | doctored}, arrays)
    assert "damaged" in cli.error("inspect", tmp_path / "m")
