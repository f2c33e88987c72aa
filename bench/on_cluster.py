"""Run a command on a fresh local cluster: `python -m bench.on_cluster WORKERS WARM_UP DATA COMMAND...`.

It is first run untimed with WARM_UP in place of DATA, as workers that stay up have imported their code.
Prints the command's own seconds and the largest worker's peak resident size.
"""

import json
import resource
import subprocess
import sys
import time

from distributed import Client, LocalCluster


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(workers: str, warm_up: str, data: str, *command: str) -> None:
    with (
        LocalCluster(
            n_workers=int(workers), threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        for path in (warm_up, data):
            arguments = [path if part == data else part for part in command]
            start = time.perf_counter()
            subprocess.run([*arguments, "--scheduler", cluster.scheduler_address], check=True)
        seconds = time.perf_counter() - start
        peak = max(client.run(_peak_bytes).values())
    print("\nmeasured", json.dumps({"seconds": seconds, "worker_gb": peak / 1e9}))


if __name__ == "__main__":
    main(*sys.argv[1:])
