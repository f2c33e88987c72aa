"""The suites. To add one, write a module with a `plan` function and list it here."""

from collections.abc import Callable

from bench.datasets import Workspace
from bench.plan import Plan
from bench.suites import ensemble, linear, memory, predict, real, startup, updates

SUITES: dict[str, Callable[[Workspace], Plan]] = {
    "linear": linear.plan,
    "ensemble": ensemble.plan,
    "memory": memory.plan,
    "predict": predict.plan,
    "updates": updates.plan,
    "real": real.plan,
    "startup": startup.plan,
}
