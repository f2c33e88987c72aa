"""The work of `streamclf weights`, by polars and scikit-learn. Arguments: DATA LABEL CONFOUNDERS OUT."""

import sys

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression


def main(path: str, label: str, confounders: str, out: str) -> None:
    rows = pl.read_csv(path, infer_schema=False)  # Text is copied faster than numbers are written.
    x, y = rows[confounders.split(",")].cast(pl.Float64).to_numpy(), rows[label].cast(pl.Int8).to_numpy()
    model = LogisticRegression(C=np.inf, solver="newton-cholesky").fit(x, y)
    propensity = model.predict_proba(x)[np.arange(len(y)), y]
    print([np.average(x[y == k], axis=0, weights=1 / propensity[y == k]) for k in model.classes_])
    rows.with_columns(propensity=propensity, weight=1 / propensity).write_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
