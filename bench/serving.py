"""Start a server on loopback, and send it requests of one context and 100 candidates."""

import argparse
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import cycle
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd
import psutil

CANDIDATES, REQUESTS, CONNECTIONS = 100, 500, 4
MOST_SECONDS = 3600
_OF_THE_AD = re.compile(r"C1[4-9]|C2\d|banner_pos")


def _bodies(data: Path) -> list[bytes]:
    frame = pd.read_csv(data, nrows=CANDIDATES * REQUESTS).drop(columns=["id", "click"])
    ads = frame[list(filter(_OF_THE_AD.fullmatch, frame))]
    rows, contexts = ads.to_dict("records"), frame.drop(columns=list(ads)).to_dict("records")
    return [
        json.dumps({"context": contexts[start], "rows": rows[start : start + CANDIDATES]}).encode()
        for start in range(0, len(rows) - CANDIDATES + 1, CANDIDATES)
    ]


@contextmanager
def _server(*command: str | Path) -> Iterator[tuple[psutil.Process, int]]:
    with subprocess.Popen([sys.executable, "-m", *command], stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr is not None
        try:
            found = (re.search(r"at http://127\.0\.0\.1:(\d+)", line) for line in process.stderr)
            port = int(next(filter(None, found))[1])
            Thread(target=process.stderr.read, daemon=True).start()  # A full pipe would stop the server.
            yield psutil.Process(process.pid), port
        finally:
            process.terminate()


def _send(port: int, bodies: list[bytes], seconds: float) -> np.ndarray:
    """Each request's seconds, one after another on one connection. NaN for one that failed."""
    taken, end = [], time.perf_counter() + seconds
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        for body in cycle(bodies):
            if (start := time.perf_counter()) > end:
                break
            try:
                connection.request("POST", "/predict", body)
                response = connection.getresponse()
                good = response.read().count(b",") == CANDIDATES - 1 and response.status == 200
            except (OSError, http.client.HTTPException):
                connection.close()
                good = False
            taken.append(time.perf_counter() - start if good else np.nan)
    return np.array(taken)


def _figures(taken: np.ndarray) -> dict[str, float]:
    median, slow = 1000 * np.nanpercentile(taken, [50, 99])
    return {"requests": len(taken), "failed": int(np.isnan(taken).sum()), "median_ms": median, "p99_ms": slow}


def _speed(command: tuple[str | Path, ...], bodies: list[bytes], seconds: float) -> dict[str, float]:
    """Half of the time goes to latency on one connection, and half to throughput on several."""
    with _server(*command) as (_, port), ThreadPoolExecutor(CONNECTIONS) as pool:
        _send(port, bodies, 1)
        figures = _figures(_send(port, bodies, seconds / 2))
        together = np.concatenate([*pool.map(lambda _: _send(port, bodies, seconds / 2), range(CONNECTIONS))])
    return figures | {"per_second": np.isfinite(together).sum() / (seconds / 2)}


def _soak(model: Path, bodies: list[bytes], seconds: float, every: float) -> dict[str, float]:
    """Growth is from the peak of the first third of the time to that of the last."""
    with tempfile.TemporaryDirectory(dir=model.parent) as folder, ThreadPoolExecutor(1) as pool:
        live, resident = shutil.copy(model, Path(folder, "live.model")), []
        with _server("streamclf", "serve", live, "--port", "0") as (server, port):
            sending, due = pool.submit(_send, port, bodies, seconds), 0.0
            while not sending.done():
                if time.monotonic() >= due:
                    due = time.monotonic() + every
                    os.replace(shutil.copy(model, Path(folder, "next.model")), live)
                resident.append(server.memory_info().rss / 1e6)
                time.sleep(0.02)
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                connection.request("GET", "/metrics")
                reloads = re.search(
                    rb'reloads_total\{outcome="loaded"\} (.*)', connection.getresponse().read()
                )
    assert reloads is not None
    first, _, last = map(max, np.array_split(resident, 3))
    return _figures(sending.result()) | {
        "reloads": float(reloads[1]),
        "peak_mb": last,
        "growth": last / first,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.serving", description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="Avazu-shaped rows to make the requests of")
    parser.add_argument("--seconds", type=float, default=20, help=f"at most {MOST_SECONDS} (default: 20)")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--lightgbm", action="store_true", help="the model is of bench.peers.lightgbm_boosted")
    kinds.add_argument(
        "--replace-every", type=float, metavar="SECONDS", help="replace the model file meanwhile"
    )
    given = parser.parse_args()
    if not 1 <= given.seconds <= MOST_SECONDS:
        parser.error(f"--seconds must be from 1 to {MOST_SECONDS}")
    bodies = _bodies(given.data)
    if given.replace_every:
        figures = _soak(given.model, bodies, given.seconds, given.replace_every)
    elif given.lightgbm:
        figures = _speed(("bench.peers.lightgbm_served", given.model), bodies, given.seconds)
    else:
        figures = _speed(("streamclf", "serve", given.model, "--port", "0"), bodies, given.seconds)
    print("measured", json.dumps({name: float(value) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
