"""The command lines of streamclf and its peers."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

from bench import vw_files
from bench.datasets import Dataset, Workspace
from bench.jobs import Entry, Job, Predictions

STREAMCLF = Path(sys.executable).with_name("streamclf")

# The best of the rates 0.05, 0.1, 0.2 and its default, 0.5, on 400,000 rows of another world.
_VW_SETTINGS = ("-l", "0.2")
_WARM_UP_ROWS = 200_000


@dataclass(frozen=True)
class Model:
    train: Job
    predict: Callable[[Dataset], Job]

    def training(self, test: Dataset) -> Entry:
        """Time the training; score it on `test`."""
        return Entry(self.train, self.predict(test))

    def predicting(self, test: Dataset) -> Entry:
        job = self.predict(test)
        return Entry(job, job)


def streamclf(space: Workspace, data: Dataset, *options: str, warm_up_on: Dataset | None = None) -> Model:
    """`options` go to `streamclf train`, and include the column roles."""
    if warm_up_on:
        return _streamclf(
            space, data, options, (_streamclf(space, warm_up_on, options, ()).predict(warm_up_on),)
        )
    warm_up = _streamclf(space, space.log(_WARM_UP_ROWS), _on_generated(options), needs=())
    return _streamclf(space, data, options, needs=(warm_up.predict(space.next_day(_WARM_UP_ROWS)),))


def linear(space: Workspace, rows: int) -> Model:
    return streamclf(space, space.log(rows), "--spec", "avazu", "--model", "linear")


def ensemble(space: Workspace, rows: int) -> Model:
    return streamclf(space, space.log(rows), "--spec", "avazu")


def _on_generated(options: tuple[str, ...]) -> tuple[str, ...]:
    """The same options for a generated log, so that an untimed run on one compiles the same kernels."""
    return tuple(
        "click" if before == "--label" else option
        for before, option in zip(("", *options), options, strict=False)
    )


def _streamclf(space: Workspace, data: Dataset, options: tuple[str, ...], needs: tuple[Job, ...]) -> Model:
    # A warm-up must not overwrite the model of a timed job on the same rows.
    model = _model_path(space, "streamclf", data, *options, len(needs))
    train = Job((STREAMCLF, "train", data.path, *options, "-o", model), data.rows, data.path, needs)

    def predict(test: Dataset) -> Job:
        out = _predictions(model, test)
        command = (STREAMCLF, "predict", model, test.path, "-o", out.path)
        return Job(command, test.rows, test.path, (train,), predictions=out)

    return Model(train, predict)


def vowpal_wabbit(
    space: Workspace,
    data: Dataset,
    settings: tuple[str, ...] = _VW_SETTINGS,
    cached: bool = False,
    namespaces: bool = False,
) -> Model:
    model = _model_path(space, "vw", data, *settings, cached)
    reads = text = vw_files.text_file(data, space.data_dir, namespaces)
    source: tuple[str | Path, ...] = ("--data", text)
    if cached:
        reads = vw_files.cache_file(data, space.data_dir)
        source += ("--cache_file", reads)
    learn = (*vw_files.BITS, "--loss_function", "logistic", *settings)
    train = Job((*vw_files.COMMAND, *source, *learn, "-f", model), data.rows, reads, once=namespaces)

    def predict(test: Dataset) -> Job:
        rows, out = (
            vw_files.text_file(test, space.data_dir, namespaces),
            _predictions(model, test, header=False),
        )
        apply = ("--testonly", "--link", "logistic")
        return Job(
            (*vw_files.COMMAND, *apply, "--data", rows, "-i", model, "-p", out.path),
            test.rows,
            rows,
            (train,),
            predictions=out,
        )

    return Model(train, predict)


def python_peer(
    space: Workspace,
    module: str,
    data: Dataset,
    once: bool = False,
    allowance: tuple[float, Job] | None = None,
) -> Model:
    """A module of `bench.peers` that uses its `command_line`, followed by any arguments of its own."""
    model = _model_path(space, module, data, allowance)
    program = (sys.executable, "-m", *f"bench.peers.{module}".split())
    roles = ("--label", data.label, *(["--avazu"] if data.avazu_columns else []))
    train = Job((*program, data.path, model, *roles), data.rows, data.path, once=once, allowance=allowance)

    def predict(test: Dataset) -> Job:
        out = _predictions(model, test)
        command: tuple[str | Path, ...] = (*program, test.path, model, *roles, "--predict", out.path)
        return Job(command, test.rows, test.path, (train,), predictions=out)

    return Model(train, predict)


def _model_path(space: Workspace, program: str, data: Dataset, *settings: object) -> Path:
    digest = blake2b(repr((data, settings)).encode(), digest_size=4).hexdigest()
    return space.scratch / f"{program}-{digest}.model"


def _predictions(model: Path, test: Dataset, header: bool = True) -> Predictions:
    return Predictions(model.with_name(f"{model.stem}-{test.name}.csv"), test, header)
