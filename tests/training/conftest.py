from contextlib import suppress
from pathlib import Path

import dask
import pytest

import streamclf
from streamclf.models.kinds import KINDS
from streamclf.models.settings import StreamParameters


@pytest.fixture(params=[kind for kind in KINDS if issubclass(KINDS[kind], StreamParameters)])
def kind(request):
    return request.param


@pytest.fixture(params=["one block", "many blocks"])
def any_blocks(request):
    if request.param == "many blocks":
        request.getfixturevalue("many_blocks")


@pytest.fixture
def gain(clicks, write):
    """The share of the constant baseline's log loss that a model saves on fresh rows."""

    def gain(model):
        fresh = write(clicks(10_000, seed=99).assign(weight=1))
        return 1 - streamclf.evaluate(model, fresh)["normalized_entropy"]

    return gain


@pytest.fixture
def sized():
    """Within `with sized(...)`, these of training's sizes are changed."""
    return lambda **sizes: dask.config.set({f"streamclf.sizes.{name}": size for name, size in sizes.items()})


class Interrupter(streamclf.Observer):
    """Presses Ctrl-C once a checkpoint has been written in the folder."""

    def __init__(self, folder, notes):
        self.folder, self.note = Path(folder), notes.append
        self.at_start = self.files()

    def files(self):
        return {(path.name, path.stat().st_mtime_ns) for path in self.folder.glob("streamclf.checkpoint*")}

    def progress(self, *_, **__):
        if self.files() != self.at_start:
            raise KeyboardInterrupt


@pytest.fixture
def interrupted():
    """Run a job again and again, with a Ctrl-C after each checkpoint. Return its model and its notes."""

    def interrupted(job, running):
        notes = []
        for _ in range(30):
            with suppress(KeyboardInterrupt):
                return job(running=running, observer=Interrupter(running.checkpoint, notes)), notes
        pytest.fail("It never gets to the end.")

    return interrupted
