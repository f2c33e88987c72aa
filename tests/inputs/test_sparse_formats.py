import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

import streamclf

SMALL = ("--model", "linear", "-p", "bits=14")


def matrix(width, filled, rows=1500):
    random = np.random.default_rng(0)
    x = scipy.sparse.random_array((rows, width), density=filled / width, rng=random, format="csr")
    x.data = x.data.round(2) + 0.5
    x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)
    return x, (x @ random.normal(size=width) + random.logistic(size=rows) / 4 > 0).astype(int)


def test_vowpal_wabbit_text_gives_the_result_of_the_csv(commands, tmp_path):
    rows = [
        [tag, click, site, price, str(1 + int(age) % 3)]
        for tag, click, site, _, price, _, age in commands.rows()[1:]
    ]
    table = commands.write(tmp_path / "log.csv", [["tag", "label", "site", "n:price", "importance"], *rows])
    text = tmp_path / "log.txt"
    text.write_text("".join("{1} {4} {0}|site {2} |n price:{3}\n".format(*row) for row in rows))
    roles = {text: (), table: ("--label", "label", "--weight", "importance", "--id", "tag")}
    for kind in (SMALL, ("--model", "glm")):
        results = []
        for data, flags in roles.items():
            commands.json("train", data, *flags, *kind, "-o", model := tmp_path / "model")
            results += [
                (commands.predicted(d, model=model), commands.json("evaluate", model, d)) for d in roles
            ]
        assert all(each == results[0] for each in results) and results[0][0][3][0] == "r3"
    assert commands.json("profile", text)["label"] == "label"
    assert commands.json("tune", text, "--model", "glm", "--grid", "C=1", "--folds", "2")["score"] < 0.69
    commands.json("split", text, "--by", "stratified", "-o", tmp_path / "parts")
    parts = [line for path in (tmp_path / "parts").glob("*.vw") for line in path.read_text().splitlines()]
    assert sorted(parts) == sorted(text.read_text().splitlines())
    (unlabelled := tmp_path / "new.txt").write_text("'r3 |n price:{3} |site {2}\n".format(*rows[3]))
    assert commands.predicted(unlabelled, model=model) == results[0][0][3:4]


@pytest.mark.parametrize(("width", "columns"), [(8, 8), (400, 1)])
def test_a_libsvm_file_and_a_sparse_matrix_give_one_model(commands, tmp_path, width, columns):
    (x, y), path = matrix(width, 4), str(tmp_path / "data")
    dump_svmlight_file(x, y, path)
    fitted = streamclf.LinearClassifier(bits=14).fit(x, y)
    expected = fitted.predict_proba(x.tocoo())
    assert len(fitted.model_.encoder.feature_columns) == columns and fitted.score(x, y) > 0.8
    np.testing.assert_allclose(
        streamclf.LinearClassifier(bits=14).fit(path).predict_proba(x), expected, atol=1e-6
    )
    np.testing.assert_allclose(fitted.predict_proba(x[[5]]), expected[[5]], atol=1e-6)
    commands.json("train", path, *SMALL, "-o", tmp_path / "model")
    commands.json("predict", tmp_path / "model", path, "-o", tmp_path / "out.csv")
    np.testing.assert_allclose(commands.probabilities(tmp_path / "out.csv"), expected[:, 1], atol=1e-6)
    dump_svmlight_file(x[5:6], y[5:6], path)  # By itself, this would be a file of other columns.
    np.testing.assert_allclose(fitted.predict_proba(path), expected[5:6], atol=1e-6)


def test_a_libffm_field_of_one_feature_is_a_category(commands, tmp_path):
    rows = commands.rows()[1:]
    (path := tmp_path / "log").write_text("".join(f"{r[1]} 0:{r[2][1:]}:1 1:9:{r[4]}\n" for r in rows))
    terms = [each["term"] for each in streamclf.train(path, model="glm").describe()["coefficients"]]
    assert terms == ["intercept", "field0=1", "field0=2", "field0=3", "field1:9"]
