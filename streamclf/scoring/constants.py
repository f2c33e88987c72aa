"""Score rows as if some columns had one value, whatever the input holds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from streamclf.errors import StreamclfError, suggestion
from streamclf.features.encoder import Encoder
from streamclf.features.rows import Rows
from streamclf.reading import Batch
from streamclf.reading.batches import typed_batch
from streamclf.reading.names import spellings_of
from streamclf.reading.records import cells_table, text_column


@dataclass(frozen=True)
class WithConstants(Encoder):
    """A column to `keep` is still given as the input has it."""

    constants: tuple[tuple[str, str], ...] = ()  # (column, cell)

    def columns(self) -> list[str]:
        unread = dict(self.constants).keys() - set(self.keep)
        return [name for name in super().columns() if name not in unread]

    def encode_text(self, *_: Any) -> None:
        """The scanner fills only the columns that a file has, so pyarrow parses the text."""

    def encode(self, batch: Batch) -> Rows:
        cells = dict(zip(batch.table.schema.names, batch.table.columns, strict=True))
        cells |= {name: text_column([cell] * batch.table.num_rows) for name, cell in self.constants}
        table = pa.Table.from_arrays([*cells.values()], [*cells])
        rows = super().encode(replace(batch, table=table))
        return replace(rows, cells=batch.select(self.keep)) if self.keep else rows


def with_constants(encoder: Encoder, values: Mapping[str, Any]) -> Encoder:
    """`encoder` itself if there are no `values`. One that the model cannot use or read is refused."""
    columns, constants = encoder.feature_columns, {}
    for name, value in values.items():
        if not (spelt := [name] if name in columns else spellings_of(name, columns)):
            raise StreamclfError(f"--set {name}: the model uses no such column.{suggestion(name, columns)}")
        constants[spelt[0]] = "" if value is None else str(value)
    for name, cell in constants.items():
        row = cells_table({each: [cell if each == name else ""] for each in columns})
        trial = replace(encoder, skip_bad_rows=True, keep=()).encode(typed_batch(row, "--set", 0))
        if trial.bad.any() or trial.words:
            kind = "a time in the model's format" if name in dict(encoder.roles.times) else "a number"
            raise StreamclfError(f"--set {name}={cell}: the model needs {kind} there.")
    if not constants:
        return encoder
    own = {name: getattr(encoder, name) for name in encoder.__dataclass_fields__}
    return WithConstants(**own, constants=tuple(constants.items()))
