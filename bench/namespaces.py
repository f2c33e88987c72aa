"""Train across hosts that share only a network: `python -m bench.namespaces [ROWS]`. Needs root and iproute2.

Three network namespaces are joined by a bridge inside the first, and removed at the end. The first runs an S3
server, the Dask scheduler and the client. Each of the others runs a one-thread worker under a host name of
its own, with a temporary folder that no other process can see. The model must be the one that threads give.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from bench.programs import STREAMCLF
from streamclf.synth import write_log

_ADDRESSES = ("10.213.0.1", "10.213.0.2", "10.213.0.3")  # Known only inside the namespaces.
_SCHEDULER, _FILES, _TIMEOUT = f"tcp://{_ADDRESSES[0]}:8786", 4, 600
_ENVIRONMENT = {
    "AWS_ENDPOINT_URL": f"http://{_ADDRESSES[0]}:5000",
    "AWS_ACCESS_KEY_ID": "bench",
    "AWS_SECRET_ACCESS_KEY": "bench",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "no_proxy": "*",
}
# Run in the first namespace, with the scheduler's address and then the files.
_SET_UP = """
import sys, distributed, s3fs
with distributed.Client(sys.argv[1], timeout=120) as client:
    client.wait_for_workers(2, timeout=120)
store = s3fs.S3FileSystem()
store.mkdir("logs")
store.put(sys.argv[2:], "logs/")
"""
_OWN_HOST = 'hostname "$0" && mount -t tmpfs tmpfs "$TMPDIR" && exec "$@"'


def _ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True)


def _join(stack: ExitStack, names: list[str]) -> None:
    for name in names:
        _ip(f"netns add {name}")
        stack.callback(_ip, f"netns delete {name}")
        _ip(f"-n {name} link set lo up")
    _ip(f"-n {names[0]} link add eth0 type bridge")
    for number, name in enumerate(names[1:]):
        _ip(f"-n {names[0]} link add port{number} type veth peer name eth0 netns {name}")
        _ip(f"-n {names[0]} link set port{number} master eth0 up")
    for name, address in zip(names, _ADDRESSES, strict=True):
        _ip(f"-n {name} address add {address}/24 dev eth0")
        _ip(f"-n {name} link set eth0 up")


def main(rows: str = "2000000") -> None:
    names = [f"streamclf-{os.getpid()}-{number}" for number in range(len(_ADDRESSES))]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "tmp").mkdir()
        environment = os.environ | _ENVIRONMENT | {"TMPDIR": str(folder / "tmp")}

        def start(name: str, *command: str | Path) -> "subprocess.Popen[bytes]":
            inside: tuple[str, ...] = ("ip", "netns", "exec", name, "unshare", "--uts", "--mount")
            process = subprocess.Popen([*inside, "sh", "-c", _OWN_HOST, name, *command], env=environment)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return process

        def run(*command: str | Path) -> float:
            began = time.perf_counter()
            if start(names[0], *command).wait(_TIMEOUT):
                raise SystemExit(f"{command[0]} failed.")
            return time.perf_counter() - began

        _join(stack, names)
        dask = STREAMCLF.with_name("dask")
        start(names[0], sys.executable, "-m", "moto.server", "-H", _ADDRESSES[0], "-p", "5000")
        start(
            names[0],
            dask,
            "scheduler",
            "--host",
            _ADDRESSES[0],
            "--no-dashboard",
            "--dashboard-address",
            f"{_ADDRESSES[0]}:0",
        )
        for name, address in zip(names[1:], _ADDRESSES[1:], strict=True):
            start(name, dask, "worker", _SCHEDULER, "--host", address, "--nthreads", "1", "--no-dashboard")
        files = [folder / f"day{day}.csv" for day in range(_FILES)]
        for day, path in enumerate(files):
            write_log(path, "avazu", int(rows) // _FILES, 0, first_day=day, days=1)
        run(sys.executable, "-c", _SET_UP, _SCHEDULER, *files)

        train = (STREAMCLF, "train", "s3://logs/", "--spec", "avazu", "-o")
        seconds = {
            "workers_seconds": run(*train, folder / "workers", "--scheduler", _SCHEDULER),
            "threads_seconds": run(*train, folder / "threads"),
        }
        if (folder / "workers").read_bytes() != (folder / "threads").read_bytes():
            raise SystemExit("The workers' model differs from that of threads.")
    print("\nmeasured", json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
