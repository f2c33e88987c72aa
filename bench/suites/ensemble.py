"""The default ensemble against the usual recipe, a forest per million rows, and against its own parts."""

from itertools import pairwise

from bench import programs
from bench.datasets import Workspace
from bench.jobs import Result
from bench.plan import Check, Plan, Results, lower_loss, speed_up, synthetic

OURS = "streamclf `ensemble`"
SKLEARN = "pandas + scikit-learn forests"
LIGHTGBM = "pandas + LightGBM forests"
LINEAR = "streamclf `linear`"
UNLAGGED = "`-p lag=0`"
# Each adds one thing to the one before it.
STEPS = {
    "crosses": "`-p members=linear`",
    "`fm`": "`-p members=linear,fm`",
    "the forests": OURS,
    "`network`": "`-p members=linear,fm,network,forest`",
}


def plan(space: Workspace) -> Plan:
    log, test = space.log(space.size.medium), space.next_day(space.size.test)
    models = {
        OURS: programs.ensemble(space, log.rows),
        SKLEARN: programs.python_peer(space, "sklearn_forests", log, once=True),
        LIGHTGBM: programs.python_peer(space, "lightgbm_forests", log),
        LINEAR: programs.linear(space, log.rows),
    }
    for name in (*STEPS.values(), UNLAGGED):
        if name != OURS:
            models[name] = programs.streamclf(space, log, "--spec", "avazu", *name.strip("`").split())
    return Plan(synthetic(test), {name: model.training(test) for name, model in models.items()}, _checks)


def _checks(results: Results) -> list[Check]:
    gain = 1 - results[OURS].loss / results[LINEAR].loss
    return [
        speed_up(results, OURS, SKLEARN, at_least=10),
        speed_up(results, OURS, LIGHTGBM, at_least=3),
        lower_loss(results, OURS, SKLEARN),
        lower_loss(results, OURS, LIGHTGBM),
        Check("Log loss below `linear`'s", f"{gain:.2%}", "at least 1.5%", gain >= 0.015),
        *(
            _change(f"Adding {added}", results[before], results[after])
            for added, (before, after) in zip(STEPS, pairwise([LINEAR, *STEPS.values()]), strict=True)
        ),
        _change("Lagging the labels", results[UNLAGGED], results[OURS]),
    ]


def _change(what: str, before: Result, after: Result) -> Check:
    loss, seconds = after.loss - before.loss, after.seconds - before.seconds
    return Check(f"{what}: log loss and time", f"{loss:+.4f}, {seconds:+.1f} s")
