"""XGBoost on a table of numbers, with its binned rows on disk, stopped early like `lightgbm_stopped`."""

import tempfile
from collections.abc import Callable
from typing import Any

import xgboost

from bench.peers.command_line import Table, main

_SETTINGS = {
    "objective": "binary:logistic",
    # Level by level: growing the best leaf first would read the disk for every split.
    "max_depth": 8,
    "learning_rate": 0.1,
    "colsample_bytree": 0.6,
    "subsample": 0.8,
}
_CHUNK_ROWS, _MOST_HELD = 1_000_000, 300_000


class _Chunks(xgboost.DataIter):
    """The rows after the first `skipped`."""

    def __init__(self, table: Table, skipped: int, folder: str) -> None:
        super().__init__(cache_prefix=f"{folder}/cache", on_host=False)
        self.table, self.skipped = table, skipped
        self.reset()

    def reset(self) -> None:
        self.chunks = self.table.read(chunksize=_CHUNK_ROWS, dtype="float32")

    def next(self, input_data: Callable[..., Any]) -> bool:
        chunk = next(self.chunks, None)
        if chunk is not None:
            rows = chunk.loc[self.skipped :]
            input_data(data=self.table.features(rows), label=rows[self.table.label])
        return chunk is not None


def _fit(table: Table) -> xgboost.Booster:
    head = table.read(nrows=10 * _MOST_HELD, dtype="float32")
    head = head.iloc[: len(head) // 10].copy()
    with tempfile.TemporaryDirectory() as folder:
        data = xgboost.ExtMemQuantileDMatrix(_Chunks(table, len(head), folder))
        held = xgboost.QuantileDMatrix(table.features(head), head[table.label], ref=data)
        booster = xgboost.train(
            _SETTINGS, data, 3000, evals=[(held, "held")], early_stopping_rounds=30, verbose_eval=False
        )
        best = booster[: booster.best_iteration + 1]
        del booster, data, held  # XGBoost removes its cache, and warns if the folder has gone first.
    return best


if __name__ == "__main__":
    main(_fit, lambda model, table: model.inplace_predict(table.declared()[0]))
