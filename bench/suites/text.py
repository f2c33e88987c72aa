"""`linear` on a log with text and lists, against Vowpal Wabbit on the same words and word pairs."""

from bench import programs, vw_files
from bench.datasets import K, M, Workspace
from bench.measured import Results
from bench.plan import Check, Plan, loss_ratio, peak, speed_up

_LINEAR, _ENSEMBLE = "`linear`", "`ensemble`"
_VW, _VW_WORDS = "Vowpal Wabbit", "Vowpal Wabbit without word pairs"


def plan(space: Workspace) -> Plan:
    log, test = space.shaped("shop", 5 * M), space.shaped("shop", 500 * K, draw=1)
    pairs = [word for name in log.text for word in ("--ngram", f"{vw_files.letters(log)[name]}2")]
    models = {
        _LINEAR: programs.of_kind(space, log, "linear"),
        _VW: programs.vowpal_wabbit(space, log, (*programs.VW_SETTINGS, *pairs)),
        _VW_WORDS: programs.vowpal_wabbit(space, log),
        _ENSEMBLE: programs.of_kind(space, log, "ensemble"),
    }
    data = (
        f"A synthetic shop log, with a query, a title and two lists in a row. Log loss is on {test.rows:,} "
        f"other rows of the same days, where the true probabilities score {test.floor:.4f}. "
        "streamclf is given only the label, and also counts the items that two columns share."
    )
    return Plan(data, {name: model.training(test) for name, model in models.items()}, _checks)


def _checks(results: Results) -> list[Check]:
    return [
        speed_up(results, _LINEAR, _VW, at_least=3),
        loss_ratio(results, _LINEAR, _VW, at_most=1),
        speed_up(results, _LINEAR, _VW_WORDS),
        peak(results, _LINEAR, 0.8),
    ]
