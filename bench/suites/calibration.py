"""Predicted clicks over observed ones, given only the label, with and without sampling the negatives."""

from bench import programs
from bench.datasets import SHAPE_DAYS, M, Workspace
from bench.measured import Results
from bench.plan import Check, Plan

_OPTIONS = {"defaults": (), "`--negative-rate 0.1`": ("--negative-rate", "0.1")}


def plan(space: Workspace) -> Plan:
    entries = {}
    for shape in SHAPE_DAYS:
        log, test = space.shaped(shape, 5 * M), space.shaped(shape, M, draw=1)
        for name, options in _OPTIONS.items():
            model = programs.streamclf(space, log, "--label", log.label, *options)
            entries[f"{shape.title()}: {name}"] = model.training(test)

    def checks(results: Results) -> list[Check]:
        ratios = {name: results[name]["calibration"] for name in entries}
        return [
            Check(f"{name}, predicted/observed", f"{ratio:.4f}", "within 2% of 1", abs(ratio - 1) <= 0.02)
            for name, ratio in ratios.items()
        ]

    data = f"The same synthetic logs, scored on {test.rows:,} other rows of the same days."
    return Plan(data, entries, checks, unlisted=[name for name in entries if name.endswith("defaults")])
