"""What every command is told: which rows to read, how to run, and whom to keep informed."""

import inspect
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

from streamclf.errors import StreamclfError, StreamclfWarning, redacted
from streamclf.reading.options import Reading

if TYPE_CHECKING:
    from streamclf.features.roles import Roles

__all__ = ["Observer", "Quiet", "Reading", "Running", "Status", "WithoutRoles"]


@dataclass(frozen=True)
class Running:
    seed: int = 0
    threads: int | None = None  # By default, one per core.
    chunk_rows: int | None = None  # Rows per forest. By default a million, or fewer for a wide table.
    temp_dir: str | None = None
    shards: int | None = None  # Blocks learned at once from one snapshot, then merged.
    scheduler: str | None = None  # A Dask scheduler's address. By default, the active Client or else threads.
    scheduler_file: str | None = None
    checkpoint: str | None = None  # A folder in which training keeps its progress.

    def __post_init__(self) -> None:
        for option, value, least in [
            ("--seed", self.seed, 0),
            ("--threads", self.threads, 1),
            ("--shards", self.shards, 1),
            ("--chunk-rows", self.chunk_rows, 1),
        ]:
            if value is not None and value < least:
                raise StreamclfError(f"{option} is {value}; it must be at least {least}.")
        if self.scheduler and self.scheduler_file:
            raise StreamclfError("Give --scheduler or --scheduler-file, not both.")


class Status(str):
    """A note that says what a job is doing, and so is not a warning."""


class Observer:
    """Hears how a job is going. This one only raises warnings; override its methods to show more."""

    def roles(self, roles: "Roles") -> None:
        """The columns' roles are settled."""

    def progress(self, stage: str, done: float, rows: int, loss: float | None = None) -> None:
        """`stage` has handled `rows` so far, which is the share `done` of its work."""

    def note(self, message: str) -> None:
        """Something the user should know, which does not stop the job."""
        if not isinstance(message, Status):
            warnings.warn(redacted(message.removeprefix("Warning: ")), StreamclfWarning, _caller_level())


class Quiet(Observer):
    """For an inner job, whose notes would repeat those of the job around it."""

    def note(self, message: str) -> None:
        pass


class WithoutRoles(Observer):
    """Passes on all but the roles, for a fit whose columns are shown elsewhere."""

    def __init__(self, observer: Observer) -> None:
        vars(self).update(progress=observer.progress, note=observer.note)


def _caller_level() -> int:
    """The `stacklevel` of the line that called into this package."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").startswith("streamclf."):
        frame, level = frame.f_back, level + 1
    return level
