import signal
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial

import pytest

import streamclf
from streamclf import Observer, Running, StreamclfError
from streamclf.training.checkpoint import FILE_NAME

SMALL = {
    "ensemble": {"trees": 3, "effort": "normal", "crosses": 0, "passes": 2, "half_life": "5h"},
    "forest": {"trees": 3},
}
TIMED = {"time": "time"}


class Notes(Observer, list):
    note = list.append


@pytest.mark.parametrize("shards", [1, 2])
def test_resuming_gives_the_same_bytes(
    kind, shards, many_blocks, clicks, write, train, saved, interrupted, tmp_path, sized, request
):
    if shards > 1:  # Its first checkpoint comes after eight chunks.
        request.addfinalizer(partial(sized(block=1024, chunk=4096).__exit__, None, None, None))
    job = write(clicks(40_000, hours=20)), kind, SMALL.get(kind), TIMED
    expected = saved(train(*job, running=Running(threads=1, shards=shards)))
    running = Running(threads=3, shards=shards, checkpoint=str(tmp_path / "new" / "folder"))
    model, notes = interrupted(lambda **options: train(*job, **options), running)
    assert saved(model) == expected
    assert notes[0].startswith("Resuming")


@pytest.mark.parametrize("positives", [slice(20_000, None), slice(5000, 5003)], ids=["sorted", "rare"])
def test_resuming_a_job_that_starts_again(
    positives, many_blocks, clicks, write, train, saved, interrupted, tmp_path
):
    frame = clicks(40_000).assign(click=0)
    frame.iloc[positives, 1] = 1
    path, running = write(frame), Running(checkpoint=str(tmp_path / "kept"))
    model, notes = interrupted(lambda **options: train(path, **options), running)
    assert saved(model) == saved(train(path))
    assert len(notes) > 1


def test_another_job_is_refused(clicks, write, train, tmp_path):
    frame, running = clicks(1000), Running(checkpoint=str(tmp_path))
    path = write(frame)
    train(path, running=running)
    with pytest.raises(StreamclfError, match=r"differs in: --seed, parameters\."):
        train(path, parameters={"l2": 1}, running=replace(running, seed=1))
    path.write_bytes(path.read_bytes().replace(b"\n500,0,", b"\n500,1,").replace(b",s7,", b",s8,", 1))
    with pytest.raises(StreamclfError, match=r"differs in: data\."):
        train(path, running=running)
    (tmp_path / FILE_NAME).write_text("other")
    with pytest.raises(StreamclfError, match="cannot be read as a checkpoint"):
        train(path, running=running)


def test_it_is_removed_only_once_the_model_is_saved(clicks, write, train, tmp_path):
    first, day, running = train(clicks(500)), write(clicks(500, seed=1)), Running(checkpoint=str(tmp_path))
    with pytest.raises(StreamclfError, match="cannot write"):
        streamclf.train(day, previous=first, running=running, output=tmp_path / "no" / "m")
    second = streamclf.train(day, previous=first, running=running)
    before = {path.name for path in tmp_path.iterdir()}
    streamclf.train(day, previous=second, running=running, output=tmp_path / "m")
    assert before ^ {path.name for path in tmp_path.iterdir()} == {FILE_NAME, "m"}


def test_kill_9(clicks, write, tmp_path):
    data, folder = write(clicks(20_000)), tmp_path / "checkpoint"
    options = ["--label", "click", "--model", "linear", "-p", "passes=200", "-p", "bits=12"]
    command = [sys.executable, "-m", "streamclf", "train", data, *options, "-o", tmp_path / "resumed"]
    command += ["--checkpoint", folder]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (folder / FILE_NAME).exists():
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "Resuming" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    spec, parameters = streamclf.Spec(label="click"), {"passes": 200, "bits": 12}
    streamclf.train(data, spec, "linear", parameters, output=tmp_path / "undisturbed")
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "undisturbed").read_bytes()
    assert not (folder / FILE_NAME).exists()
