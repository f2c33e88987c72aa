"""The server's Prometheus metrics."""

import os

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

# Workers that start with this variable set keep their metrics in files there, so that any can report all.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Monitor:
    def __init__(self) -> None:
        own = self._registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"streamclf_{name}", meaning, labels, registry=own)

        self.requests = counter("requests", "Requests to /predict.", "status")
        self.starts = counter("worker_starts", "Workers that have started, and so any restarts.")
        self.rows = counter("rows", "Rows scored.")
        self.absent = counter("absent_columns", "Requests that lacked a column of the model.", "column")
        self.reloads = counter("reloads", "Replacements of the model file, once for each worker.", "outcome")
        self.seconds = Histogram(
            "streamclf_request_seconds",
            "Time spent on a request to /predict.",
            buckets=_SECONDS,
            registry=own,
        )
        self.loaded_at = Gauge(
            "streamclf_model_loaded_timestamp_seconds",
            "When a model was last loaded.",
            registry=own,
            multiprocess_mode="max",
        )
        for outcome in ("loaded", "failed"):  # An alert on a rise needs the series to start at 0.
            self.reloads.labels(outcome)
        if SHARED_FOLDER in os.environ:
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry)

    def text(self) -> bytes:
        return generate_latest(self._registry)
