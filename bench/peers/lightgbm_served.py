"""A model of `lightgbm_boosted` behind streamclf's server: `python -m bench.peers.lightgbm_served MODEL`.

Its encoding is the quickest that Python offers, a dictionary for each column, with no pandas.
"""

import pickle
import socket
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from starlette.applications import Starlette
from starlette.routing import Route

from bench.columns import is_quantity
from streamclf.serving.app import Endpoints
from streamclf.serving.monitoring import Monitor
from streamclf.serving.server import MAX_BODY, run


class _Scorer:
    def __init__(self, path: Path) -> None:
        self.booster = pickle.loads(path.read_bytes())
        self.columns = self.booster.feature_name()
        categorical = [name for name in self.columns if not is_quantity(name)]
        self.codes = {
            name: {level: code for code, level in enumerate(levels)}
            for name, levels in zip(categorical, self.booster.pandas_categorical, strict=True)
        }

    def predict(self, rows: list[dict[str, Any]], context: dict[str, Any]) -> dict[str, Any]:
        features = np.empty((len(rows), len(self.columns)))
        for place, name in enumerate(self.columns):
            cells = [context[name]] if name in context else [row[name] for row in rows]
            cells = [cell % 100 for cell in cells] if name == "hour" else cells
            codes = self.codes.get(name)
            features[:, place] = cells if codes is None else [codes.get(cell, -1) for cell in cells]
        return {"probability": self.booster.predict(features, num_threads=1).tolist()}


def main(path: str) -> None:
    live: Any = SimpleNamespace(current=SimpleNamespace(scorer=_Scorer(Path(path))))
    app = Starlette(
        routes=[Route("/predict", Endpoints(live, Monitor(), MAX_BODY).predict, methods=["POST"])]
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        print(f"Serving at http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
        run(lambda: app, listener)


if __name__ == "__main__":
    main(*sys.argv[1:])
