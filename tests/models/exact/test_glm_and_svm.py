from contextlib import nullcontext

import dask
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import streamclf

X = ["a", "b", "c"]


def draw(rows=3000, classes=2, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3)) @ [[1, 0.5, 0], [0, 1, 0.5], [0, 0, 1]]
    scores = x @ np.array([[0, 1, -1], [0, -0.5, 1], [0, 0.3, 0.6]])[:, :classes]
    return pd.DataFrame(x, columns=X).assign(y=(scores + random.gumbel(size=scores.shape)).argmax(axis=1))


def holding(cells):
    return dask.config.set({"streamclf.held_cells": cells})


class Passes(streamclf.Observer):
    count = 0

    def progress(self, stage, done, rows, loss=None):
        self.count += stage in ("scaling", "fitting") and done == 1


@pytest.fixture
def fit(tmp_path):
    def fit(rows, kind="glm", running=None, observer=None, **parameters):
        rows.to_csv(tmp_path / "d.csv", index=False)
        spec = streamclf.Spec(label="y", weight="w" if "w" in rows else None)
        model = streamclf.train(
            tmp_path / "d.csv",
            spec,
            kind,
            parameters,
            running=running or streamclf.Running(),
            observer=observer or streamclf.Observer(),
        )
        return model.training | {"table": pd.DataFrame(model.training["coefficients"]), "model": model}

    return fit


@pytest.fixture(params=["held", "streamed"])
def any_size(request):
    with holding(2000) if request.param == "streamed" else nullcontext():
        yield


def logit(rows, x=None, **options):
    x = sm.add_constant(rows[X] if x is None else x)
    return sm.Logit(rows.y, x).fit(disp=0, tol=1e-12, **options)


def assert_agrees(table, oracle):
    np.testing.assert_allclose(table.estimate, np.ravel(oracle.params, "F"), rtol=1e-6)
    np.testing.assert_allclose(table.std_error, np.ravel(oracle.bse, "F"), rtol=1e-6)


@pytest.mark.parametrize("solver", ["newton", "bfgs"])
def test_inference_is_statsmodels(fit, any_size, solver):
    found, oracle = fit(draw(), solver=solver, confidence=0.9), logit(draw())
    assert_agrees(found["table"], oracle)
    expected = np.column_stack([oracle.pvalues, oracle.conf_int(0.1), np.exp(oracle.params)])
    np.testing.assert_allclose(found["table"][["p_value", "ci_low", "ci_high", "odds_ratio"]], expected, 1e-4)
    assert (found["deviance"], found["aic"]) == pytest.approx((-2 * oracle.llf, oracle.aic))
    assert found["converged"]


def test_weights_count_rows_unless_errors_are_robust(fit, any_size):
    rows = draw().assign(w=np.arange(3000) % 4)
    assert_agrees(fit(rows)["table"], logit(rows.loc[rows.index.repeat(rows.w)]))
    rows = rows.assign(w=rows.w + 0.5)
    oracle = sm.GLM(rows.y, sm.add_constant(rows[X]), sm.families.Binomial(), var_weights=rows.w)
    assert_agrees(fit(rows, errors="robust")["table"], oracle.fit(tol=1e-12, cov_type="HC0"))


@pytest.mark.parametrize(("errors", "cov_type"), [("classical", "nonrobust"), ("robust", "HC0")])
def test_multinomial(fit, any_size, errors, cov_type):
    rows = draw(classes=3)
    oracle = sm.MNLogit(rows.y, sm.add_constant(rows[X])).fit(disp=0, cov_type=cov_type)
    found = fit(rows, errors=errors)
    assert_agrees(found["table"], oracle)
    assert found["aic"] == pytest.approx(oracle.aic)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_penalty_is_scikit_learns(fit, classes):
    rows = draw(classes=classes).assign(twice=lambda rows: 2 * rows.a)
    oracle = LogisticRegression(C=0.01, solver="newton-cg", tol=1e-12).fit(rows.drop(columns="y"), rows.y)
    planes = np.column_stack([oracle.intercept_, oracle.coef_])
    expected = planes if classes == 2 else planes[1:] - planes[0]
    np.testing.assert_allclose(fit(rows, C=0.01)["table"].estimate, expected.ravel(), atol=1e-7)


def test_scales_and_offsets_do_not_matter(fit, any_size):
    rows = draw()
    table = fit(rows.assign(a=rows.a * 1e-9, b=rows.b + 1e8, c=rows.c * 1e7))["table"]
    np.testing.assert_allclose(table.z[1:], logit(rows).tvalues[1:], rtol=1e-6)


def test_nearly_collinear_terms_keep_their_precision(fit, any_size):
    rows = draw()
    table = fit(rows.assign(c=rows.a + 3e-6 * rows.c))["table"]
    np.testing.assert_allclose(table.z[2:], logit(rows).tvalues[2:], rtol=1e-6)


def test_an_outlier_is_not_separation(fit, any_size):
    rows = draw()
    found = fit(pd.concat([rows, pd.DataFrame([{"a": 1e7, "b": 0, "c": 0, "y": 1}])]))
    assert found["converged"]
    assert_agrees(found["table"], logit(rows))


@pytest.mark.parametrize("kind", ["glm", "svm"])
def test_huge_values_give_finite_estimates(fit, kind):
    rows = draw()
    rows.loc[5, "a"], rows.loc[6, "b"] = 1e30, np.inf
    table = fit(rows, kind)["table"].set_index("term")
    assert np.isfinite(table.estimate).all()
    assert table.estimate["c"] > 0.1


def test_aliased_terms_are_named_and_the_rest_fitted(fit, any_size):
    rows = draw()
    found = fit(rows.assign(same=0.1, total=rows.a + rows.b + 5))
    assert found["aliased"] == [{"term": "same", "why": "constant"}, {"term": "total", "why": "collinear"}]
    assert found["table"].estimate[4:].isna().all()
    assert_agrees(found["table"][:4], logit(rows))


@pytest.mark.parametrize("solver", ["newton", "bfgs"])
def test_separation(fit, any_size, solver):
    rows = draw()
    with pytest.raises(streamclf.StreamclfError, match=r"Complete separation.* by 'b', so"):
        fit(rows.assign(y=rows.b > 0.3), solver=solver)
    assert fit(rows.assign(y=rows.b > 0.3), solver=solver, C=1)["converged"]
    rare = (rows.y == 1) & (rows.index < 9)
    found = fit(rows.assign(level=np.where(rare, "rare", "common")), solver=solver)
    assert (found["converged"], found["separated"]) == (False, ["level=rare"])
    assert np.isnan(found["table"].std_error[4])
    assert_agrees(found["table"][:4], logit(rows[~rare]))


def test_running_out_of_steps_is_reported(fit):
    found = fit(draw(), max_steps=1)
    assert (found["converged"], found["separated"]) == (False, [])


def test_gaps_and_levels(fit, tmp_path):
    rows = draw().assign(job=np.array(["cook", "admin", "", "vet"])[np.arange(3000) % 4])
    rows.loc[::7, "b"] = np.nan
    x = rows[X].fillna(rows.b.mean())
    x.insert(2, "gap", rows.b.isna() * 1.0)
    found = fit(rows)
    oracle = logit(rows, x.assign(**{f"={job}": (rows.job == job) * 1.0 for job in ("cook", "vet", "")}))
    assert list(found["table"].term[3:]) == ["b=(missing)", "c", "job=cook", "job=vet", "job=(missing)"]
    assert_agrees(found["table"], oracle)
    rows.replace({"job": {"admin": "unseen"}}).to_csv(tmp_path / "new.csv", index=False)
    streamclf.predict(found["model"], tmp_path / "new.csv", tmp_path / "p.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "p.csv").probability, oracle.predict(), atol=1e-5)


def test_late_text_makes_whole_numbers_a_category(fit):
    rows = draw(60_000).assign(code=(np.arange(60_000) % 3).astype(str))
    rows.loc[45_000:, "code"] = "x"
    assert list(fit(rows)["table"].term[4:]) == ["code=1", "code=2", "code=x"]


def test_too_many_levels_names_the_column(fit):
    with pytest.raises(streamclf.StreamclfError, match="2,000 terms, and the column 'town'"):
        fit(draw(9000).assign(town=[f"t{row % 2100}" for row in range(9000)]))


@pytest.mark.parametrize("kind", ["glm", "svm"])
def test_chunking_does_not_matter(fit, kind):
    rows = draw(70_000).round(3).sort_values("y")  # Two blocks, of which the second has one class.
    expected = fit(rows, kind)["table"].estimate
    with holding(40_000):
        found = fit(rows, kind, streamclf.Running(threads=1, chunk_rows=1000))["table"].estimate
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(("classes", "C"), [(2, 0.01), (2, 1), (3, 0.1)])
def test_the_svm_is_svc(fit, any_size, classes, C):
    rows = draw(900, classes).assign(w=0.5 + np.arange(900) % 3, c=lambda rows: rows.c + 1)
    oracles = [
        SVC(kernel="linear", C=C, tol=1e-4).fit(rows[X], rows.y == k, rows.w)
        for k in range(classes == 2, classes)
    ]
    found = fit(rows, "svm", C=C)
    expected = np.concatenate([[*each.intercept_, *each.coef_[0]] for each in oracles])
    np.testing.assert_allclose(found["table"].estimate, expected, atol=1e-3)
    assert found["converged"]


def test_the_svm_needs_few_passes(fit):
    rows, passes = draw(40_000), Passes()
    expected = fit(rows, "svm")["table"].estimate
    with holding(20_000):
        np.testing.assert_allclose(fit(rows, "svm", observer=passes)["table"].estimate, expected, atol=1e-5)
    assert 2 <= passes.count <= 7


def test_the_svm_with_most_rows_on_the_margin(fit, any_size):
    found = fit(draw().assign(y=np.arange(3000) % 10 == 0), "svm")
    np.testing.assert_allclose(found["table"].estimate, [-1, 0, 0, 0], atol=1e-3)
