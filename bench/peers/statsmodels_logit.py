"""statsmodels' logistic regression, with standard errors, on a table read by Arrow."""

import numpy as np
import pandas as pd
from statsmodels.discrete.discrete_model import Logit

from bench.peers.command_line import Table, main


def _read(table: Table) -> tuple[np.ndarray, np.ndarray]:
    rows = pd.read_csv(table.path, engine="pyarrow")
    return rows.pop(table.label).to_numpy(), rows.assign(intercept=1.0).to_numpy()


def _fit(table: Table) -> tuple[np.ndarray, np.ndarray]:
    fitted = Logit(*_read(table)).fit(disp=False)
    return fitted.params, fitted.bse


if __name__ == "__main__":
    main(_fit, lambda model, table: 1 / (1 + np.exp(-_read(table)[1] @ model[0])))
