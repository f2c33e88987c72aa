"""Every command, model and interface beside its fastest peer, the worst ratio first."""

from collections.abc import Mapping
from functools import partial

from bench.datasets import SIZES, Workspace
from bench.matrix import commands, training
from bench.matrix.case import Case
from bench.matrix.inputs import inputs
from bench.matrix.table import at_floor, fastest, ranked
from bench.measured import Results
from bench.plan import Check, Plan, check

_NUMBERS = "5M of 20 numbers"
# The least ratio, against a peer that need not be the fastest.
_RATIOS = [
    ("`train` `fm`, 500k", training.LRQFA, 2),
    ("`train` `network`, 1M", training.MLP, 10),
    (f"`train` `glm`, {_NUMBERS}", training.LOGIT, 2.5),
    ("`train` `svm`, 500k of 20 numbers", training.SVC, 2),
    (f"`train` `lda`, {_NUMBERS}", training.LDA, 2),
    (f"`train` `qda`, {_NUMBERS}", training.QDA, 2),
    *((f"`predict` `knn`, 50k of {columns} numbers", commands.KNN, 2) for columns in commands.KNN_COLUMNS),
    ("`profile`, 5M", "pandas", 2),
    ("`split`, 5M", "pandas", 2),
]
_UNDER_1_GB = [
    *(f"`train` `{k}`, {_NUMBERS}" for k in ("lda", "qda", "kernel-lda")),
    "`profile`, 5M",
    "`split`, 5M",
]


def plan(space: Workspace) -> Plan:
    named = inputs(space)
    cases = {case.name: case for group in (training, commands) for case in group.cases(space, named)}
    entries = {name: entry for case in cases.values() for name, entry in case.entries().items()}
    data = "Synthetic rows, Avazu-shaped and in one CSV file unless the table says otherwise."
    if space.size != "full":
        data += f" This run divided the rows by {SIZES[space.size]:,}, down to 1,000."
    return Plan(data, entries, partial(_checks, cases), table=partial(ranked, cases.values()))


def _checks(cases: Mapping[str, Case], results: Results) -> list[Check]:
    def ours(name: str, figure: str = "seconds") -> float:
        return cases[name].result(results)[figure]

    rated = [case for case in cases.values() if case.peers]
    slow = [case for case in rated if fastest(case, results)[0] < 2]
    unexplained = sum(not at_floor(case, results) < 2 for case in slow)
    checks = [
        check("Rows under 2x", len(slow), "d", f" of {len(rated)}"),
        check("Rows under 2x whose floor would allow it", unexplained, "d", "", at_most=0),
    ]
    for name, peer, least in _RATIOS:
        checks.append(
            check(f"{name}: rows/s against {peer}", cases[name].ratio(results, peer), at_least=least)
        )
        theirs = cases[name].result(results, peer)
        if peer in (training.LRQFA, training.MLP):
            checks.append(check("The same: log loss", ours(name, "log_loss") / theirs.loss, ".4f", at_most=1))
        elif peer in (training.LDA, training.QDA):
            gap = abs(ours(name, "log_loss") - theirs.loss)
            checks.append(check("The same: difference in log loss", gap, ".0e", "", under=1e-6))
        elif peer == training.LOGIT:
            checks.append(
                check("The same: difference in estimates and errors", theirs["gap"], ".0e", "", at_most=1e-6)
            )
    kernel, qda = (ours(f"`train` `{kind}`, {_NUMBERS}") for kind in ("kernel-lda", "qda"))
    checks.append(check("`kernel-lda`: time against `qda`", kernel / qda, at_most=2))
    checks += [
        check(f"{name}: peak memory", ours(name, "peak_gb"), unit=" GB", under=1) for name in _UNDER_1_GB
    ]
    for kind in ("linear", "ensemble"):
        page = f"`report` `{kind}`, 5M"
        beyond = ours(page) - 1.5 * ours(f"`evaluate` `{kind}`, 5M")
        checks.append(check(f"{page}: time beyond 1.5x `evaluate`", beyond, unit=" s", under=3))
        checks.append(check("The same: its page", ours(page, "page_mb"), unit=" MB", under=3))
    return checks
