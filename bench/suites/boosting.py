"""The default ensemble against boosted trees, on long tables of numbers and on five classes."""

from collections.abc import Callable
from functools import partial

from bench import programs, tables
from bench.datasets import Dataset, K, M, Workspace
from bench.jobs import Entry
from bench.measured import Results
from bench.plan import Check, Plan, chosen, loss_ratio, peak, speed_up

_OURS, _LIGHTGBM = "`ensemble`", "LightGBM"
_STOPPED, _XGBOOST = "LightGBM stopped early", "XGBoost in external memory"
_PEERS = {_LIGHTGBM: "lightgbm_boosted", _STOPPED: "lightgbm_stopped", _XGBOOST: "xgboost_external"}
_NUMERIC = {"3M numeric": 3 * M, "20M numeric": 20 * M}
_CLASSES = "five classes"


def plan(space: Workspace) -> Plan:
    def entry(draw: Callable[[int, int], Dataset], rows: int, program: str) -> Entry:
        train, test = draw(rows, 0), draw(200 * K, 1)
        if program == _OURS:
            return programs.streamclf(space, train, "--label", train.label).training(test)
        return programs.python_peer(space, _PEERS[program], train, once=True).training(test)

    rows: dict[str, Callable[[], Entry]] = {
        f"{name}: {program}": partial(entry, partial(space.shaped, "numeric"), count, program)
        for name, count in _NUMERIC.items()
        for program in (_OURS, _STOPPED, _XGBOOST)
    }
    for program in (_OURS, _LIGHTGBM):
        rows[f"{_CLASSES}: {program}"] = partial(entry, partial(tables.mixed, space, classes=5), M, program)
    data = (
        "Synthetic rows of 20 columns: all numbers, or for five classes half of them categories. "
        f"Log loss is on {space.rows(200 * K):,} other rows. streamclf is given only the label."
    )
    return Plan(data, chosen(space, rows), _checks)


def _checks(results: Results) -> list[Check]:
    checks = []
    for name in _NUMERIC:
        ours, lightgbm, xgboost = (f"{name}: {program}" for program in (_OURS, _STOPPED, _XGBOOST))
        checks += [
            loss_ratio(results, ours, lightgbm, under=1),
            speed_up(results, ours, lightgbm, at_least=4),
            peak(results, ours, under=1),
            loss_ratio(results, ours, xgboost),
            speed_up(results, ours, xgboost),
        ]
    ours, lightgbm = f"{_CLASSES}: {_OURS}", f"{_CLASSES}: {_LIGHTGBM}"
    return [
        *checks,
        loss_ratio(results, ours, lightgbm, under=1),
        speed_up(results, ours, lightgbm, at_least=3),
    ]
