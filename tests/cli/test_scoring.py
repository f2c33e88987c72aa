import csv
import shutil

import pyarrow.parquet
import pytest
from sklearn.metrics import confusion_matrix, log_loss


def records(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_evaluate_scores_what_predict_writes(cli, model, log, tmp_path):
    out = tmp_path / "p.csv"
    assert (
        cli.json("predict", model, log, "--keep", "click, site", "--keep", "day", "-o", out)["rows"] == 2000
    )
    rows = records(out)
    assert list(rows[0]) == ["id", "click", "site", "day", "probability"]
    assert [row["id"] for row in rows] == [row["id"] for row in records(log)]

    y, p = [row["click"] == "yes" for row in rows], [float(row["probability"]) for row in rows]
    scores = cli.json("evaluate", model, log, "--threshold", 0.3)
    assert scores["log_loss"] == pytest.approx(log_loss(y, p))
    assert scores["confusion"] == confusion_matrix(y, [each >= 0.3 for each in p]).tolist()

    lines = [line.split() for line in cli("evaluate", model, log, "--threshold", 0.3).stdout.splitlines()]
    assert ["log", "loss", f"{scores['log_loss']:.4f}"] in lines
    assert ["true", "yes", *(f"{count:,}" for count in scores["confusion"][1])] in lines


def test_figures_that_one_class_leaves_undefined(cli, model, log, tmp_path):
    negatives = tmp_path / "negatives.csv"
    negatives.write_text(log.read_text().replace("yes", "no"))
    assert cli.json("evaluate", model, negatives)["auc"] is None
    assert ["ROC", "AUC", "-"] in map(str.split, cli("evaluate", model, negatives).stdout.splitlines())


def test_predictions_as_parquet_leave_stdout_empty(cli, model, log, tmp_path):
    result = cli("predict", model, log, "--since", "2024-03-10", "-o", tmp_path / "p.parquet")
    assert result.stdout == ""
    assert "Wrote 200 rows" in result.stderr
    assert pyarrow.parquet.read_table(tmp_path / "p.parquet").shape == (200, 2)


def test_a_bad_row_stops_predict_unless_skipped(cli, model, flawed, tmp_path):
    out = tmp_path / "p.csv"
    assert "--skip-bad-rows" in cli.error("predict", model, flawed, "-o", out)
    assert not out.exists()
    assert "blank in 1 unreadable row." in cli("predict", model, flawed, "--skip-bad-rows", "-o", out).stderr
    assert len(records(out)) == 2003


def test_predict_overwrites_neither_the_model_nor_an_input(cli, model, flawed, tmp_path):
    copy = shutil.copy(model, tmp_path / "copy.model")
    for output in (copy, flawed):
        before = output.read_bytes()
        assert "also an input" in cli.error("predict", copy, flawed, "--skip-bad-rows", "-o", output)
        assert output.read_bytes() == before


def test_rows_and_json_cannot_share_stdout(cli, model, log):
    assert "standard output" in cli.error("predict", model, log, "-o", "-", "--json", status=2)


def test_swapped_arguments_name_the_file_that_is_no_model(cli, model, log):
    assert str(log) in cli.error("evaluate", log, model)
