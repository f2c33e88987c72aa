"""Follow a model file, and take up each replacement that loads and predicts."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import Event, Thread

from streamclf.atomic.urls import is_url, local_path, remote
from streamclf.errors import redacted
from streamclf.models.model import Model
from streamclf.scoring.scorer import Scorer
from streamclf.serving.monitoring import Monitor
from streamclf.serving.snapshots import snapshot

LOCAL_SECONDS, REMOTE_SECONDS = 0.25, 10.0  # Between two looks at the file.

_log = logging.getLogger("streamclf.serving")


@dataclass(frozen=True)
class Loaded:
    scorer: Scorer
    time: float  # Epoch seconds.
    error: str | None = None  # Why the file that has since taken its place was not taken up.


def load(path: str, skip_bad_rows: bool) -> Loaded:
    """On one thread, to leave the cores to requests. The trial rows also compile the kernels."""
    scorer = Scorer(Model.load(path, threads=1, mapper=snapshot), skip_bad_rows=skip_bad_rows)
    numbers = scorer.model.roles.numeric + scorer.model.roles.categorical
    for row in ({}, dict.fromkeys(numbers, 0.5)):
        scorer.predict([row, {}])
    return Loaded(scorer, time.time())


class LiveModel:
    """`current` is replaced in one assignment, so a request that reads it once sees one model."""

    def __init__(self, path: str, skip_bad_rows: bool, monitor: Monitor) -> None:
        self._path, self._skip_bad_rows, self._monitor = path, skip_bad_rows, monitor
        self._version = _version(path)  # Taken first, so that a change during the load is seen later.
        self.current = load(path, skip_bad_rows)
        monitor.loaded_at.set(self.current.time)

    @contextmanager
    def following(self) -> Iterator[None]:
        stopped = Event()

        def follow() -> None:
            while not stopped.wait(REMOTE_SECONDS if is_url(self._path) else LOCAL_SECONDS):
                self.refresh()

        Thread(target=follow, name="reloading", daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def refresh(self) -> None:
        if (version := _version(self._path)) == self._version:
            return
        self._version = version
        try:
            self.current = load(self._path, self._skip_bad_rows)
        except Exception as error:  # Whatever is wrong with the new file, the old model still works.
            self.current = replace(self.current, error=redacted(str(error) or repr(error)))
            self._monitor.reloads.labels("failed").inc()
            _log.warning("Keeping the earlier model. %s", self.current.error)
        else:
            self._monitor.reloads.labels("loaded").inc()
            self._monitor.loaded_at.set(self.current.time)
            _log.info("Now serving the new %s.", redacted(self._path))


def _version(path: str) -> object:
    """Something that changes when the file does. None while it cannot be reached."""
    try:
        if is_url(path):
            filesystem, target = remote(path)
            filesystem.invalidate_cache(target)
            return filesystem.ukey(target)
        status = os.stat(local_path(path))
    except Exception:  # Each store has errors of its own. Loading reports the cause.
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
