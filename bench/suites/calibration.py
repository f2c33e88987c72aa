"""Predicted clicks over observed ones, given only the label, with and without sampling the negatives."""

from bench import programs
from bench.datasets import SHAPE_DAYS, Workspace
from bench.plan import Check, Plan, Results

_OPTIONS = {"defaults": (), "`--negative-rate 0.1`": ("--negative-rate", "0.1")}


def plan(space: Workspace) -> Plan:
    entries, rows = {}, 2 * space.size.test
    for shape in SHAPE_DAYS:
        log, test = space.shaped(shape, space.size.medium), space.shaped(shape, rows, draw=1)
        for name, options in _OPTIONS.items():
            model = programs.streamclf(space, log, "--label", log.label, *options)
            entries[f"{shape.title()}: {name}"] = model.training(test)
    return Plan(
        f"Synthetic rows of each shape, scored on {rows:,} other rows of the same days.", entries, _checks
    )


def _checks(results: Results) -> list[Check]:
    return [
        Check(f"{name}, predicted/observed", f"{ratio:.4f}", "within 2% of 1", abs(ratio - 1) <= 0.02)
        for name, result in results.items()
        if (ratio := result.calibration) is not None
    ]
