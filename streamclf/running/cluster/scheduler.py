"""Run graphs through a `distributed.Client`."""

import operator
import pickle
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from socket import gethostname
from typing import Any

import cloudpickle
import dask
from dask.task_spec import TaskRef
from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError, get_address_host

from streamclf.errors import StreamclfError
from streamclf.reading import Part, Piece
from streamclf.reading.files import InputFile
from streamclf.running.allocator import override_nanny
from streamclf.running.cluster import connection
from streamclf.running.cluster.worker import for_worker, summarise_part, take_batch
from streamclf.running.graph import Graph
from streamclf.running.scheduler import MAX_CHUNKS_IN_MEMORY, Position, Scheduler, Watchers
from streamclf.running.spill import Spill, SpillLost, respilling

POLL_SECONDS = 1
NO_WORKERS_SECONDS = 120  # Time for a nanny or an orchestrator to replace the last worker.
PARTS_PER_THREAD = 3


class Cluster(Scheduler):
    in_place = False
    blocks_per_task = 8  # Each task copies its learner, so that a second try starts from the same state.

    def __init__(self, client: Client, temp_dir: str | None, owned: bool) -> None:
        self._client, self._temp_dir, self._owned = client, temp_dir, owned
        self._addresses: dict[str, str] = {}  # From a host's name to what Dask calls it.
        self._claim: Future | None = None
        try:
            with _explained():
                self._claim = connection.first_worker(client)
                connection.check_cluster(client)
                workers = client.nthreads()
                client.run(override_nanny, True, on_error="ignore")
        except BaseException:
            self.close()
            raise
        self.threads = max(sum(workers.values()), 1)
        self.chunks_in_memory = min(self.threads + 1, MAX_CHUNKS_IN_MEMORY * max(len(workers), 1))

    def run(
        self,
        graph: Graph,
        fetch: Sequence[TaskRef],
        keep: Sequence[TaskRef] = (),
        watchers: Watchers | None = None,
    ) -> tuple[list[Any], list[Any]]:
        by_key = {task.key: watcher for task, watcher in (watchers or {}).items()}
        wanted = list(dict.fromkeys([*by_key, *(task.key for task in fetch)]))
        hosts, results = set(graph.hosts.values()), {}
        with _explained(), self._holding() as futures:
            futures += self._submit(graph, wanted + [task.key for task in keep])
            for key in wanted:
                # Letting go matters after a worker's death: a gate that is still held holds nothing back.
                self._wait(futures[0], hosts)
                results[key] = futures.popleft().result()
                if key in by_key:
                    by_key[key](results[key])
            for future in futures:
                self._wait(future, hosts)
            return [results[task.key] for task in fetch], [futures.popleft() for _ in keep]

    def stream(
        self,
        summarise: Callable[[Piece, Position], Any],
        parts: Sequence[Part],
        consume: Callable[[Any], None],
    ) -> None:
        spill, alone = Spill(self._temp_dir), len(parts) < self.threads

        def start(number: int) -> Future:
            part = parts[number]
            graph, sent = Graph(), part.on_worker()
            task = graph.call(summarise_part, held[0], sent, number, spill, alone)
            if sent is part:  # Or every part would go to the worker that has the model.
                graph.sources.add(task.key)
            return self._submit(graph, [task.key])[0]

        def deliver(number: int, started: list[Future], consumed: list[int]) -> None:
            for index, summary in enumerate(self._summaries(started.pop() if started else start(number))):
                if index == consumed[0]:  # A second try makes the earlier ones again.
                    consume(pickle.loads(summary))
                    consumed[0] += 1

        try:
            with _explained(), self._holding() as held, self._holding() as window:
                # A task's result can be made again when its worker dies; scattered data cannot.
                held.append(self._call(pickle.loads, cloudpickle.dumps(summarise)))
                for number in range(len(parts)):
                    ahead = min(number + PARTS_PER_THREAD * self.threads, len(parts))
                    window += map(start, range(number + len(window), ahead))
                    respilling(partial(deliver, number, [window.popleft()], [0]))
        finally:
            self.remove(spill)

    def check_visible(self, files: Sequence[InputFile]) -> None:
        with _explained():
            connection.check_visible(self._client, files)

    def remove(self, spill: Spill) -> None:
        self._tidy(spill.remove)

    def close(self) -> None:
        self._tidy(partial(override_nanny, False))
        if self._claim is not None:
            self._claim.release()
        if self._owned:
            self._client.close()

    def _tidy(self, function: Callable[[], None]) -> None:
        """Run it on every worker that can still be reached."""
        if self._client.status == "running":
            with suppress(OSError):
                self._client.run(function, on_error="ignore")

    def _summaries(self, future: Future) -> Iterator[bytes]:
        self._wait(future)
        summaries = future.result()
        del future
        for path in summaries.files:
            graph = Graph()
            yield from self.run(graph, [graph.call(take_batch, path, host=summaries.host)])[0][0]
        yield from summaries.latest

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Future:
        graph = Graph()
        return self._submit(graph, [graph.call(function, *arguments).key])[0]

    def _submit(self, graph: Graph, keys: list[Any]) -> list[Future]:
        if not keys:
            return []
        if not self._addresses.keys() >= set(graph.hosts.values()):
            names = self._client.run(gethostname, on_error="ignore")
            self._addresses |= {name: get_address_host(worker) for worker, name in names.items()}
        self._check_hosts(set(graph.hosts.values()))
        pins = defaultdict(list, {key: [self._addresses[host]] for key, host in graph.hosts.items()})
        notes = {"priority": defaultdict(int, graph.priorities), **({"workers": pins} if pins else {})}
        tasks = {key: for_worker(task, key in graph.sources) for key, task in graph.tasks.items()}
        with (
            dask.annotate(**{name: partial(operator.getitem, by_key) for name, by_key in notes.items()}),
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}),  # It holds a model.
        ):
            return self._client.get(tasks, keys, sync=False)

    def _wait(self, future: Future, hosts: Collection[str] = ()) -> None:
        """Raise the task's error if it has one. Dask itself would wait for ever for a host that is gone."""
        last_seen = time.monotonic()
        while True:
            try:
                error = future.exception(POLL_SECONDS)
                break
            except TimeoutError:
                if self._client.nthreads():
                    last_seen = time.monotonic()
                    self._check_hosts(hosts)
                elif time.monotonic() - last_seen > NO_WORKERS_SECONDS:
                    raise connection.no_workers(self._client) from None
        if error is not None:
            future.result()

    def _check_hosts(self, hosts: Collection[str]) -> None:
        alive = set(map(get_address_host, self._client.nthreads())) if hosts else set()
        for host in hosts:
            if self._addresses.get(host) not in alive:
                raise SpillLost(f"The host {host} left the cluster, and took temporary files with it.")

    @staticmethod
    @contextmanager
    def _holding() -> Iterator[deque[Future]]:
        """Futures to let go of at the end. An error's traceback would keep their tasks running."""
        futures: deque[Future] = deque()
        try:
            yield futures
        finally:
            for future in futures:
                future.release()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except KilledWorker:
        raise StreamclfError(
            "Several Dask workers died on the same task. If they ran out of memory, raise their "
            "--memory-limit, or lower --chunk-rows or -p bits."
        ) from None
    except (CancelledError, CommClosedError):
        raise StreamclfError("The Dask scheduler went away, or cancelled the job.") from None
