"""Online logistic regression against Vowpal Wabbit and dask-ml."""

from bench import programs
from bench.datasets import Workspace
from bench.plan import Check, Plan, Results, lower_loss, speed_up, synthetic

OURS = "streamclf `linear`, from CSV"
TEXT = "Vowpal Wabbit, from its text format"
CACHE = "Vowpal Wabbit, from its cache"
DASK_ML = "dask-ml `Incremental`, from CSV"


def plan(space: Workspace) -> Plan:
    size = space.size
    log, test = space.log(size.large), space.next_day(size.test)
    models = {
        OURS: programs.linear(space, size.large),
        TEXT: programs.vowpal_wabbit(space, log),
        CACHE: programs.vowpal_wabbit(space, log, cached=True),
        DASK_ML: programs.python_peer(space, "dask_ml_incremental", space.log(size.slow_peer), once=True),
    }
    data = f"{synthetic(test)} dask-ml is slow and gets fewer rows, so its loss is not comparable."
    return Plan(data, {name: model.training(test) for name, model in models.items()}, _checks)


def _checks(results: Results) -> list[Check]:
    return [
        speed_up(results, OURS, TEXT, at_least=5),
        lower_loss(results, OURS, TEXT, or_equal=True),
        speed_up(results, OURS, CACHE),
        speed_up(results, OURS, DASK_ML),
    ]
