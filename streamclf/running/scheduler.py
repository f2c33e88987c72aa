"""What the drivers ask of the place where graphs run, and Dask's threads as one such place."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, Protocol

from dask.local import get_async
from dask.system import CPU_COUNT
from dask.task_spec import TaskRef

from streamclf.reading import Part, Piece
from streamclf.reading.files import InputFile
from streamclf.running.allocator import raise_limits
from streamclf.running.blas import one_blas_thread
from streamclf.running.graph import Graph, back
from streamclf.running.spill import Spill

Position = tuple[int, int]  # Of a piece: the number of its part, and its number within the part.
Watchers = Mapping[TaskRef, Callable[[Any], None]]
MAX_PIECES_PER_GRAPH = 256
MAX_CHUNKS_IN_MEMORY = 6
TASKS_PER_THREAD = 16  # Of a `map`. A task costs as much as scanning a small file.
QUEUED = 2  # Tasks handed out ahead, so that a thread that finishes one need not wait for Dask.


class Scheduler(Protocol):
    threads: int
    in_place: bool  # Whether a task may change its inputs: only where no task is ever run twice.
    blocks_per_task: int  # For a task that takes them in order. No result depends on it.
    chunks_in_memory: int

    def run(
        self,
        graph: Graph,
        fetch: Sequence[TaskRef],
        keep: Sequence[TaskRef] = (),
        watchers: Watchers | None = None,
    ) -> tuple[list[Any], list[Any]]:
        """Return the results to `fetch`, and handles on those to `keep` for later graphs' tasks.

        Each watcher is called with its task's result once that is ready.
        """

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run one task. Its arguments may be results that were kept."""
        graph = Graph()
        return self.run(graph, [graph.call(function, *arguments)])[0][0]

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        graph, size = Graph(), 1 + len(items) // (TASKS_PER_THREAD * self.threads)
        groups = (tuple(items[at : at + size]) for at in range(0, len(items), size))
        tasks = [graph.call(_each, function, group) for group in groups]
        return list(chain.from_iterable(self.run(graph, tasks)[0]))

    def stream(
        self,
        summarise: Callable[[Piece, Position], Any],
        parts: Sequence[Part],
        consume: Callable[[Any], None],
    ) -> None:
        """Summarise the pieces in parallel, and consume the summaries in order."""

    def check_visible(self, files: Sequence[InputFile]) -> None:
        """Refuse files that some task would not be able to read."""

    def remove(self, spill: Spill) -> None:
        """Remove the spill from every machine."""

    def close(self) -> None: ...


def _each(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return list(map(function, items))


class Threads(Scheduler):
    in_place = True
    blocks_per_task = 1

    def __init__(self, threads: int | None = None) -> None:
        raise_limits()
        self.threads = threads or CPU_COUNT
        self.chunks_in_memory = min(self.threads + 1, MAX_CHUNKS_IN_MEMORY)

    def run(
        self,
        graph: Graph,
        fetch: Sequence[TaskRef],
        keep: Sequence[TaskRef] = (),
        watchers: Watchers | None = None,
    ) -> tuple[list[Any], list[Any]]:
        by_key = {task.key: watcher for task, watcher in (watchers or {}).items()}

        def finished(key: Any, result: Any, *_: Any) -> None:
            if key in by_key:
                by_key[key](result)

        keys = [task.key for task in [*fetch, *keep]] + list(by_key)
        with one_blas_thread(), ThreadPoolExecutor(self.threads) as pool:
            try:
                callbacks = [(None, None, None, finished, None)]
                results = get_async(
                    pool.submit, self.threads + QUEUED, graph.tasks, keys, callbacks=callbacks
                )
            finally:  # It waits for running tasks, so none outlives an error and touches files being removed.
                pool.shutdown(cancel_futures=True)
        return list(results[: len(fetch)]), list(results[len(fetch) : len(fetch) + len(keep)])

    def stream(
        self,
        summarise: Callable[[Piece, Position], Any],
        parts: Sequence[Part],
        consume: Callable[[Any], None],
    ) -> None:
        pieces = _Pieces(parts)
        ahead = self.threads + 1

        def work(item: tuple[Piece, Position] | None) -> list[Any]:
            return [summarise(*item)] if item else []

        def deliver(summaries: list[Any]) -> None:
            for summary in summaries:
                consume(summary)

        # A compressed file's pieces cannot be counted ahead, so graphs are run until none is left.
        size = 2 * ahead
        while not pieces.exhausted:
            graph = Graph()
            taken: list[TaskRef] = []
            delivered: list[TaskRef] = []
            for _ in range(size):
                taken.append(graph.call(pieces.take, after=taken[-1:] + back(delivered, ahead)))
                delivered.append(graph.call(deliver, graph.call(work, taken[-1]), after=delivered[-1:]))
            self.run(graph, delivered[-1:])
            size = min(4 * size, MAX_PIECES_PER_GRAPH)

    def check_visible(self, files: Sequence[InputFile]) -> None:
        pass

    def remove(self, spill: Spill) -> None:
        spill.remove()

    def close(self) -> None:
        pass


class _Pieces:
    def __init__(self, parts: Sequence[Part]) -> None:
        self.exhausted = False
        self._items: Iterator[tuple[Piece, Position]] = (
            (piece, (number, index))
            for number, part in enumerate(parts)
            for index, piece in enumerate(part.pieces())
        )

    def take(self) -> tuple[Piece, Position] | None:
        item = next(self._items, None)
        self.exhausted = item is None
        return item
