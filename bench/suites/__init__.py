"""The suites, in the order in which they run. To add one, write a module with a `plan` and list it here."""

from collections.abc import Callable

from bench.datasets import Workspace
from bench.plan import Plan
from bench.suites import (
    boosting,
    calibration,
    cluster,
    ensemble,
    formats,
    headline,
    league,
    memory,
    production,
    python,
    ranking,
    real,
    replay,
    rivals,
    serial,
    startup,
    text,
    updates,
)

SUITES: dict[str, Callable[[Workspace], Plan]] = {
    "startup": startup.plan,
    "headline": headline.plan,
    "ranking": ranking.plan,
    "serial": serial.plan,
    "replay": replay.plan,
    "memory": memory.plan,
    "ensemble": ensemble.plan,
    "python": python.plan,
    "cluster": cluster.plan,
    "real": real.plan,
    "league": league.plan,
    "boosting": boosting.plan,
    "rivals": rivals.plan,
    "text": text.plan,
    "formats": formats.plan,
    "calibration": calibration.plan,
    "updates": updates.plan,
    "production": production.plan,
}
