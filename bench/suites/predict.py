"""Prediction from file to file, with models trained on the long log."""

from bench import programs
from bench.datasets import Workspace
from bench.plan import Check, Plan, Results, speed_up, synthetic

ENSEMBLE = "streamclf `ensemble`, CSV to CSV"
LINEAR = "streamclf `linear`, CSV to CSV"
VW = "Vowpal Wabbit, from its text format"


def plan(space: Workspace) -> Plan:
    log, test = space.log(space.size.large), space.next_day(space.size.predict)
    models = {
        ENSEMBLE: programs.ensemble(space, log.rows),
        LINEAR: programs.linear(space, log.rows),
        VW: programs.vowpal_wabbit(space, log),
    }
    data = f"{synthetic(test)} The models were trained on {log.rows:,} rows."
    return Plan(data, {name: model.predicting(test) for name, model in models.items()}, _checks)


def _checks(results: Results) -> list[Check]:
    speed = results[ENSEMBLE].rows_per_second
    return [
        Check("`ensemble`, rows/s", f"{round(speed, -2):,.0f}", "at least 400,000", speed >= 400_000),
        speed_up(results, LINEAR, VW, at_least=3),
    ]
