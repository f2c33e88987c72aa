"""lda, qda, knn and kernel-lda from the command line: published answers, and what is said and refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

SHILL = ("--label", "Class", "--drop", "Record_ID,Auction_ID,Bidder_ID", "--model", "kernel-lda")
BY_DEGREE = [9612, 9655, 9574, 9405, 9311, 9261, 9179, 9129, 9117, 9098, 9073, 9073, 9048, 9023, 8997]


@pytest.mark.parametrize(
    ("options", "two", "three"),
    [
        ("lda", 0.775, 0.6291),
        ("qda", 0.815, 0.7494),
        ("knn", 0.815, 0.7293),
        ("knn -p k=51", 0.825, 0.7393),
        ("knn -p k=101", 0.820, 0.7368),
    ],
)
def test_digits(cli, real_data, tmp_path, options, two, three):
    for digits, accuracy in (("27", two), ("127", three)):
        stem, model = real_data / "digits" / f"mnist_{digits}", tmp_path / digits
        cli("train", f"{stem}_train.csv", "--label", "y", "--model", *options.split(), "-o", model)
        figures = cli.json("evaluate", model, f"{stem}_test.csv")
        tied_rows = 2 if "knn" in options else 0
        assert abs(figures["accuracy"] - accuracy) * figures["rows"] < tied_rows + 0.1


def test_shill_by_degree(cli, real_data, tmp_path):
    shill, model = real_data / "shill", tmp_path / "m"
    for degree, accuracy in enumerate(BY_DEGREE, 1):
        cli("train", shill / "train.csv", *SHILL, "-p", f"degree={degree}", "-o", model)
        assert round(1e4 * cli.json("evaluate", model, shill / "validation.csv")["accuracy"]) == accuracy


def test_shill_tuned_and_refitted(cli, real_data, tmp_path):
    shill, model = real_data / "shill", tmp_path / "m"
    search = ("--grid", "degree=1,2,3,4,5", "--validation", shill / "validation.csv", "-o", model)
    tuned = cli.json("tune", shill / "train.csv", *SHILL, *search)
    assert (tuned["best"], round(tuned["score"], 4)) == ({"degree": 2}, 0.9655)
    assert cli.json("evaluate", model, shill / "test.csv")["accuracy"] == pytest.approx(1512 / 1554)


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    y = random.integers(3, size=300)
    a = random.normal(y, 1 + y)
    return pd.DataFrame({"y": y, "a": a, "b": a * y + random.normal(size=300)})


@pytest.fixture
def training(frame, tmp_path):
    def arguments(options, **columns):
        frame.assign(**columns).to_csv(tmp_path / "in.csv", index=False)
        return "train", tmp_path / "in.csv", "--label", "y", "-o", tmp_path / "m", "--model", *options.split()

    return arguments


def test_probabilities_and_inspect(cli, training, frame, tmp_path):
    assert "is singular" not in cli(*training("qda")).output
    cli("predict", tmp_path / "m", tmp_path / "in.csv", "-o", tmp_path / "out.parquet")
    expected = (
        QuadraticDiscriminantAnalysis().fit(frame[["a", "b"]], frame.y).predict_proba(frame[["a", "b"]])
    )
    assert np.allclose(pd.read_parquet(tmp_path / "out.parquet")[["p_0", "p_1", "p_2"]], expected)
    facts, groups = cli.json("inspect", tmp_path / "m"), frame.groupby("y")
    assert np.allclose([each["mean"] for each in facts["means"]], groups.mean().stack())
    assert np.allclose([each["deviation"] for each in facts["means"]], groups.std().stack())
    correlations = [own.a.corr(own.b) for _, own in groups]
    assert np.allclose([each["correlation"] for each in facts["correlations"]], correlations)
    assert f"{correlations[2]:.4f}" in cli("inspect", tmp_path / "m").stdout


def test_shrinkage_of_a_singular_covariance_is_announced(cli, training, frame):
    flat_in_one = frame.y * frame.a**2
    assert "class '0' is singular" in cli(*training("qda", c=flat_in_one)).output
    assert "is singular" not in cli(*training("lda", c=flat_in_one)).output
    assert "is singular" in cli(*training("lda", c=frame.a + frame.b)).output
    assert "-p shrinkage" in cli.error(*training("qda -p shrinkage=0", c=flat_in_one))


@pytest.mark.parametrize("gap", [1.5, np.nan], ids=["direct", "spilled"])
@pytest.mark.parametrize(
    ("options", "most"),
    [("knn", 1_000_000), ("kernel-lda -p kernel=rbf", 50_000), ("kernel-lda -p degree=30", 50_000)],
)
def test_too_many_rows_names_a_sample_that_fits(cli, training, frame, options, most, gap):
    arguments = training(options, c=np.where(frame.a > 2, gap, frame.b), d=frame.a**2)
    header, rows = Path(arguments[1]).read_text().split("\n", 1)
    Path(arguments[1]).write_text(f"{header}\n{rows * (most // len(frame) + 1)}")
    assert f"--sample {most}." in cli.error(*arguments)
    if options == "knn":  # A kernel of so many rows would take many seconds.
        cli(*arguments, "--sample", most)


def test_qda_warns_of_categories(cli, training, frame):
    town = np.where(frame.a > frame.b, "p", "q")
    assert "terms of 'town'" in cli(*training("qda", town=town)).output
    for options in ("lda", "qda -p shrinkage=0.5"):
        assert "Gaussian" not in cli(*training(options, town=town)).output


def test_refusals(cli, training, frame):
    assert "only 300" in cli.error(*training("knn -p k=301"))
    for priors in ("0.5,0.5", "1,1,-1", "1,1,nan", "even", "0:1,1:1,7:1"):
        assert "each of the 3 classes" in cli.error(*training(f"lda -p priors={priors}"))
    assert "class '0' has a weight of zero" in cli.error(*training("qda --weight w", w=frame.y))
    assert "overflows" in cli.error(*training("kernel-lda -p degree=30 -p scale=1e12"))
    wide = {f"c{k}": [f"v{row % 290}" for row in range(len(frame))] for k in range(6)}
    assert "With 3 classes this model takes up to 1,632 terms" in cli.error(*training("qda", **wide))
