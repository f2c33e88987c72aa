"""The work of `evaluate`, `compare` and `report`, by LightGBM, scikit-learn and matplotlib."""

import argparse
import pickle
from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn import metrics

from bench.peers.command_line import Table


def _draw(labels: np.ndarray, scores: list[np.ndarray], page: str) -> None:
    figure = import_module("matplotlib.figure").Figure()
    calibration = import_module("sklearn.calibration").CalibrationDisplay
    displays = metrics.RocCurveDisplay, metrics.PrecisionRecallDisplay, calibration
    for axes, display in zip(figure.subplots(1, 3), displays, strict=True):
        for score in scores:
            display.from_predictions(labels, score, ax=axes)
    figure.savefig(page, format="svg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--page", help="draw the curves too")
    given = parser.parse_args()
    features, column = Table(given.data, "click", avazu=True).declared()
    labels = column.to_numpy()
    scores = [pickle.loads(path.read_bytes()).predict(features) for path in given.models]
    for score in [*scores, np.mean(scores, axis=0)] if len(scores) > 1 else scores:
        print(metrics.log_loss(labels, score), metrics.roc_auc_score(labels, score))
        print(metrics.confusion_matrix(labels, score >= 0.5))
    if given.page:
        _draw(labels, scores, given.page)


if __name__ == "__main__":
    main()
