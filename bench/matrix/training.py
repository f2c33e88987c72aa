"""`train`: every model, on the command line, and some in Python and on a cluster."""

import pickle
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

import streamclf
from bench import programs, tables, vw_tuning
from bench.datasets import K, Workspace
from bench.jobs import Entry
from bench.matrix.case import Case
from bench.matrix.inputs import Input
from bench.programs import Model, of_kind

VW, LRQFA, LIGHTGBM = "Vowpal Wabbit", "Vowpal Wabbit `--lrqfa`", "LightGBM"
MLP, LOGIT, SVC = "scikit-learn `MLPClassifier`", "statsmodels", "scikit-learn `LinearSVC`"
LDA, QDA = "scikit-learn LDA", "scikit-learn QDA"
ESTIMATOR_IMPORTS = ("sklearn.base",)

_PROGRAMS = {
    LIGHTGBM: "lightgbm_boosted",
    "LightGBM forest": "lightgbm_forests",
    "CatBoost": "catboost_boosted",
    "CatBoost, 100 trees": "catboost_boosted 100",
    MLP: "sklearn_network",
    LOGIT: "statsmodels_logit",
    SVC: "sklearn_svm",
    LDA: "sklearn_discriminants lda 20",
    QDA: "sklearn_discriminants qda 20",
}
# With 18 bits the network's first layer has 2^14 slots, as the peer's has.
_LIKE_THE_PEER = {"fm": "-p rank=8", "network": "-p bits=18 -p hidden=32,16 -p batch_size=128"}
_NO_PROBABILITIES = ("svm", "kernel-lda")
_LINEAR_INPUTS = (
    *("1k", "100k", "10M", "10M in gzip", "10M in Parquet", "1M in 200 files", "1M Criteo-shaped"),
    *("500k of 300 columns", "1M with URLs", "1M of five classes"),
)
_ENSEMBLE_INPUTS = ("1k", "100k", "1M Criteo-shaped", "50k of 300 columns", "100k of five classes")
# The model, its input, the peer, and the peer's input if that is a shorter one.
_ROWS: list[tuple[str, str, str | None, str | None]] = [
    *(("linear", name, VW, None) for name in _LINEAR_INPUTS),
    *(("ensemble", name, LIGHTGBM, None) for name in _ENSEMBLE_INPUTS),
    ("ensemble", "10M", LIGHTGBM, "3M"),
    ("forest", "1M", "LightGBM forest", None),
    ("fm", "500k", LRQFA, None),
    ("network", "1M", MLP, None),
    *(("glm", f"{rows} of 20 numbers", LOGIT, None) for rows in ("1k", "100k", "5M")),
    ("svm", "500k of 20 numbers", SVC, None),
    ("lda", "5M of 20 numbers", LDA, None),
    ("qda", "5M of 20 numbers", QDA, None),
    ("kernel-lda", "5M of 20 numbers", None, None),
]
_FOR_LOSS = {"1k": "CatBoost", "100k": "CatBoost, 100 trees"}


def peer_model(space: Workspace, peer: str, source: Input) -> Model:
    data = source.plain
    if peer == VW:
        return programs.vowpal_wabbit(space, data)
    if peer == LRQFA:
        return programs.vowpal_wabbit(space, data, vw_tuning.factorised(space, data, 8), namespaces=True)
    return programs.python_peer(space, _PROGRAMS[peer], data, once=peer in (MLP, SVC))


def cases(space: Workspace, inputs: Mapping[str, Input]) -> Iterator[Case]:
    def case(job: str, name: str, ours: Entry, peer: str | None, fewer: str | None = None) -> Case:
        source, peers = inputs[name], {}
        if peer:
            model = peer_model(space, peer, inputs[fewer or name])
            peers[peer] = Entry(model.train) if fewer or not ours.scored else model.training(source.test)
        return Case(job, name, source.data, ours, peers)

    for kind, name, peer, fewer in _ROWS:
        model = of_kind(space, inputs[name].data, kind, *_LIKE_THE_PEER.get(kind, "").split())
        ours = Entry(model.train) if kind in _NO_PROBABILITIES else model.training(inputs[name].test)
        row = case(f"`train` `{kind}`", name, ours, peer, fewer)
        if peer == LOGIT:
            row = _with_gap(row, model, peer_model(space, peer, inputs[name]))
        yield row
        if kind == "ensemble" and name in _FOR_LOSS:
            yield case("`train` `ensemble`, for its loss", name, ours, _FOR_LOSS[name])

    source, passes = inputs["1M"], "5"
    again = ("--passes", passes, "--holdout_off", "-k", "--cache_file", str(space.scratch / "passes.cache"))
    ours = of_kind(space, source.data, "linear", "-p", f"passes={passes}").training(source.test)
    theirs = programs.vowpal_wabbit(space, source.data, (*programs.VW_SETTINGS, *again)).training(source.test)
    yield Case(f"`train` `linear`, {passes} passes", "1M", source.data, ours, {VW: theirs})

    for kind, use, name, peer in (
        ("LinearClassifier", "fit-linear", "10M", VW),
        ("EnsembleClassifier", "fit-pandas", "100k", LIGHTGBM),
    ):
        ours = programs.in_python(space, inputs[name].data, use).training(inputs[name].test)
        given = "a pandas frame" if use == "fit-pandas" else "a path"
        yield replace(case(f"Python: `{kind}.fit` on {given}", name, ours, peer), imports=ESTIMATOR_IMPORTS)

    for kind, name, peer, warm_up in (
        ("linear", "10M", VW, None),
        ("glm", "5M of 20 numbers", LOGIT, tables.numeric(space, 500 * K)),
    ):
        local = of_kind(space, inputs[name].data, kind, "--seed", "0")  # A model file of its own.
        model = programs.saved(local.path, programs.on_cluster(space, local.train, warm_up=warm_up))
        row = case(f"Cluster: `train` `{kind}`", name, model.training(inputs[name].test), peer)
        yield replace(row, imports=("distributed",))


def _with_gap(row: Case, ours: Model, theirs: Model) -> Case:
    """Record the largest difference between the two programs' estimates and standard errors."""

    def gap(_: object) -> dict[str, float]:
        terms = streamclf.Model.load(ours.path).training["coefficients"]
        expected = np.roll(pickle.loads(theirs.path.read_bytes()), 1, axis=1).T  # Their intercept is last.
        return {"gap": float(np.abs([(t["estimate"], t["std_error"]) for t in terms] - expected).max())}

    return replace(row, peers={LOGIT: replace(row.peers[LOGIT], figures=gap)})
