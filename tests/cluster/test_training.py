import os
import shutil
from dataclasses import replace
from socket import gethostname

import dask
import numpy as np
import pytest

import streamclf
from streamclf.features.rows import Rows
from streamclf.running import spill
from streamclf.running.cluster.connection import active_client
from streamclf.running.cluster.scheduler import Cluster
from streamclf.running.graph import Graph
from streamclf.running.scheduler import Threads
from streamclf.training.store import SpillStore, spill_rows


class Mishap(streamclf.Observer):
    """Does something once, after the given number of blocks has been learned."""

    def __init__(self, blocks, action):
        self.left, self.action = blocks, action

    def progress(self, stage, done, rows, loss=None):
        if stage == "training":
            self.left -= 1
            if self.left == 0:
                self.action()


def test_the_model_is_the_laptops_even_if_a_worker_is_killed(cluster, log, trained):
    expected = trained(log)
    assert trained(log, scheduler=cluster.address) == expected

    def kill_the_holder_of_the_learner():
        pids = cluster.client.run(os.getpid)
        held = cluster.client.run(lambda dask_worker: any(map(is_learner, dask_worker.data.values())))
        victim = pids[max(held, key=held.get)]
        next(worker for worker in cluster.workers if worker.pid == victim).kill()

    def is_learner(value):
        return hasattr(value[0] if isinstance(value, tuple) else value, "table")

    try:
        mishap = Mishap(2, kill_the_holder_of_the_learner)
        assert trained(log, observer=mishap, scheduler=cluster.address) == expected
        assert len(cluster.client.nthreads()) == 1
    finally:
        cluster.add_workers()


def test_shards_give_the_same_model_as_on_threads(cluster, log, trained):
    with dask.config.set({"streamclf.sizes.round_share": 1}):  # Shards from the third block.
        sharded = trained(log, "linear", shards=3, scheduler_file=cluster.file)
        assert sharded == trained(log, "linear", shards=3) != trained(log, "linear")


def test_a_lost_spill_is_made_again_and_removed_at_the_end(cluster, log, trained):
    class Cleaner(streamclf.Observer):
        reads = 0

        def progress(self, stage, done, rows, loss=None):
            if stage == "reading" and done > 0.999:
                self.reads += 1
                if self.reads == 1:
                    shutil.rmtree(*cluster.folder.glob("streamclf-*"))

    observer, compressed = Cleaner(), log.with_suffix(".csv.gz")
    assert trained(compressed, "linear", observer, scheduler=cluster.address) == trained(compressed, "linear")
    assert observer.reads == 2
    assert not list(cluster.folder.glob("streamclf-*"))


def test_a_task_is_pinned_to_its_host_and_does_not_wait_for_one_that_is_gone(cluster):
    scheduler, graph = Cluster(cluster.client, None, owned=False), Graph()
    _, [kept] = scheduler.run(graph, [], keep=[graph.call(abs, -1, host=gethostname())])
    key = kept.key
    pinned = cluster.client.run_on_scheduler(
        lambda dask_scheduler: dask_scheduler.tasks[key].host_restrictions
    )
    assert pinned == {"127.0.0.1"}
    with pytest.raises(spill.SpillLost, match="host gone left"):
        scheduler.run(graph, [graph.call(abs, -1, host="gone")])


def test_rows_from_several_hosts_are_joined_in_order(tmp_path):
    store, folder = SpillStore("reading", streamclf.Observer()), spill.Spill(str(tmp_path))
    for number, host in enumerate("abcab"):
        tokens = np.arange(300 * number, 300 * (number + 1), dtype=np.uint32)[:, None]
        rows = Rows(tokens, np.zeros((300, 1), np.float32), np.zeros(300, bool))
        spilled, *rest = spill_rows(folder, rows, str(number), 1, False)
        store.add((replace(spilled, host=host), *rest))
    graph = Graph()
    [rows], _ = Threads(1).run(graph, [store.read(graph, np.array([0, 2, 3, 5]), [])])
    assert rows.tokens[:, 0].tolist() == [*range(256), *range(512, 1024), *range(1280, 1500)]
    assert sorted(graph.hosts.values()) == ["a", "b", "c"]


def test_an_active_client_is_used_and_left_open_but_not_inside_a_task(cluster, log, model):
    def tasks_done():
        return sum(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = tasks_done()
    with cluster.client.as_current():
        streamclf.evaluate(model, log)
    assert tasks_done() > before

    def with_a_client_of_its_own():
        from distributed import get_client

        with get_client().as_current():
            return active_client() is None

    assert cluster.client.submit(with_a_client_of_its_own).result()
