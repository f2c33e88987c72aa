"""The glm against statsmodels, the svm against scikit-learn, and whether their memory grows."""

import pickle
from functools import partial
from pathlib import Path

import numpy as np

from bench import programs
from bench.datasets import Dataset, Workspace
from bench.jobs import Entry, Job
from bench.numeric import numeric_table
from bench.plan import Check, Plan, Results, speed_up, under
from streamclf import Model

GLM, SVM = "streamclf `glm`", "streamclf `svm`"
LOGIT, LINEAR_SVC = "statsmodels `Logit`", '`LinearSVC(loss="hinge")`'
FEWER = ", a fifth of the rows"
TINY = ", on `LinearSVC`'s rows"


def plan(space: Workspace) -> Plan:
    size = space.size
    table, fifth, slow = (numeric_table(space, n) for n in (size.medium, size.medium // 5, size.slow_peer))

    def ours(kind: str, data: Dataset, needs: tuple[Job, ...] = ()) -> Job:
        model = space.scratch / f"{kind}-{data.name}.model"
        command = (programs.STREAMCLF, "train", data.path, "--label", "y", "--model", kind, "-o", model)
        return Job(command, data.rows, data.path, needs)

    warm = (ours("glm", slow),)
    jobs = {
        GLM: ours("glm", table, warm),
        LOGIT: programs.python_peer(space, "statsmodels_logit", table).train,
        SVM: ours("svm", table, warm),
        GLM + FEWER: ours("glm", fifth, warm),
        SVM + FEWER: ours("svm", fifth, warm),
        SVM + TINY: ours("svm", slow, warm),
        LINEAR_SVC: programs.python_peer(space, "sklearn_svm", slow, once=True).train,
    }
    models = (
        Path(part) for name in (GLM, LOGIT) for part in jobs[name].command if str(part).endswith(".model")
    )
    ours_file, their_file = models
    data = (
        "A synthetic table of 20 numeric columns. The peers read it with pandas' pyarrow engine. "
        "`LinearSVC` is slow and gets fewer rows."
    )
    return Plan(
        data, {name: Entry(job) for name, job in jobs.items()}, partial(_checks, ours_file, their_file)
    )


def _checks(ours: Path, theirs: Path, results: Results) -> list[Check]:
    table = [(row["estimate"], row["std_error"]) for row in Model.load(ours).training["coefficients"]]
    expected = np.roll(pickle.loads(theirs.read_bytes()), 1, axis=1).T  # Their intercept is last.
    gap = float(np.abs(table - expected).max())
    checks = [
        speed_up(results, GLM, LOGIT, at_least=2.5),
        Check(f"Estimates and errors against {LOGIT}", f"{gap:.0e}", "within 1e-06", gap <= 1e-6),
        speed_up(results, SVM + TINY, LINEAR_SVC, at_least=2),
    ]
    for name in (GLM, SVM):
        peak, growth = results[name].peak_gb, results[name].peak_gb / results[name + FEWER].peak_gb
        checks += [
            under(f"{name}, peak memory", peak, 1, "GB"),
            Check(f"{name}, memory on 5x the rows", f"{growth:.2f}x", "at most 1.15x", growth <= 1.15),
        ]
    return checks
