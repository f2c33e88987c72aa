"""lda, qda, kernel-lda and knn against pandas and scikit-learn, on a table of numbers."""

from bench import programs
from bench.datasets import Dataset, Workspace
from bench.jobs import Entry
from bench.numeric import COLUMNS, numeric_table
from bench.plan import Check, Plan, Results, speed_up, under

KERNEL = "streamclf `kernel-lda`, degree 2"
_PEERS = {"lda": "`LinearDiscriminantAnalysis`", "qda": "`QuadraticDiscriminantAnalysis`"}
_KNN_COLUMNS = (4, len(COLUMNS))
_PAIRS = {kind: (f"streamclf `{kind}`", f"scikit-learn {peer}") for kind, peer in _PEERS.items()}
_KNN_PAIRS = {
    columns: tuple(
        f"{program}, predicting on {columns} columns"
        for program in ("streamclf `knn`", "scikit-learn `KNeighborsClassifier`")
    )
    for columns in _KNN_COLUMNS
}


def plan(space: Workspace) -> Plan:
    table, kept = numeric_table(space, space.size.medium), numeric_table(space, space.size.test // 5)
    test = numeric_table(space, space.size.test // 10, draw=1)
    entries = {}
    for kind, names in _PAIRS.items():
        for name, model in zip(names, _models(space, table, kind), strict=True):
            entries[name] = model.training(test)
    entries[KERNEL] = Entry(_ours(space, table, "kernel-lda").train)
    for columns, knn_names in _KNN_PAIRS.items():
        for name, model in zip(knn_names, _models(space, kept, "knn", columns), strict=True):
            entries[name] = model.predicting(test)
    data = (
        f"Synthetic rows of {len(COLUMNS)} numeric columns. Log loss is on {test.rows:,} other rows. "
        f"`knn` keeps {kept.rows:,} rows, with k = 5, and is timed while it predicts."
    )
    return Plan(data, entries, _checks)


def _ours(space: Workspace, table: Dataset, kind: str, columns: int = len(COLUMNS)) -> programs.Model:
    dropped = ("--drop", ",".join(COLUMNS[columns:])) if COLUMNS[columns:] else ()
    options = ("--label", table.label, "--model", kind, *dropped)
    return programs.streamclf(space, table, *options, warm_up_on=numeric_table(space, 10_000))


def _models(
    space: Workspace, table: Dataset, kind: str, columns: int = len(COLUMNS)
) -> tuple[programs.Model, programs.Model]:
    peer = programs.python_peer(space, f"sklearn_discriminants {kind} {columns}", table)
    return _ours(space, table, kind, columns), peer


def _checks(results: Results) -> list[Check]:
    checks = []
    for kind, (ours, peer) in _PAIRS.items():
        gap = abs(results[ours].loss - results[peer].loss)
        checks += [
            speed_up(results, ours, peer, at_least=2),
            Check(f"`{kind}`, difference in log loss", f"{gap:.1e}", "under 1e-6", gap < 1e-6),
            under(f"`{kind}`, peak memory", results[ours].peak_gb, 1, "GB"),
        ]
    ratio = results[KERNEL].seconds / results[_PAIRS["qda"][0]].seconds
    return [
        *checks,
        Check("`kernel-lda`, time against `qda`", f"{ratio:.2f}x", "at most 2x", ratio <= 2),
        under("`kernel-lda`, peak memory", results[KERNEL].peak_gb, 1, "GB"),
        *(speed_up(results, ours, peer, at_least=1) for ours, peer in _KNN_PAIRS.values()),
    ]
