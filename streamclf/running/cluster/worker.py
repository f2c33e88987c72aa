"""What runs on a worker: a graph's tasks, and the summaries of one part."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from socket import gethostname
from typing import Any

from dask.sizeof import sizeof
from dask.task_spec import Task
from distributed import get_worker

from streamclf.features.block import Block
from streamclf.features.rows import Rows
from streamclf.models.ensemble import ONLINE_MEMBERS
from streamclf.models.forest.chunk import Chunk
from streamclf.models.softmax import Softmax
from streamclf.models.statistics import Statistics
from streamclf.reading import Part, Piece
from streamclf.reading.spill import Spill, open_spilled
from streamclf.running.scheduler import Position, Threads

BATCH_BYTES = 16 << 20


class _Keyed(Task):
    __slots__ = ()

    def __dask_tokenize__(self) -> Any:
        """No two have the same key, so Dask need not hash the arguments, which may hold a model."""
        return self.key


class _Source(_Keyed):
    """Dask keeps such a task back until some worker has room, and does not pick the worker early."""

    __slots__ = ()
    data_producer = True


def for_worker(task: Any, is_source: bool) -> Any:
    if not isinstance(task, Task):  # Part of another library's graph, in whatever form Dask accepts.
        return task
    return (_Source if is_source else _Keyed)(task.key, _on_worker, task.func, *task.args)


def _on_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    """Every task goes through this, so that even a worker that joins late imports this module."""
    return function(*arguments)


@sizeof.register((Rows, Block, Chunk, Statistics, Softmax, *ONLINE_MEMBERS.values()))
def _bytes_held(value: Any) -> int:
    """Dask takes an unknown object for a few bytes, and would move a table as readily as a count."""
    return sum(map(sizeof, vars(value).values()))


@dataclass
class Summaries:
    """In order: those in the `files` on `host`, then the `latest`. Each is pickled.

    A compressed file may have more summaries than fit in memory.
    """

    host: str
    files: list[Path] = field(default_factory=list)
    latest: list[bytes] = field(default_factory=list)


def summarise_part(
    summarise: Callable[[Piece, Position], Any], part: Part, number: int, spill: Spill, alone: bool
) -> Summaries:
    """`alone` is whether there are too few parts to keep the worker's other threads busy."""
    summaries = Summaries(gethostname())

    def add(summary: Any) -> None:
        if sum(map(len, summaries.latest)) >= BATCH_BYTES:
            name = f"{number}-{len(summaries.files)}"
            summaries.files.append(spill.write_bytes(pickle.dumps(summaries.latest), name))
            summaries.latest = []
        summaries.latest.append(pickle.dumps(summary))

    threads = Threads(get_worker().state.nthreads if alone else 1)
    threads.stream(lambda piece, position: summarise(piece, (number, position[1])), [part], add)
    return summaries


def take_batch(path: Path) -> list[bytes]:
    with open_spilled(path) as file:
        batch = pickle.load(file)
    path.unlink()
    return batch
