import subprocess
import sys

from streamclf.atomic import scratch

HOLD = """
import pathlib, sys
from streamclf.atomic import scratch
scratch.claim(pathlib.Path(sys.argv[1]))
print(flush=True)
input()
"""


def holder(folder):
    process = subprocess.Popen([sys.executable, "-c", HOLD, folder], stdin=-1, stdout=-1)
    process.stdout.readline()
    return process


def kill(process):
    with process:
        process.kill()


def test_a_folder_goes_only_when_its_last_owner_is_dead(tmp_path):
    folder = tmp_path / scratch.new_name()
    for process in [holder(folder), holder(folder)]:
        scratch.clear_abandoned(tmp_path)
        assert folder.exists()
        kill(process)
    with scratch.scratch_folder(str(tmp_path)) as own:
        assert list(tmp_path.iterdir()) == [own]
    assert not own.exists()


def test_what_may_not_be_ours_is_left(tmp_path):
    shared, unmarked, link = (tmp_path / scratch.new_name() for _ in range(3))
    named = tmp_path / "streamclf-results"
    kill(holder(shared))
    (shared / ".owner-another-host").touch()
    kill(holder(named))
    unmarked.mkdir()
    link.symlink_to(named)
    scratch.clear_abandoned(tmp_path)
    assert set(tmp_path.iterdir()) == {shared, unmarked, link, named}
    assert list(named.iterdir())
