import pytest

import streamclf
from streamclf.models.kinds import KINDS
from streamclf.models.online import StreamParameters


@pytest.fixture(params=[kind for kind in KINDS if issubclass(KINDS[kind], StreamParameters)])
def kind(request):
    return request.param


@pytest.fixture(params=["one block", "many blocks"])
def any_blocks(request):
    if request.param == "many blocks":
        request.getfixturevalue("many_blocks")


@pytest.fixture
def saved(tmp_path):
    """The bytes of a model's file."""

    def saved(model):
        model.save(tmp_path / "saved.model")
        return (tmp_path / "saved.model").read_bytes()

    return saved


@pytest.fixture
def gain(clicks, write):
    """The share of the constant baseline's log loss that a model saves on fresh rows."""

    def gain(model):
        fresh = write(clicks(10_000, seed=99).assign(weight=1))
        return 1 - streamclf.evaluate(model, fresh)["normalized_entropy"]

    return gain
