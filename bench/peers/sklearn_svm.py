"""scikit-learn's linear SVM on a table read by Arrow. It is only timed."""

import pandas as pd
from sklearn.svm import LinearSVC

from bench.peers.command_line import Table, main


def _fit(table: Table) -> LinearSVC:
    rows = pd.read_csv(table.path, engine="pyarrow")
    labels = rows.pop(table.label)
    return LinearSVC(loss="hinge", random_state=0).fit(rows, labels)


def _predict(model: LinearSVC, table: Table) -> None:
    raise SystemExit("An SVM has no probabilities.")


if __name__ == "__main__":
    main(_fit, _predict)
