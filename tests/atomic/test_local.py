import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamclf.atomic import atomic_output, check_output
from streamclf.errors import StreamclfError

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def old(tmp_path):
    """An earlier output."""
    path = tmp_path / "out"
    path.write_bytes(b"old")
    return path


def save(path, content=b"new"):
    with atomic_output(path) as file:
        file.write(content)


def run(code, *arguments, **options):
    prelude = "import os, sys; from streamclf.atomic import *\n"
    return subprocess.run([sys.executable, "-c", prelude + code, *arguments], check=False, **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_content_appears_only_at_the_end(old):
    with atomic_output(old) as file:
        file.write(b"new")
        file.flush()
        assert old.read_bytes() == b"old"
    assert contents(old.parent) == {"out": b"new"}


def test_a_wrapper_may_close_the_file(old):
    with atomic_output(old) as file:
        file.write(b"new")
        file.close()
    assert old.read_bytes() == b"new"


@pytest.mark.parametrize("error", [KeyboardInterrupt, FileNotFoundError])
def test_the_callers_error_passes_through_and_leaves_nothing(old, error):
    with pytest.raises(error), atomic_output(old) as file:
        file.write(bytes(100_000))
        raise error
    assert contents(old.parent) == {"out": b"old"}


def test_a_failed_sync_keeps_the_old_file(old, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(StreamclfError, match="disk is full"):
        save(old)
    assert contents(old.parent) == {"out": b"old"}


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("size", [1, 100_000])
def test_full_disk(size):
    with pytest.raises(StreamclfError, match="/dev/full: cannot write: the disk is full"):
        save("/dev/full", bytes(size))


@posix
def test_what_a_killed_run_leaves_is_cleared_by_the_next(old):
    code = "with atomic_output(sys.argv[1]) as f: f.write(bytes(100_000)); os.kill(os.getpid(), 9)"
    assert run(code, old).returncode == -9
    assert old.read_bytes() == b"old"
    save(old)
    assert contents(old.parent) == {"out": b"new"}


@posix
def test_permissions_are_kept_or_follow_the_umask(old):
    old.chmod(0o600)
    before = os.umask(0o027)
    try:
        save(old)
        save(old.with_name("new"))
    finally:
        os.umask(before)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (old, old.with_name("new"))] == [0o600, 0o640]


@posix
def test_a_symlink_is_followed(old):
    link = old.with_name("link")
    link.symlink_to(old.name)
    save(link)
    assert link.is_symlink()
    assert old.read_bytes() == b"new"


@posix
def test_a_named_pipe_is_written_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    check_output(pipe, [])
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        save(pipe)
        assert received.result() == b"new"
    assert pipe.is_fifo()


@posix
def test_a_closed_pipe_is_left_to_the_caller():
    reading, writing = os.pipe()
    os.close(reading)
    with pytest.raises(BrokenPipeError):
        save(f"/dev/fd/{writing}")
    os.close(writing)


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_appends_when_the_shell_says_so(tmp_path, name):
    log = tmp_path / "log"
    log.write_bytes(b"1")
    with log.open("ab") as stdout:
        run(
            "print(end='2')\nwith atomic_output(sys.argv[1]) as f: f.write(b'3')\nprint(end='4')",
            name,
            stdout=stdout,
        )
    assert log.read_bytes() == b"1234"


@pytest.mark.parametrize("attempt", [save, check_output])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("", "is a folder"),
        ("new/", "is a folder"),
        ("no/out", "folder does not exist"),
        ("x" * 300, "cannot write"),
    ],
    ids=["folder", "slash", "missing", "long"],
)
def test_impossible_paths(tmp_path, attempt, name, cause):
    with pytest.raises(StreamclfError, match=cause):
        attempt(f"{tmp_path}/{name}")


@pytest.mark.skipif(os.name != "posix" or os.getuid() == 0, reason="needs a user whom permissions bind")
@pytest.mark.parametrize("attempt", [save, check_output])
def test_read_only_folder(tmp_path, attempt):
    tmp_path.chmod(0o500)
    with pytest.raises(StreamclfError, match="permission denied"):
        attempt(tmp_path / "out")


@posix
@pytest.mark.parametrize(
    "source", ["data/a.csv", "./data/../data/a.csv", "soft", "hard", "data", "data/*.csv"]
)
def test_an_input_by_any_name_is_refused(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    os.mkdir("data")
    save("data/a.csv")
    save("other.csv")
    os.symlink("data/a.csv", "soft")
    os.link("data/a.csv", "hard")
    check_output("other.csv", [source])
    with pytest.raises(StreamclfError, match="also an input"):
        check_output("data/a.csv", ["other.csv", source])


def test_checking_leaves_no_trace(tmp_path):
    check_output(tmp_path / "out", ["missing.csv", "-"])
    check_output(os.devnull, [os.devnull])
    assert contents(tmp_path) == {}
