"""Real `dask scheduler` and `dask worker` processes, and an S3 server, all on loopback."""

import gzip
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client
from moto.server import ThreadedMotoServer

import streamclf
from streamclf.synth import write_log

ROWS = 700_000  # Enough for many blocks and several rounds.


class Processes(ExitStack):
    """A scheduler with no workers yet. Everything that it starts is killed at the end."""

    def __init__(self, folder, environment=None, protocol="tcp"):
        super().__init__()
        self.folder, self.environment = folder, environment or {}
        self.file, self.workers = str(folder / "scheduler.json"), []
        self.options = ["--host", "127.0.0.1", "--protocol", protocol, "--scheduler-file", self.file]
        self.options += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self._start("scheduler", "--port", "0")
        # Not the default client, or the runs on threads that the tests compare with would use it.
        self.client = self.enter_context(Client(scheduler_file=self.file, set_as_default=False))
        self.address = self.client.scheduler.address

    def add_workers(self, count=1, **environment):
        expected = len(self.client.nthreads()) + count
        for _ in range(count):
            self.workers.append(self._start("worker", "--nthreads", "1", "--no-nanny", **environment))
        self.client.wait_for_workers(expected, timeout=60)

    def _start(self, *arguments, **environment):
        process = subprocess.Popen(
            [Path(sys.executable).with_name("dask"), *arguments, *self.options],
            env={**os.environ, "TMPDIR": str(self.folder), **self.environment, **environment},
            cwd=self.folder,
            stderr=subprocess.DEVNULL,
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process


@pytest.fixture(scope="session")
def processes():
    return Processes


@pytest.fixture(scope="package")
def s3_settings():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    server.stop()


@pytest.fixture(scope="package")
def cluster(tmp_path_factory, s3_settings):
    with Processes(tmp_path_factory.mktemp("cluster"), s3_settings) as started:
        started.add_workers(2)
        yield started


@pytest.fixture
def on_cluster(cluster):
    return streamclf.Running(scheduler=cluster.address)


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.fixture(scope="package")
def log(tmp_path_factory):
    """A log, with a compressed copy beside it."""
    path = tmp_path_factory.mktemp("log") / "log.csv"
    write_log(path, "avazu", ROWS, 1)
    path.with_suffix(".csv.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
    return path


@pytest.fixture(scope="package")
def model(log):
    return streamclf.train(log, streamclf.load_spec("avazu"), "linear", {"bits": 16})


@pytest.fixture
def trained(tmp_path):
    """The bytes of the model file, from training in many blocks and several chunks."""

    def trained(data, kind="ensemble", observer=None, **running):
        streamclf.train(
            data,
            streamclf.load_spec("avazu"),
            kind,
            {"bits": 16} | ({"crosses": 1, "trees": 6} if kind == "ensemble" else {}),
            running=streamclf.Running(chunk_rows=200_000, **running),
            observer=observer or streamclf.Observer(),
        ).save(tmp_path / "trained.model")
        return (tmp_path / "trained.model").read_bytes()

    return trained
