import numpy as np
import pandas as pd
import pytest

import streamclf


@pytest.fixture(scope="session")
def table() -> pd.DataFrame:
    """The label depends on cells that a careless reader merges: padded codes and 20-digit ids."""
    rng, rows = np.random.default_rng(0), 1500
    code = rng.choice(["001", "01", "1", "7"], rows)
    user = rng.choice([f"1844674407370955161{digit}" for digit in range(7, 10)], rows)
    price, count = rng.normal(size=rows).round(3), rng.integers(0, 9, rows)
    logit = 3.0 * (code == "001") - 3.0 * (user == user[0]) + 2 * price
    click = (rng.logistic(size=rows) < logit).astype(int)
    price[::50] = np.nan
    return pd.DataFrame({"user": user, "click": click, "price": price, "code": code, "count": count})


@pytest.fixture(scope="session")
def path(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("estimators") / "clicks.csv"
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def small():
    return lambda **settings: streamclf.EnsembleClassifier(trees=4, bits=12, crosses=1, **settings)


@pytest.fixture(scope="session")
def fitted(small, path):
    return small(label="click").fit(path)


@pytest.fixture(scope="session")
def expected(fitted, path) -> np.ndarray:
    return fitted.predict_proba(path)
