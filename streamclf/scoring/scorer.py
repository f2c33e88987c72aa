"""Score a few rows at once, as a server does for each request."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.rows import Rows
from streamclf.models.model import ModelLike, as_model
from streamclf.reading.batches import typed_batch
from streamclf.reading.records import Record, cells_table, record_cells

if TYPE_CHECKING:
    from streamclf.models.attribution.explainer import Explainer


class Scorer:
    """A model that is ready to score dictionaries. Threads may share it.

    >>> Scorer("clicks.model").predict([{"ad": "a1"}, {"ad": "a2"}], context={"site": "news"})
    {'probability': [0.031, 0.012]}

    With `skip_bad_rows`, a row that cannot be read gets None, and is no error.
    """

    def __init__(self, model: ModelLike, *, skip_bad_rows: bool = False) -> None:
        self.model = as_model(model)
        self.encoder = replace(self.model.encoder, labelled=False, skip_bad_rows=skip_bad_rows)
        self.columns = self.encoder.columns()

    def predict(
        self, rows: Sequence[Record] | Record, context: Record | None = None, reasons: int = 0
    ) -> dict[str, Any]:
        """`context` has the cells that the rows share. A row's own cell comes first.

        A cell that neither gives is missing, and `absent_columns` then names any that no row has.

        Of two classes, `probability` is the positive one's. Of more it is a list for each row, in the order
        of `classes`, beside the `prediction`. A model without probabilities gives `prediction` and `score`.

        `reasons` adds for each row so many of the largest parts of its logit, as `explain` gives them.
        """
        if type(reasons) is not int or reasons < 0:
            raise StreamclfError(f"reasons is {reasons!r}, and must be a whole number of columns.")
        rows = [rows] if isinstance(rows, Mapping) else rows
        encoded, cells = self._encode(rows, context or {})
        absent = [name for name in self.columns if name not in cells] if rows else []
        answer: dict[str, Any] = {name: each.tolist() for name, each in self._outputs(encoded).items()}
        if reasons:
            answer["reasons"] = self._reasons(encoded, cells, reasons)
        for row in np.flatnonzero(encoded.bad).tolist():
            for values in answer.values():
                values[row] = None
        if len(self.model.classes) > 2 and self.model.has_probabilities:
            answer["classes"] = list(self.model.spelt_classes)
        return answer | {"absent_columns": absent} if absent else answer

    def _encode(self, rows: Sequence[Record], context: Record) -> tuple[Rows, dict[str, list[Any]]]:
        if not all(issubclass(kind, Mapping) for kind in {type(context), *map(type, rows)}):
            raise StreamclfError("Each row, and the context, must be a dictionary from column to cell.")
        cells = record_cells(rows, self.columns, context)
        table = cells_table(cells | {name: [""] * len(rows) for name in self.columns if name not in cells})
        return self.encoder.encode(typed_batch(table, "request", 0)), cells

    @cached_property
    def _explainer(self) -> "Explainer":
        from streamclf.models.attribution.explainer import Explainer  # Only scoring need not wait for it.

        return Explainer(self.model)

    def _reasons(self, rows: Rows, cells: dict[str, list[Any]], count: int) -> list[list[dict[str, Any]]]:
        """A field of a struct has the whole struct as its value."""
        explanation, columns = self._explainer.explain(rows), self._explainer.columns
        values = [cells.get(self.model.roles.stored([name])[0], [None] * len(rows)) for name in columns]
        places, parts = (own.tolist() for own in explanation.largest(count))
        return [
            [
                {"column": columns[place], "value": values[place][row], "part": part}
                for place, part in zip(places[row], parts[row], strict=True)
            ]
            for row in range(len(rows))
        ]

    def _outputs(self, rows: Rows) -> dict[str, np.ndarray]:
        model = self.model
        values = model.probabilities(rows) if model.has_probabilities else model.scores(rows)
        if model.has_probabilities and len(model.classes) == 2:
            return {"probability": values[:, 1]}
        prediction = np.array(model.spelt_classes, object)[values.argmax(axis=1)]
        if model.has_probabilities:
            return {"prediction": prediction, "probability": values}
        return {"prediction": prediction, "score": lead(values)}


def lead(scores: np.ndarray) -> np.ndarray:
    """The positive class's score over the other's or, of more classes, the best one's over the next."""
    return np.diff(scores if scores.shape[1] == 2 else np.sort(scores)[:, -2:])[:, 0]
