import sys
from itertools import chain, count

import numba

from streamclf.cli import progress
from streamclf.cli.progress import COMPILING


def test_without_a_terminal_there_is_a_line_now_and_then(capsys):
    with progress.watching(clock=chain([0], count()).__next__) as observer:
        observer.progress("reading", 1.0, 9)
        for second in range(1, 25):
            observer.progress("training", second / 100, second * 5000, 0.41)
    assert capsys.readouterr() == (
        "",
        "training: 10%, 50,000 rows, 5,000 rows/s, loss 0.4100, 1:30 left\n"
        "training: 20%, 100,000 rows, 5,000 rows/s, loss 0.4100, 1:20 left\n",
    )


def test_a_terminal_gets_a_bar_that_makes_way_for_notes(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.watching(clock=count().__next__) as observer:
        observer.progress("training", 0.25, 2_000_000, 0.5)
        observer.progress("training", 0.5, 4_000_000, 0.4)
        observer.note("look\x07")
    frames = capsys.readouterr().err.split("\r")
    assert "look\\x07\n" in frames
    assert any("4,000,000 rows, 2.00M rows/s, loss 0.4000, 0:02 left" in frame for frame in frames)
    assert not "".join(frames[-2:]).strip()


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    first, second = numba.njit(lambda: 1), numba.njit(lambda: 2)
    for notices in (1, 0):
        with progress.watching():
            first(), second()
        assert capsys.readouterr().err.count(COMPILING) == notices
