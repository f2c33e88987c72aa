"""Temporary folders that a later run clears if their owner was killed.

Each process that uses a folder holds a lock on it, which the system releases however the process ends. A
marker is added once the lock is held. It names the host, because a lock may not be seen from another.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from socket import gethostname
from threading import Lock
from uuid import uuid4

_held: dict[Path, int | None] = {}
_claiming = Lock()


def new_name() -> str:
    return f"streamclf-{uuid4().hex}"


def claim(folder: Path) -> None:
    """Make `folder` if need be, and keep other runs from clearing it while this process lives."""
    with _claiming:
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
            _unlock(folder)  # Any lock that is held is on an earlier folder of this name.
        if folder in _held:
            return
        _held[folder] = None
        with suppress(OSError):  # Without locks there is no marker, so the folder is never taken for dead.
            _held[folder] = _lock(folder, alone=False)
            (folder / _marker()).touch()
    clear_abandoned(folder.parent)


def release(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    _unlock(folder)


@contextmanager
def scratch_folder(temp_dir: str | None) -> Iterator[Path]:
    folder = Path(temp_dir or tempfile.gettempdir(), new_name()).absolute()
    claim(folder)
    try:
        yield folder
    finally:
        release(folder)


def clear_abandoned(temp_dir: Path) -> None:
    """Remove this user's folders that only this host has used and that no process holds."""
    with suppress(OSError):
        for folder in temp_dir.glob("streamclf-" + "[0-9a-f]" * 32):
            with suppress(OSError):
                if [marker.name for marker in folder.glob(".owner-*")] != [_marker()]:
                    continue
                descriptor = _lock(folder, alone=True)
                try:
                    if os.fstat(descriptor).st_uid == os.getuid():
                        shutil.rmtree(folder)
                finally:
                    os.close(descriptor)


def _marker() -> str:
    return f".owner-{gethostname()}"


def _lock(folder: Path, alone: bool) -> int:
    if sys.platform == "win32":
        raise OSError("folders cannot be locked")
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _unlock(folder: Path) -> None:
    if (descriptor := _held.pop(folder, None)) is not None:
        os.close(descriptor)
