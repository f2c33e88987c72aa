import datetime
import os
import subprocess
import sys

import dask
import fsspec
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import streamclf
from streamclf.running.cluster import connection


@pytest.fixture
def refusal(model, log):
    def refusal(data=log, **running):
        with pytest.raises(streamclf.StreamclfError) as caught:
            streamclf.evaluate(model, data, running=streamclf.Running(**running))
        return str(caught.value)

    return refusal


def test_a_scheduler_that_cannot_be_reached(refusal, closed_port, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    address = f"tcp://127.0.0.1:{closed_port}"
    assert refusal(scheduler=address) == f"Cannot reach the Dask scheduler at {address}: nothing answers."
    assert "no such scheduler file" in refusal(scheduler_file=str(tmp_path / "absent.json"))
    (tmp_path / "other.json").write_text("not JSON")
    assert "not a Dask scheduler file" in refusal(scheduler_file=str(tmp_path / "other.json"))


def test_a_path_that_only_the_client_sees(refusal, cluster, log):
    fsspec.filesystem("memory").pipe_file(
        "/private.csv", b"".join(log.read_bytes()[:9999].splitlines(True)[:9])
    )
    assert "private.csv: the Dask worker" in refusal("memory://private.csv", scheduler=cluster.address)


def test_a_mistake_found_by_a_worker_is_one_line(cluster, model, log, tmp_path):
    header, row = log.read_bytes()[:999].splitlines(keepends=True)[:2]
    (tmp_path / "bad.csv").write_bytes(header + row * 30_000 + b"1,2\n")
    model.save(tmp_path / "model")
    command = [
        sys.executable,
        "-m",
        "streamclf",
        "evaluate",
        "model",
        "bad.csv",
        "--scheduler",
        cluster.address,
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    [line] = [line for line in result.stderr.splitlines() if not line.startswith("Compiling")]
    assert "bad.csv, line 30002" in line


def test_threads_never_import_distributed(model, log, tmp_path):
    model.save(tmp_path / "model")
    code = (
        "import sys, streamclf as s; s.evaluate(s.Model.load(sys.argv[1]), sys.argv[2]); print(*sys.modules)"
    )
    modules = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "model", log], text=True
    ).split()
    assert "dask" in modules
    assert "distributed" not in modules


def test_unfit_workers_and_then_a_fit_one_over_tls(processes, refusal, model, log, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_WORKER_SECONDS", 0.1)
    pem = _certificate(tmp_path / "tls.pem")
    keys = ["ca-file", "scheduler.cert", "worker.cert", "client.cert"]
    settings = {f"distributed.comm.tls.{key}": pem for key in keys}
    environment = {f"DASK_{key.upper().replace('.', '__').replace('-', '_')}": pem for key in settings}
    with dask.config.set(settings), processes(tmp_path, environment, "tls") as cluster:
        assert cluster.address.startswith("tls://")
        assert "has no workers" in refusal(scheduler=cluster.address)

        stand_in = tmp_path / "other" / "streamclf.py"
        stand_in.parent.mkdir()
        stand_in.write_text("raise ImportError")
        cluster.add_workers(PYTHONPATH=str(stand_in.parent))
        assert "cannot import streamclf" in refusal(scheduler=cluster.address)
        stand_in.write_text("__version__ = '0.0.1'")
        assert "has streamclf 0.0.1" in refusal(scheduler=cluster.address)

        cluster.client.retire_workers(list(cluster.client.nthreads()), close_workers=True)
        cluster.add_workers()
        running = streamclf.Running(scheduler=cluster.address)
        assert streamclf.evaluate(model, log, running=running) == streamclf.evaluate(model, log)


def _certificate(path):
    """One self-signed certificate, with its key, for every role."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = serialization.Encoding.PEM
    path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        + builder.sign(key, hashes.SHA256()).public_bytes(pem)
    )
    return os.fspath(path)
