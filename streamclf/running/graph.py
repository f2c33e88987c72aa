"""A Dask task graph, built one call at a time."""

from collections.abc import Callable, Iterable
from operator import getitem
from typing import Any
from uuid import uuid4

from dask.task_spec import List, Task, TaskRef

# A worker takes first the brief tasks that others wait for, then those of a sequential chain.
BRIEF, CHAINED, DEFERRED = 2, 1, -1


class Graph:
    def __init__(self) -> None:
        self.tasks: dict[Any, Task] = {}
        self.hosts: dict[Any, str] = {}  # For the tasks that read a file on one machine's own disk.
        self.priorities: dict[Any, int] = {}
        self.sources: set[Any] = set()  # The tasks that use no other's result, so any worker will do.
        self._run = uuid4().hex

    def call(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        after: Iterable[Any] = (),
        host: str | None = None,
        priority: int = 0,
    ) -> TaskRef:
        """Add a task. An argument may be another task's result, or a list of results.

        The task also waits for the results in `after`. Dask starts whatever is ready, so this is what keeps
        reading from running ahead of a slow sequential step and filling the memory.
        """
        key = (f"{getattr(function, 'func', function).__name__.lstrip('_')}-{self._run}", len(self.tasks))
        gates = List(*after)
        resolved = [List(*value) if type(value) is list else value for value in arguments]
        self.tasks[key] = Task(key, _call, function, gates, *resolved)
        if host is not None:
            self.hosts[key] = host
        if self.tasks[key].dependencies == gates.dependencies:
            self.sources.add(key)
        if priority:
            self.priorities[key] = priority
        return TaskRef(key)

    def item(self, task: TaskRef, index: int) -> TaskRef:
        """One item of a result, which can be moved or let go without the others."""
        return self.call(getitem, task, index, priority=BRIEF)

    def then(self, task: TaskRef, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        """Make a task that nothing uses yet go on to call `function` with its result and `arguments`."""
        self.tasks[task.key] = Task(task.key, _call, function, List(), self.tasks[task.key], *arguments)
        return task


def _call(function: Callable[..., Any], waited_for: list[Any], *arguments: Any) -> Any:
    return function(*arguments)


def back(tasks: list[TaskRef], distance: int) -> list[TaskRef]:
    """The task `distance` from the end, if there is one, as a list for `after`."""
    return [tasks[-distance]] if len(tasks) >= distance else []
