"""Synthetic logs from one world that never drifts, and a few ways to look at a model of them."""

import numpy as np
import pandas as pd

import streamclf

SITES = np.random.default_rng(0).normal(0, 0.7, 100)
SMALL = {"bits": 16, "trees": 10, "tree_budget": 40, "crosses": 0}


def outcomes(random, logit):
    return (random.logistic(size=len(logit)) < logit).astype(int)


def day(number, rows=10_000, intercept=-1.5):
    random = np.random.default_rng((number, rows))
    site, x = random.integers(100, size=rows), random.normal(size=rows).round(3)
    ts = np.datetime64("2025-03-03T00:00:00") + number * 86_400 + np.sort(random.integers(86_400, size=rows))
    y = outcomes(random, SITES[site] + x + intercept)
    return pd.DataFrame({"ts": ts, "site": np.char.add("s", site.astype(str)), "x": x, "y": y})


def days(count, rows=10_000):
    return pd.concat([day(number, rows) for number in range(count)], ignore_index=True)


class Notes(streamclf.Observer, list):
    def note(self, message):
        self.append(message)


def fit(rows, kind="linear", parameters=None, observer=None, **roles):
    parameters = (SMALL if kind == "ensemble" else {"bits": 16}) | (parameters or {})
    spec, observer = streamclf.Spec(label="y", **roles), Notes() if observer is None else observer
    return streamclf.train(rows.reset_index(drop=True), spec, kind, parameters, observer=observer)


def update(model, rows, **options):
    return streamclf.train(rows.reset_index(drop=True), previous=model, **options)


def loss(model, rows):
    return streamclf.evaluate(model, rows.reset_index(drop=True))["log_loss"]


def calibration(model, rows):
    return streamclf.evaluate(model, rows)["predicted_over_observed"]
