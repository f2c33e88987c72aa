"""The suites. To add one, write a module with a `plan` function and list it here."""

from collections.abc import Callable

from bench.datasets import Workspace
from bench.plan import Plan
from bench.suites import (
    calibration,
    cluster,
    discriminants,
    ensemble,
    exact,
    growth,
    learners,
    linear,
    memory,
    predict,
    python,
    real,
    report,
    rivals,
    startup,
    tables,
    updates,
)

SUITES: dict[str, Callable[[Workspace], Plan]] = {
    "linear": linear.plan,
    "ensemble": ensemble.plan,
    "rivals": rivals.plan,
    "learners": learners.plan,
    "exact": exact.plan,
    "calibration": calibration.plan,
    "memory": memory.plan,
    "growth": growth.plan,
    "predict": predict.plan,
    "updates": updates.plan,
    "python": python.plan,
    "tables": tables.plan,
    "report": report.plan,
    "discriminants": discriminants.plan,
    "cluster": cluster.plan,
    "real": real.plan,
    "startup": startup.plan,
}
