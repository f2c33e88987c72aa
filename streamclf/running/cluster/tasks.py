"""What a worker needs to run a graph's tasks well."""

from collections.abc import Callable
from typing import Any

from dask.sizeof import sizeof
from dask.task_spec import Task

from streamclf.features.block import Block
from streamclf.features.rows import Rows
from streamclf.models.ensemble import ONLINE_LEARNERS
from streamclf.models.forest.chunk import Chunk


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


@sizeof.register((Rows, Block, Chunk, *ONLINE_LEARNERS.values()))
def _bytes_held(value: Any) -> int:
    """Dask takes an unknown object for a few bytes, and would move a table as readily as a count."""
    return sum(map(sizeof, vars(value).values()))
