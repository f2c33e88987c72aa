"""The glm and the svm from the command line: published answers, and what is printed."""

import numpy as np
import pandas as pd
import pytest

from streamclf import modelfile

SHILL = ("--label", "Class", "--drop", "Record_ID,Auction_ID,Bidder_ID", "--model", "glm")


@pytest.mark.parametrize("solver", ["newton", "bfgs"])
def test_shill_is_rs_glm(cli, real_data, tmp_path, solver):
    shill, model = real_data / "shill", tmp_path / "m"
    cli("train", shill / "train.csv", shill / "validation.csv", *SHILL, "-p", f"solver={solver}", "-o", model)
    facts, expected = cli.json("inspect", model), pd.read_csv(shill / "expected_glm.csv")
    found = pd.DataFrame(facts["coefficients"])
    assert list(found.term) == list(expected.term)
    np.testing.assert_allclose(found.estimate, expected.estimate, atol=1e-6)
    # R takes its errors from the step before its last.
    np.testing.assert_allclose(found[["std_error", "z"]], expected[["std_error", "z"]], rtol=1e-4)
    np.testing.assert_allclose(found.p_value, expected.p_value, rtol=0.01)
    assert "Deviance: 468.8371  AIC: 488.8371\nConverged: yes" in cli("inspect", model).stdout
    assert cli.json("evaluate", model, shill / "test.csv")["confusion"] == [[1380, 23], [10, 141]]


@pytest.mark.parametrize(
    ("digits", "way", "accuracy"),
    [(27, "multinomial", 0.775), (27, "ovr", 0.775), (127, "multinomial", 0.6291), (127, "ovr", 0.6065)],
)
def test_digits(cli, real_data, tmp_path, digits, way, accuracy):
    """scikit-learn's with tol=1e-10. At its default it stops early, a row away on three classes."""
    train, test = (real_data / f"digits/mnist_{digits}_{part}.csv" for part in ("train", "test"))
    cli("train", train, "--label", "y", "--model", "glm", "-p", f"multi_class={way}", "-o", tmp_path / "m")
    assert cli.json("evaluate", tmp_path / "m", test)["accuracy"] == pytest.approx(accuracy, abs=5e-5)


def test_weighted_svm(cli, real_data, tmp_path):
    parts = [pd.read_csv(real_data / f"confounded/{name}.csv") for name in ("subjects", "expected_weights")]
    data, model = tmp_path / "d.csv", tmp_path / "m"
    pd.concat(parts, axis=1).to_csv(data, index=False)
    roles = ("--label", "d", "--weight", "weight", "--drop", "a1,a2")
    facts = cli.json("train", data, *roles, "--model", "svm", "-p", "C=0.01", "-o", model)
    expected = [-333, -6653, -1472, 585, 924, -195, 428, 1978, 1024, 1471, -1780, 1521, -1716]
    found = [each["estimate"] for each in facts["coefficients"]]
    np.testing.assert_allclose(found, np.array(expected) / 1e4, atol=5e-4)
    cli("predict", model, data, "-o", tmp_path / "p.csv")
    assert pd.read_csv(tmp_path / "p.csv").prediction.sum() == 92


def test_train_names_what_it_could_not_estimate(cli, log, tmp_path):
    rows = pd.read_csv(log).assign(cents=lambda rows: 100 * rows.price)
    rows.loc[rows.index[rows.click == "no"][:5], "site"] = "shut"
    rows.to_csv(tmp_path / "d.csv", index=False)
    train = ("train", tmp_path / "d.csv", "--label", "click", "--model", "glm", "-o", tmp_path / "m")
    for text in cli(*train).stdout, cli(*train, "--json").stderr, cli("inspect", tmp_path / "m").stdout:
        assert "aliased and left out: cents." in text
        assert "no finite estimate for site=shut." in text


@pytest.mark.parametrize("change", [{"coefficients": 3}, {"aliased": [1]}, {"steps": "x"}])
def test_a_damaged_table_is_refused(cli, log, tmp_path, change):
    cli("train", log, "--label", "click", "--model", "glm", "-o", tmp_path / "m")
    header, arrays = modelfile.read(tmp_path / "m")
    modelfile.write(tmp_path / "bad", header | {"training": header["training"] | change}, arrays)
    assert "damaged" in cli.error("inspect", tmp_path / "bad")
