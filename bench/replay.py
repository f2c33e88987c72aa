"""Replay a training's task graphs on more cores than there are: `python -m bench.replay CORES DATA [SHARDS]`.

The graphs are built for CORES threads, but run on one, so that each task is timed alone. The replay gives
ready tasks to idle cores in Dask's order. Whatever ran between the graphs, from the imports to the saved
file, stays serial, as does the inside of each task. Waits for memory and for the GIL are not modelled.
"""

import heapq
import json
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest.mock import patch

from dask.order import order

import streamclf
from streamclf.running import scheduler


def replayed(
    seconds: Mapping[Any, float], needs: Mapping[Any, Set[Any]], rank: Mapping[Any, int], cores: int
) -> float:
    """When the last task ends. Of those that are ready, the one of the lowest `rank` starts first."""
    waiting, users = {key: len(needs[key]) for key in seconds}, defaultdict(list)
    for key in seconds:
        for needed in needs[key]:
            users[needed].append(key)
    ready = sorted((rank[key], key) for key, count in waiting.items() if not count)
    running: list[tuple[float, int, Any]] = []
    now = 0.0
    while ready or running:
        while ready and len(running) < cores:
            place, key = heapq.heappop(ready)
            heapq.heappush(running, (now + seconds[key], place, key))
        now, _, key = heapq.heappop(running)
        for user in users[key]:
            waiting[user] -= 1
            if not waiting[user]:
                heapq.heappush(ready, (rank[user], user))
    return now


def main(cores: str, data: str, shards: str = "1") -> None:
    graphs, run = [], scheduler.get_async

    def timed(submit: Any, workers: int, tasks: Any, keys: Any, callbacks: Any) -> Any:
        seconds: dict[Any, float] = {}

        def start(key: Any, *_: Any) -> None:
            seconds[key] = -time.process_time()

        def stop(key: Any, *_: Any) -> None:
            seconds[key] += time.process_time()

        graphs.append((seconds, {key: task.dependencies for key, task in tasks.items()}, order(tasks)))
        with ThreadPoolExecutor(1) as pool:
            return run(pool.submit, 1, tasks, keys, callbacks=[*callbacks, (None, None, start, stop, None)])

    running = streamclf.Running(threads=int(cores), shards=int(shards))
    with patch.object(scheduler, "get_async", timed), tempfile.TemporaryDirectory() as folder:
        streamclf.train(data, streamclf.load_spec("avazu"), output=Path(folder, "model"), running=running)
    whole, tasks = time.process_time(), sum(sum(seconds.values()) for seconds, *_ in graphs)
    spread = sum(replayed(*graph, int(cores)) for graph in graphs)
    figures = {"tasks_seconds": tasks, "replayed_seconds": spread, "serial_seconds": whole - tasks}
    print("\nmeasured", json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
