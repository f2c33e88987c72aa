import os
from collections import Counter
from dataclasses import dataclass

import pandas as pd
import pytest
import s3fs
from distributed import get_task_stream

import streamclf
from streamclf.reading import Part
from streamclf.running.cluster.scheduler import Cluster
from streamclf.running.cluster.worker import BATCH_BYTES


def test_figures_and_a_single_file_are_the_laptops(model, log, on_cluster, tmp_path):
    assert streamclf.evaluate(model, log, running=on_cluster) == streamclf.evaluate(model, log)
    streamclf.predict(model, log, tmp_path / "laptop.csv")
    for data in (log, log.with_suffix(".csv.gz")):
        streamclf.predict(model, data, tmp_path / "cluster.csv", running=on_cluster)
        assert (tmp_path / "cluster.csv").read_bytes() == (tmp_path / "laptop.csv").read_bytes()


def test_workers_write_ordered_parts_to_a_new_folder(model, log, on_cluster, tmp_path):
    streamclf.predict(model, log, tmp_path / "one.parquet")
    streamclf.predict(model, log, f"{tmp_path}/parts.parquet/", running=on_cluster)
    parts = sorted((tmp_path / "parts.parquet").iterdir())
    assert len(parts) > 2
    joined = pd.concat(map(pd.read_parquet, parts), ignore_index=True)
    assert joined.equals(pd.read_parquet(tmp_path / "one.parquet"))
    with pytest.raises(streamclf.StreamclfError, match="not an empty folder"):
        streamclf.predict(model, log, f"{tmp_path}/parts.parquet/")


def test_data_model_and_predictions_on_s3(log, on_cluster, s3_settings, monkeypatch, tmp_path):
    for name, value in s3_settings.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    store, lines = s3fs.S3FileSystem(), log.read_bytes().splitlines(keepends=True)
    store.mkdir("clicks")
    for day in range(3):
        text = b"".join([lines[0], *lines[1 + day :: 100]])
        store.pipe_file(f"clicks/days/{day}.csv", text)
        (tmp_path / f"{day}.csv").write_bytes(text)
    settings = (streamclf.load_spec("avazu"), "linear", {"bits": 16})
    streamclf.train("s3://clicks/days/", *settings, running=on_cluster).save("s3://clicks/model")
    streamclf.predict(
        streamclf.Model.load("s3://clicks/model"), "s3://clicks/days/", "s3://clicks/out/", running=on_cluster
    )
    local = f"{tmp_path}/?.csv"
    streamclf.predict(streamclf.train(local, *settings), local, f"{tmp_path}/out/")
    written = [store.cat_file(name) for name in sorted(store.ls("clicks/out", refresh=True))]
    assert written == [path.read_bytes() for path in sorted((tmp_path / "out").iterdir())]
    assert len(written) == 3


def test_a_long_parts_summaries_wait_on_disk_and_survive_its_loss(cluster):
    @dataclass
    class Long(Part):
        def pieces(self):
            return iter(range(5))

    seen, waiting = [], []

    def consume(summary):
        if not seen:
            waiting.extend(cluster.folder.glob("streamclf-*/[!.]*"))
            os.remove(max(waiting))
        seen.append(summary[0])

    size = BATCH_BYTES
    scheduler = Cluster(cluster.client, None, owned=False)
    scheduler.stream(lambda piece, position: (position, bytes(size)), [Long()], consume)
    assert seen == [(0, index) for index in range(5)]
    assert len(waiting) == 3
    assert not list(cluster.folder.glob("streamclf-*"))


def test_every_worker_gets_parts_though_one_has_loaded_the_model(model, log, cluster, on_cluster):
    with get_task_stream(cluster.client) as stream:
        streamclf.evaluate(model, [log] * 2, running=on_cluster)
    parts = Counter(task["worker"] for task in stream.data if task["key"][0].startswith("summarise_part"))
    assert len(parts) == 2
    assert min(parts.values()) > 2
