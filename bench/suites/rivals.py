"""The default ensemble, given only the label, against peers that are tuned or have five times its time."""

from bench import programs, vw_tuning
from bench.datasets import SHAPE_DAYS, K, M, Workspace
from bench.jobs import Entry
from bench.measured import Results
from bench.plan import Check, Plan, loss_ratio

_OURS = "`ensemble`"
_VW = "Vowpal Wabbit with interactions"
_LIGHTGBM = "LightGBM"
_TIMES = 5


def plan(space: Workspace) -> Plan:
    entries: dict[str, Entry] = {}
    floors = []
    for shape in SHAPE_DAYS:
        log, test = space.shaped(shape, 5 * M), space.shaped(shape, 500 * K, draw=1)
        ours = programs.streamclf(space, log, "--label", log.label)
        models = {
            _OURS: ours,
            _VW: programs.vowpal_wabbit(space, log, vw_tuning.interactions(space, log), namespaces=True),
        }
        models[_LIGHTGBM] = programs.python_peer(
            space, "lightgbm_boosted", log, once=True, allowance=(_TIMES, ours.train)
        )
        entries |= {f"{shape.title()}: {name}": model.training(test) for name, model in models.items()}
        floors.append(f"{test.floor:.4f}")
    data = (
        f"Synthetic rows of each shape. Log loss is on {test.rows:,} other rows of the same days, "
        f"where the true probabilities score {' and '.join(floors)}. The clock stops LightGBM."
    )
    return Plan(data, entries, _checks)


def _checks(results: Results) -> list[Check]:
    return [
        loss_ratio(results, f"{shape.title()}: {_OURS}", f"{shape.title()}: {peer}", under=1)
        for shape in SHAPE_DAYS
        for peer in (_VW, _LIGHTGBM)
    ]
