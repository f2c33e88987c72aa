"""The default ensemble against the usual recipe: pandas, and a forest per million rows."""

from bench import programs
from bench.datasets import Workspace
from bench.plan import Check, Plan, Results, lower_loss, speed_up, synthetic

OURS = "streamclf `ensemble`"
SKLEARN = "pandas + scikit-learn forests"
LIGHTGBM = "pandas + LightGBM forests"


def plan(space: Workspace) -> Plan:
    log, test = space.log(space.size.medium), space.next_day(space.size.test)
    models = {
        OURS: programs.ensemble(space, log.rows),
        SKLEARN: programs.python_peer(space, "sklearn_forests", log, once=True),
        LIGHTGBM: programs.python_peer(space, "lightgbm_forests", log),
    }
    return Plan(synthetic(test), {name: model.training(test) for name, model in models.items()}, _checks)


def _checks(results: Results) -> list[Check]:
    return [
        speed_up(results, OURS, SKLEARN, at_least=10),
        speed_up(results, OURS, LIGHTGBM, at_least=3),
        lower_loss(results, OURS, SKLEARN),
        lower_loss(results, OURS, LIGHTGBM),
    ]
