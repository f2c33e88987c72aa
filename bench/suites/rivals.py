"""The default ensemble, given only the label, against peers that are tuned or have five times its time."""

from bench import programs, vw_tuning
from bench.datasets import SHAPE_DAYS, Workspace
from bench.jobs import Entry
from bench.plan import Check, Plan, Results, lower_loss

_OURS = "streamclf `ensemble`"
_VW = "Vowpal Wabbit with interactions"
_BOOSTERS = {
    "LightGBM": "lightgbm_boosted",
    "CatBoost on a fifth": "catboost_sampled",
}
_TIMES = 5


def plan(space: Workspace) -> Plan:
    entries: dict[str, Entry] = {}
    floors = []
    for shape in SHAPE_DAYS:
        log, test = space.shaped(shape, space.size.medium), space.shaped(shape, space.size.test, draw=1)
        ours = programs.streamclf(space, log, "--label", log.label)
        models = {
            _OURS: ours,
            _VW: programs.vowpal_wabbit(space, log, vw_tuning.interactions(space, log), namespaces=True),
        }
        for peer, module in _BOOSTERS.items():
            models[peer] = programs.python_peer(space, module, log, once=True, allowance=(_TIMES, ours.train))
        entries |= {f"{shape.title()}: {name}": model.training(test) for name, model in models.items()}
        floors.append(f"{test.floor:.4f}")
    data = (
        f"Synthetic rows of each shape. Log loss is on {space.size.test:,} other rows of the same days, "
        f"where the true probabilities score {' and '.join(floors)}. The clock stops the boosted peers."
    )
    return Plan(data, entries, _checks)


def _checks(results: Results) -> list[Check]:
    return [
        lower_loss(results, f"{shape.title()}: {_OURS}", f"{shape.title()}: {peer}")
        for shape in SHAPE_DAYS
        for peer in (_VW, *_BOOSTERS)
    ]
