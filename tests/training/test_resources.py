"""Memory stays bounded, and temporary files do not outlive a job."""

import errno
import threading

import pytest

import streamclf
from streamclf import Observer, Running, StreamclfError
from streamclf.features.block import FeatureMap
from streamclf.models.linear import Linear
from streamclf.training import forests, store
from streamclf.training.plan import Sizes

THREADS = 3


class Stall:
    """Holds up the first call of a step, and counts the rows that have been read when it is let go."""

    def __init__(self, monkeypatch, limit):
        self.rows, self.rows_at_release = 0, None
        self._first, self._overrun = threading.Lock(), threading.Event()
        transform = FeatureMap.transform

        def counted(features, rows, *arguments, **options):
            self.rows += len(rows)
            if self.rows > limit:
                self._overrun.set()
            return transform(features, rows, *arguments, **options)

        monkeypatch.setattr(FeatureMap, "transform", counted)

    def before(self, step, when=lambda *arguments: True):
        def stalled(*arguments, **options):
            if when(*arguments) and self._first.acquire(blocking=False):
                self._overrun.wait(0.5)  # A slow machine can hide an overrun, but never invent one.
                self.rows_at_release = self.rows
            return step(*arguments, **options)

        return stalled


def is_first_chunk(chunk, recipe, seed, numbers):
    """Forests start in any order, and the limit counts from the first chunk."""
    return seed[1] == 0


@pytest.mark.parametrize(
    ("model", "owner", "step", "when"),
    [("linear", Linear, "learn", lambda *_: True), ("forest", forests, "fit_random_trees", is_first_chunk)],
    ids=["linear", "forest"],
)
def test_reading_waits_for_a_slow_learner(model, owner, step, when, many_blocks, clicks, train, monkeypatch):
    sizes = Sizes.configured()
    limit = 2 * sizes.sample + (THREADS + 1) * sizes.chunk + (2 * THREADS + 2) * sizes.block
    stall = Stall(monkeypatch, limit)
    monkeypatch.setattr(owner, step, stall.before(getattr(owner, step), when))
    parameters = {"rate": 0.1} if model == "linear" else {"trees": 1}
    train(clicks(2 * limit), model, parameters, running=Running(threads=THREADS))
    assert stall.rows_at_release <= limit < stall.rows


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz"])
def test_reading_waits_for_a_slow_writer(suffix, clicks, write, in_pieces, train, predicted, monkeypatch):
    model, observer = train(clicks(500)), Observer()
    limit = (THREADS + 2) * 1000  # A piece holds under 1,000.
    stall = Stall(monkeypatch, limit)
    observer.progress = stall.before(observer.progress)
    predicted(
        model, in_pieces(write(clicks(60_000), suffix)), running=Running(threads=THREADS), observer=observer
    )
    assert stall.rows_at_release <= limit < stall.rows


@pytest.fixture
def temp_dir(tmp_path):
    (tmp_path / "temp").mkdir()
    return tmp_path / "temp"


class Watcher(Observer):
    """Notes whether there were ever temporary files, and can interrupt a stage as Ctrl-C would."""

    def __init__(self, folder, interrupted=None):
        self.folder, self.interrupted, self.saw_files = folder, interrupted, False

    def progress(self, stage, done, rows, loss=None):
        self.saw_files |= any(self.folder.iterdir())
        if stage == self.interrupted:
            raise KeyboardInterrupt


@pytest.mark.parametrize(("suffix", "spills"), [(".csv", False), (".csv.gz", True)])
def test_only_compressed_text_is_spilled_and_then_cleared(
    suffix, spills, many_blocks, clicks, write, train, temp_dir
):
    watcher = Watcher(temp_dir)
    train(write(clicks(20_000), suffix), running=Running(temp_dir=str(temp_dir)), observer=watcher)
    assert watcher.saw_files == spills
    assert list(temp_dir.iterdir()) == []


@pytest.mark.parametrize(
    ("last_row", "interrupted"),
    [({"price": "free"}, None), ({}, "reading"), ({}, "training")],
    ids=["bad row", "interrupted reading", "interrupted training"],
)
def test_an_error_clears_the_temporary_files(
    last_row, interrupted, many_blocks, clicks, write, in_pieces, train, temp_dir
):
    frame, watcher = clicks(30_000).astype(str), Watcher(temp_dir, interrupted)
    for column, value in last_row.items():
        frame.loc[len(frame) - 1, column] = value
    with pytest.raises(KeyboardInterrupt if interrupted else StreamclfError):
        train(
            in_pieces(write(frame, ".parquet")),
            roles={"numeric": "price"},
            running=Running(temp_dir=str(temp_dir)),
            observer=watcher,
        )
    assert watcher.saw_files
    assert list(temp_dir.iterdir()) == []


def test_a_full_disk_is_explained(many_blocks, clicks, write, train, temp_dir, monkeypatch):
    def fill(path, mode):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write(clicks(20_000), ".csv.gz")
    monkeypatch.setattr("streamclf.reading.spill.open", fill, raising=False)
    with pytest.raises(StreamclfError, match=r"disk is full.*--temp-dir"):
        train(path, running=Running(temp_dir=str(temp_dir)))
    assert list(temp_dir.iterdir()) == []


def test_a_missing_temporary_folder_is_explained(many_blocks, clicks, write, temp_dir):
    path, running = write(clicks(20_000), ".csv.gz"), Running(temp_dir=str(temp_dir / "missing"))
    with pytest.raises(StreamclfError, match="--temp-dir"):
        streamclf.train(path, streamclf.Spec(label="click"), running=running)


def test_long_rows_are_parsed_in_parts_to_the_same_model(
    many_blocks, clicks, write, train, saved, monkeypatch
):
    path = write(clicks(20_000))
    whole = saved(train(path))
    monkeypatch.setattr(store, "TEXT_BYTES_AT_ONCE", 30_000)
    assert saved(train(path)) == whole
