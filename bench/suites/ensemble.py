"""The default ensemble against the usual recipe, a forest per million rows, and against its own parts."""

from itertools import pairwise

from bench import programs
from bench.datasets import K, M, Workspace
from bench.measured import Result, Results
from bench.plan import Check, Plan, check, loss_ratio, speed_up, synthetic
from bench.programs import of_kind

OURS, LINEAR, FEWER = "`ensemble`", "`linear`", "`ensemble` on those fewer rows"
SKLEARN, LIGHTGBM = "pandas + scikit-learn forests", "pandas + LightGBM forests"
UNLAGGED = "`-p lag=0`"
# Each adds one thing to the one before it.
STEPS = {
    "crosses": "`-p members=linear`",
    "`fm`": "`-p members=linear,fm`",
    "`forest`": "`-p members=linear,fm,forest`",
    "`trees`": "`-p members=linear,fm,forest,trees`",
    "`mlp`": "`-p members=linear,fm,forest,trees,mlp`",
    "`network`": "`-p members=linear,fm,network,forest,trees,mlp`",
}


def plan(space: Workspace) -> Plan:
    log, fewer, test = space.log(5 * M), space.log(2 * M), space.next_day(500 * K)
    parts = [*STEPS.values(), UNLAGGED]
    models = {
        OURS: of_kind(space, log, "ensemble"),
        LIGHTGBM: programs.python_peer(space, "lightgbm_forests", log),
        SKLEARN: programs.python_peer(space, "sklearn_forests", fewer, once=True),
        FEWER: of_kind(space, fewer, "ensemble"),
        LINEAR: of_kind(space, log, "linear"),
        **{name: of_kind(space, log, "ensemble", *name.strip("`").split()) for name in parts},
    }
    data = f"{synthetic(test)} scikit-learn gets fewer rows, and fits one forest to each million."
    return Plan(data, {name: model.training(test) for name, model in models.items()}, _checks, parts)


def _checks(results: Results) -> list[Check]:
    gain = 100 * (1 - results[OURS].loss / results[LINEAR].loss)
    return [
        speed_up(results, OURS, SKLEARN, at_least=10),
        speed_up(results, OURS, LIGHTGBM, at_least=3),
        loss_ratio(results, FEWER, SKLEARN, under=1),
        loss_ratio(results, OURS, LIGHTGBM, under=1),
        check("Log loss below `linear`'s", gain, unit="%", at_least=1.5),
        *(
            _change(f"Adding {added}", results[before], results[after])
            for added, (before, after) in zip(STEPS, pairwise([LINEAR, *STEPS.values()]), strict=True)
        ),
        _change("Lagging the labels", results[UNLAGGED], results[OURS]),
    ]


def _change(what: str, before: Result, after: Result) -> Check:
    loss, seconds = after.loss - before.loss, after.seconds - before.seconds
    return Check(f"{what}: log loss and time", f"{loss:+.4f}, {seconds:+.1f} s")
