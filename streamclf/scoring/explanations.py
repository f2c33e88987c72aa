"""Stream a file through a trained model, to write what each column adds to each row's logit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.features.cells import arrow_column, as_text, text_array, whole
from streamclf.features.rows import Rows
from streamclf.models.attribution.explainer import Explainer, Explanation
from streamclf.models.model import ModelLike, as_model, model_files
from streamclf.reading.names import folded
from streamclf.running.inputs import Data, Path, files_behind
from streamclf.running.job import Observer, Reading, Running
from streamclf.scoring.predictions import class_column, write_rows

_REASON = {"reason": pa.string(), "value": pa.large_string(), "part": pa.float64()}


def explain(
    model: ModelLike,
    data: Data,
    output: Path,
    *,
    top: int | None = None,
    keep: Sequence[str] = (),
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> dict[str, Any]:
    """Write each row's id, the columns in `keep`, its `probability`, `base`, and a part for each column.

    `base` and the parts add up to the probability's logit. Of three or more classes, the one in `prediction`
    is explained. A model without probabilities has its `score` explained.

    With `top`, only so many of the largest parts are written, as `reason_1`, `value_1`, `part_1` and so on.
    `rest` is then the sum of the others.
    """
    if top is not None and (type(top) is not int or top < 1):
        raise StreamclfError(f"--top {top}: give a whole number of columns, from 1.")
    inputs, model = files_behind(data) + model_files(model), as_model(model)
    explainer, features = Explainer(model), replace(model.encoder, labelled=False)
    outputs = _Explanations(explainer, min(top or 0, len(explainer.columns)))
    return write_rows(model, features, outputs, data, output, inputs, keep, reading, running, observer)


@dataclass(frozen=True)
class _Explanations:
    explainer: Explainer
    top: int  # 0 for every column's part.

    def cells(self) -> Sequence[str]:
        return self.explainer.model.encoder.feature_columns if self.top else ()

    def fields(self, echoed: Sequence[str]) -> list[pa.Field]:
        model, columns = self.explainer.model, self.explainer.columns
        fields = {"prediction": pa.string()} if len(model.classes) > 2 else {}
        fields |= dict.fromkeys(("probability" if model.has_probabilities else "score", "base"), pa.float64())
        if self.top:
            fields |= {f"{name}_{1 + k}": kind for k in range(self.top) for name, kind in _REASON.items()}
            fields["rest"] = pa.float64()
        else:
            taken = {*map(folded, [*echoed, *fields])}
            for name in columns:
                while folded(name) in taken:
                    name += "_part"
                taken.add(folded(name))
                fields[name] = pa.float64()
        return list(pa.schema(fields))

    def printed(self, names: list[str]) -> tuple[list[str], list[str]]:
        return (names[:1], names[1:]) if self.explainer.model.has_probabilities else ([], names)

    def columns(self, rows: Rows) -> list[pa.Array]:
        model, explanation, good = self.explainer.model, self.explainer.explain(rows), ~rows.bad
        arrays = [class_column(model, explanation.classes, rows)] if len(model.classes) > 2 else []
        arrays += [arrow_column(own, good) for own in (explanation.values, explanation.base)]
        if self.top:
            return arrays + self._reasons(explanation, rows)
        return arrays + [arrow_column(own, good) for own in explanation.parts.T.astype(np.float64, "C")]

    def _reasons(self, explanation: Explanation, rows: Rows) -> list[pa.Array]:
        columns, good, arrays = self.explainer.columns, ~rows.bad, []
        table = self.explainer.model.roles.prepared(rows.kept, columns).table
        cells = pa.concat_arrays([_written(whole(table.column(name))) for name in columns])
        names = text_array(columns).cast(pa.string())
        places, parts = explanation.largest(self.top)
        for place, part in zip(places.T, parts.T.astype(np.float64), strict=True):
            arrays += [
                names.take(arrow_column(place, good)),
                cells.take(arrow_column(place * len(rows) + np.arange(len(rows)), good)),
                arrow_column(part, good),
            ]
        rest = explanation.parts.sum(axis=1, dtype=np.float64) - parts.sum(axis=1, dtype=np.float64)
        return [*arrays, arrow_column(rest, good)]


def _written(cells: pa.Array) -> pa.Array:
    if pa.types.is_nested(cells.type):
        cells = text_array(["" if cell is None else str(cell) for cell in cells.to_pylist()])
    return as_text(cells).cast(pa.string()).cast(pa.large_string())
