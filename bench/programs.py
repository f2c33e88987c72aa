"""The command lines of streamclf and its peers."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path

from bench import vw_files
from bench.datasets import Dataset, K, Workspace
from bench.jobs import Entry, Job
from bench.predictions import Predictions

STREAMCLF = Path(sys.executable).with_name("streamclf")

# The best of the rates 0.05, 0.1, 0.2 and its default, 0.5, on 400,000 rows of another world.
VW_SETTINGS = ("-l", "0.2")


@dataclass(frozen=True)
class Model:
    path: Path
    train: Job
    predict: Callable[[Dataset], Job]

    def training(self, test: Dataset) -> Entry:
        """Time the training; score it on `test`."""
        return Entry(self.train, self.predict(test))

    def predicting(self, test: Dataset) -> Entry:
        job = self.predict(test)
        return Entry(job, job)


def module(name: str) -> tuple[str, ...]:
    """A program in this package."""
    return sys.executable, "-m", f"bench.{name}"


def job(data: Dataset, *command: str | Path, after: tuple[Model, ...] = ()) -> Job:
    return Job(command, data.rows, data.path, tuple(model.train for model in after))


def streamclf(space: Workspace, data: Dataset, *options: str | Path) -> Model:
    """`options` go to `streamclf train`, and include the column roles."""
    path = _model_path(space, "streamclf", data, *options, space.checkout)
    train = job(data, STREAMCLF, "train", data.path, *options, "-o", path)
    return saved(
        path, replace(train, environment=(("PYTHONPATH", str(space.checkout)),)) if space.checkout else train
    )


def of_kind(space: Workspace, data: Dataset, kind: str, *options: str) -> Model:
    """With Avazu's spec where it fits, and otherwise only the label."""
    roles = ("--spec", "avazu") if data.avazu_columns else ("--label", data.label)
    return streamclf(space, data, *roles, "--model", kind, *options)


def saved(path: Path, train: Job) -> Model:
    """The streamclf model that a job leaves at `path`."""
    return _model(
        path, train, lambda test, out: (test.path, STREAMCLF, "predict", path, test.path, "-o", out)
    )


def in_python(space: Workspace, data: Dataset, use: str) -> Model:
    """A way to fit that `bench.python_api` has."""
    path = _model_path(space, use, data)
    return saved(path, job(data, *module("python_api"), use, data.path, path))


def on_cluster(space: Workspace, local: Job, workers: int = 2, warm_up: Dataset | None = None) -> Job:
    """The same streamclf command on Dask workers. `warm_up` needs several blocks, for every worker."""
    assert local.reads is not None
    first = (warm_up or space.log(600 * K)).path
    start: tuple[str | Path, ...] = (*module("on_cluster"), str(workers), first, local.reads)
    return replace(local, command=(*start, *local.command), once=True)


def vowpal_wabbit(
    space: Workspace,
    data: Dataset,
    settings: tuple[str, ...] = VW_SETTINGS,
    cached: bool = False,
    namespaces: bool = False,
) -> Model:
    path = _model_path(space, "vw", data, *settings, cached)
    reads = text = vw_files.text_file(data, space.data_dir, namespaces)
    source: tuple[str | Path, ...] = ("--data", text)
    if cached:
        reads = vw_files.cache_file(data, space.data_dir)
        source += ("--cache_file", reads)
    several = ("--oaa", str(data.classes), "--probabilities") if data.classes > 2 else ()
    learn = (*vw_files.BITS, "--loss_function", "logistic", *several, *settings)
    train = Job((*vw_files.COMMAND, *source, *learn, "-f", path), data.rows, reads, once=namespaces)

    def predicting(test: Dataset, out: Path) -> tuple[str | Path, ...]:
        rows = vw_files.text_file(test, space.data_dir, namespaces)
        link = ("--probabilities", "--loss_function", "logistic") if several else ("--link", "logistic")
        return rows, *vw_files.COMMAND, "--testonly", *link, "--data", rows, "-i", path, "-p", out

    return _model(path, train, predicting, vowpal_wabbit=True)


def python_peer(
    space: Workspace, peer: str, data: Dataset, once: bool = False, allowance: tuple[float, Job] | None = None
) -> Model:
    """A module of `bench.peers` that uses its `command_line`, followed by any arguments of its own."""
    name, *arguments = peer.split()
    path = _model_path(space, name, data, arguments, allowance)
    program = (*module(f"peers.{name}"), *arguments)
    roles = ("--label", data.label, *(["--avazu"] if data.avazu_columns else []))
    train = Job((*program, data.path, path, *roles), data.rows, data.path, once=once, allowance=allowance)
    return _model(
        path, train, lambda test, out: (test.path, *program, test.path, path, *roles, "--predict", out)
    )


def _model(
    path: Path,
    train: Job,
    predicting: Callable[[Dataset, Path], tuple[str | Path, ...]],
    vowpal_wabbit: bool = False,
) -> Model:
    """`predicting` takes the rows and the output, and gives the file that is read and then the command."""

    def predict(test: Dataset) -> Job:
        out = Predictions(path.with_name(f"{path.stem}-{test.path.name}.csv"), test, vowpal_wabbit)
        reads, *command = predicting(test, out.path)
        return Job(tuple(command), test.rows, Path(reads), (train,), train.environment, predictions=out)

    return Model(path, train, predict)


def _model_path(space: Workspace, program: str, data: Dataset, *settings: object) -> Path:
    digest = blake2b(repr((data, settings)).encode(), digest_size=4).hexdigest()
    return space.scratch / f"{program}-{digest}.model"
