"""Faults that befall a real process. KILLS sets at how many moments training is killed."""

import os
import random
import shutil
import time
from pathlib import Path

import pytest

import streamclf

KILLS = int(os.environ.get("KILLS", 2))
EARLIER = b"an earlier model"


@pytest.fixture
def temp(tmp_path):
    (tmp_path / "temp").mkdir()
    return tmp_path / "temp"


@pytest.fixture
def output(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/m.model").write_bytes(EARLIER)
    return tmp_path / "out/m.model"


@pytest.fixture
def train(start, log, temp, output):
    """Start training, on standard input unless `data` is given."""

    def train(data="-", **options):
        with log.open("rb") as rows:
            settings = "--label", "click", "--model", "linear", "--temp-dir", temp, "-o", output
            return start("train", data, *settings, stdin=rows, **options)

    return train


def wait_for(condition, process):
    while not condition() and process.poll() is None:
        time.sleep(0.0005)


def has_open(process, folder):
    try:
        return any(folder in link.readlink().parents for link in Path(f"/proc/{process.pid}/fd").iterdir())
    except OSError:
        return False


def finish(process):
    _, errors = process.communicate()
    assert process.returncode == 0, errors


def test_two_runs_at_once_and_then_kills_damage_nothing(train, temp, output):
    first, second = train(), train()
    wait_for(lambda: any(temp.iterdir()), first)
    began = time.monotonic()
    finish(first)
    finish(second)
    seconds, whole = time.monotonic() - began, output.read_bytes()
    assert streamclf.Model.load(output).training["rows"] == 600_000
    assert not list(temp.iterdir())

    draw, left = random.Random(0), set()
    for kill in range(KILLS):
        output.write_bytes(EARLIER)
        with train() as process:
            wait_for(lambda old=left: set(temp.glob("*/input")) - old, process)
            if kill % 2:  # While it saves.
                wait_for(lambda: has_open(process, output.parent), process)
            time.sleep(draw.uniform(0, 0.01 if kill % 2 else seconds / 2) if kill else 0)
            process.kill()
        assert output.read_bytes() in (EARLIER, whole)
        left |= set(temp.glob("*/input"))
    finish(train())
    assert left and not list(temp.glob("*/[!.]*"))
    assert output.read_bytes() == whole


@pytest.mark.parametrize(("piped", "message"), [(True, "disk is full"), (False, "disk is full")])
def test_a_full_disk(train, refusal, log, temp, output, piped, message):
    assert message in refusal(train("-" if piped else log, caps={"FSIZE": 20_000}))
    assert output.read_bytes() == EARLIER
    assert not list(temp.iterdir()) and list(output.parent.iterdir()) == [output]


def test_a_read_only_install_and_home(start, tmp_path):
    stored, home = Path(__file__).parents[1] / "formats/v1", tmp_path / "home"
    source = Path(streamclf.__file__).parent
    shutil.copytree(source, home / "streamclf", ignore=shutil.ignore_patterns("__pycache__"))
    folders = [home, *(path for path in home.rglob("*") if path.is_dir())]
    for folder in folders:
        folder.chmod(0o555)
    try:
        if os.access(home, os.W_OK):
            pytest.skip("this user writes anywhere")
        arguments = "predict", stored / "glm.model", stored / "rows.csv", "-o", tmp_path / "out.csv"
        finish(start(*arguments, cwd=home, env={"HOME": str(home)}))
    finally:
        for folder in folders:
            folder.chmod(0o755)
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 21
