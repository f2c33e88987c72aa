import pandas as pd
import pytest


def test_predicting_at_the_best_threshold_earns_the_expected_value(cli, model, log, tmp_path):
    best = cli.json("evaluate", model, log, "--costs", "TP=2, fp=-1")["best_threshold"]
    assert (
        f"Best threshold: {best['threshold']}" in cli("evaluate", model, log, "--costs", "tp=2,fp=-1").stdout
    )
    cli("predict", model, log, "--threshold", best["threshold"], "--keep", "click", "-o", tmp_path / "p.csv")
    rows = pd.read_csv(tmp_path / "p.csv")
    assert list(rows) == ["id", "click", "probability", "prediction"]
    earned = rows.click[rows.prediction == "yes"].map({"yes": 2, "no": -1}).sum()
    assert earned == best["total_value"] == pytest.approx(best["expected_value"] * len(rows))
    assert earned > len(rows) * max(best["value_if_all_positive"], best["value_if_all_negative"])


def test_min_recall(cli, model, log):
    best = cli.json("evaluate", model, log, "--min-recall", 0.9)["best_threshold"]
    assert (
        cli.json("evaluate", model, log, "--threshold", best["threshold"])["recall"] == best["recall"] >= 0.9
    )


@pytest.mark.parametrize(("flags", "column"), [((), "probability"), (("--threshold", 0.3), "prediction")])
def test_a_submission_has_the_id_and_the_label(cli, model, log, tmp_path, flags, column):
    cli("predict", model, log, *flags, "-o", tmp_path / "p.csv")
    cli("predict", model, log, *flags, "--submission", "-o", tmp_path / "s.csv")
    plain = pd.read_csv(tmp_path / "p.csv")
    assert pd.read_csv(tmp_path / "s.csv").equals(plain[["id", column]].set_axis(["id", "click"], axis=1))


def test_mistakes(cli, model, log, tmp_path):
    pd.read_csv(log).drop(columns="id").to_csv(bare := tmp_path / "bare.csv", index=False)
    assert "row id" in cli.error("predict", model, bare, "--submission", "-o", tmp_path / "s.csv")
    assert "0 to 1" in cli.error("predict", model, log, "--threshold", 20, "-o", tmp_path / "s.csv")
    assert "0 to 1" in cli.error("evaluate", model, log, "--min-recall", 80)
    assert "tp=5" in cli.error("evaluate", model, log, "--costs", "5,-1,0,0", status=2)
