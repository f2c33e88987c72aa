import fsspec
import pytest

from streamclf.atomic import atomic_output, check_output
from streamclf.errors import StreamclfError


@pytest.fixture
def memory():
    filesystem = fsspec.filesystem("memory")
    filesystem.pipe_file("/atomic/out", b"old")
    yield filesystem
    filesystem.rm("/atomic", recursive=True)


def contents(memory):
    return {name: memory.cat_file(name) for name in memory.find("/atomic")}


def test_content_appears_only_at_the_end(memory):
    with atomic_output("memory://atomic/out") as file:
        file.write(bytes(100_000))
        assert contents(memory) == {"/atomic/out": b"old"}
    assert contents(memory) == {"/atomic/out": bytes(100_000)}


def test_a_failed_upload_leaves_nothing(memory, monkeypatch):
    def fail(*arguments):
        raise ConnectionError("connection lost")

    monkeypatch.setattr(type(memory), "mv", fail)
    with pytest.raises(StreamclfError, match="connection lost"), atomic_output("memory://atomic/out") as file:
        file.write(b"new")
    assert contents(memory) == {"/atomic/out": b"old"}


@pytest.mark.parametrize("source", ["memory://atomic/out", "memory://atomic", "memory://atomic/o*"])
def test_an_input_is_refused(memory, source):
    check_output("memory://atomic/new", [source])
    with pytest.raises(StreamclfError, match="also an input"):
        check_output("memory://atomic/out", [source])
    assert contents(memory) == {"/atomic/out": b"old"}


def test_a_file_url_is_a_local_path(tmp_path):
    with atomic_output(f"file://{tmp_path}/out") as file:
        file.write(b"new")
    with pytest.raises(StreamclfError, match="also an input"):
        check_output(tmp_path / "out", [f"file://{tmp_path}/out"])


def test_unknown_protocol():
    with pytest.raises(StreamclfError, match="nowhere://out: cannot open"):
        check_output("nowhere://out", [])
