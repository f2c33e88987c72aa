"""The commands other than `train`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from bench import programs, tables, vw_files
from bench.datasets import M, Workspace
from bench.jobs import Entry, Job
from bench.matrix.case import Case
from bench.matrix.inputs import Input
from bench.matrix.training import ESTIMATOR_IMPORTS, LIGHTGBM, VW, peer_model
from bench.programs import STREAMCLF, job, module, of_kind

KNN, SCORES = "scikit-learn neighbours", "LightGBM + scikit-learn"
KNN_COLUMNS = (4, 20)

# The model and its peer, what they learned from, what they predict, and the peer's shorter input, if any.
_PREDICTED = [
    ("linear", VW, "100k", "1k", None),
    ("linear", VW, "100k", "100k", None),
    ("linear", VW, "10M", "10M", "1M"),
    ("linear", VW, "1M with URLs", "1M with URLs", None),
    ("ensemble", LIGHTGBM, "100k", "1k", None),
    ("ensemble", LIGHTGBM, "100k", "10M in Parquet", "1M"),
    ("ensemble", LIGHTGBM, "100k of five classes", "100k of five classes", None),
]
_LIBRARIES = ("polars", "DuckDB", "pandas")
# The command, its input, and how many of the libraries are tried.
_TABLE_JOBS = [
    ("profile", "1k", 3),
    ("profile", "5M", 3),
    ("profile", "50k of 300 columns", 3),
    ("split", "100k", 3),
    ("split", "5M", 3),
    ("split", "1M with URLs", 2),
]


def cases(space: Workspace, inputs: Mapping[str, Input]) -> Iterator[Case]:
    for group in (_predicting, _neighbours, _scoring, _tables, _others):
        yield from group(space, inputs)


def _predicting(space: Workspace, inputs: Mapping[str, Input]) -> Iterator[Case]:
    """The loss shown is on the test file, as some of these rows were learned."""
    for kind, peer, learned, name, fewer in _PREDICTED:
        data, test = inputs[name].data, inputs[learned].test
        ours, theirs = of_kind(space, inputs[learned].data, kind), peer_model(space, peer, inputs[learned])
        peers = {peer: Entry(theirs.predict(inputs[fewer or name].plain), theirs.predict(test))}
        row = Case(f"`predict` `{kind}`", name, data, Entry(ours.predict(data), ours.predict(test)), peers)
        yield row
        if name == "10M":
            workers = replace(row.ours, timed=programs.on_cluster(space, row.ours.timed))
            yield replace(row, job=f"Cluster: {row.job}", ours=workers, imports=("distributed",))
        if name == "10M in Parquet":
            data = inputs["1M"].data
            call = Entry(job(data, *module("python_api"), "predict", data.path, ours.path, after=(ours,)))
            what = "Python: `predict_proba` on a pandas frame"
            yield Case(what, "1M", data, replace(row.ours, timed=call.timed), peers, ESTIMATOR_IMPORTS)


def _neighbours(space: Workspace, inputs: Mapping[str, Input]) -> Iterator[Case]:
    """`knn` does its work when it predicts."""
    kept, test = inputs["100k of 20 numbers"].data, inputs["100k of 20 numbers"].test
    for columns in KNN_COLUMNS:
        dropped = ("--drop", ",".join(tables.NUMBERS[columns:])) if tables.NUMBERS[columns:] else ()
        theirs = programs.python_peer(space, f"sklearn_discriminants knn {columns}", kept)
        ours = of_kind(space, kept, "knn", *dropped).predicting(test)
        yield Case("`predict` `knn`", f"50k of {columns} numbers", test, ours, {KNN: theirs.predicting(test)})


def _scoring(space: Workspace, inputs: Mapping[str, Input]) -> Iterator[Case]:
    def theirs(rows: str, *learned: str, page: bool = False) -> dict[str, Entry]:
        data, models = inputs[rows].data, tuple(peer_model(space, LIGHTGBM, inputs[name]) for name in learned)
        paths = (*(model.path for model in models), *(("--page", space.scratch / "peer.svg") if page else ()))
        return {SCORES: Entry(job(data, *module("peers.lightgbm_scores"), data.path, *paths, after=models))}

    def ours(command: str, kind: str, rows: str, *learned: str) -> Case:
        data, models = inputs[rows].data, tuple(of_kind(space, inputs[name].data, kind) for name in learned)
        page = space.scratch / f"{kind}.html"
        options = {"evaluate": (), "compare": ("--data",), "report": ("-o", page, "--data")}[command]
        entry = Entry(
            job(data, STREAMCLF, command, *(m.path for m in models), *options, data.path, after=models)
        )
        if command == "report":
            entry = replace(entry, figures=lambda _: {"page_mb": page.stat().st_size / 1e6})
        drawn = ("matplotlib.figure",) if command == "report" else ()
        return Case(f"`{command}` `{kind}`", rows, data, entry, imports=drawn)

    vw, rows = peer_model(space, VW, inputs["100k"]), inputs["5M"].data
    text = vw_files.text_file(rows, space.data_dir)
    test = (*vw_files.COMMAND, "--testonly", "--loss_function", "logistic", "--data", text, "-i", vw.path)
    loss_only = {VW: Entry(Job(test, rows.rows, text, (vw.train,)))}
    yield replace(ours("evaluate", "linear", "5M", "100k"), peers=loss_only)
    yield replace(ours("evaluate", "ensemble", "1k", "100k"), peers=theirs("1k", "100k"))
    yield replace(ours("evaluate", "ensemble", "5M", "5M"), peers=theirs("1M", "100k"))
    yield replace(ours("compare", "ensemble", "100k", "100k", "1k"), peers=theirs("100k", "100k", "1k"))
    for kind, learned in (("linear", "100k"), ("ensemble", "5M")):
        yield replace(ours("report", kind, "5M", learned), peers=theirs("1M", "100k", page=True))


def _tables(space: Workspace, inputs: Mapping[str, Input]) -> Iterator[Case]:
    for command, name, tried in _TABLE_JOBS:
        data, peers = inputs[name].data, {}
        options: tuple[str | Path, ...] = ("--label", data.label)
        if command == "split":
            options = ("-o", space.scratch / f"split-{name}")
        for library in _LIBRARIES[:tried]:
            rows = inputs["1M"].data if (command, name, library) == ("split", "5M", "pandas") else data
            folder = [space.scratch / f"split-{name}-{library}"] if command == "split" else []
            peers[library] = Entry(
                job(rows, *module("peers.tables"), library, rows.path, rows.label, *folder)
            )
        ours = Entry(job(data, STREAMCLF, command, data.path, *options))
        yield Case(f"`{command}`", name, data, ours, peers, only_copies=command == "split")


def _others(space: Workspace, inputs: Mapping[str, Input]) -> Iterator[Case]:
    data, validation, rates = inputs["1M"].data, inputs["1M"].test, ("0.05", "0.1", "0.2")
    grid = ("--model", "linear", "--grid", f"rate={','.join(rates)}", "--validation", validation.path)
    ours = job(data, STREAMCLF, "tune", data.path, "--spec", "avazu", *grid)
    texts = [vw_files.text_file(rows, space.data_dir) for rows in (data, validation)]
    theirs = Job((*module("peers.vowpal_wabbit_grid"), *texts, space.scratch, *rates), data.rows, texts[0])
    yield Case(
        "`tune` `linear`, 3 rates", "1M", data, Entry(ours), {VW: Entry(theirs)}, ("dask_ml.model_selection",)
    )

    name, confounders, out = "5M of 20 numbers", "x1,x2,x3", space.scratch / "weighted.csv"
    data = inputs[name].data
    ours = job(data, STREAMCLF, "weights", data.path, "--label", "y", "--confounders", confounders, "-o", out)
    theirs = job(data, *module("peers.polars_weights"), data.path, "y", confounders, out)
    yield Case("`weights`", name, data, Entry(ours), {"polars + scikit-learn": Entry(theirs)})

    model, rows = of_kind(space, inputs["5M"].data, "ensemble"), space.rows(M)
    yield Case(
        "`inspect`",
        "a model of 5M",
        None,
        Entry(Job((STREAMCLF, "inspect", model.path), needs=(model.train,))),
    )
    synth = (STREAMCLF, "synth", "--rows", str(rows), "-o", space.scratch / "synth.csv")
    yield Case("`synth`", "1M", None, Entry(Job(synth, rows)))
