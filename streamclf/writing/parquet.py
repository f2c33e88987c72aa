"""Parquet output, in which every value is exact."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

import pyarrow as pa

from streamclf.errors import StreamclfError


@dataclass(frozen=True)
class ParquetFormat:
    row_group_bytes: int = 16 << 20

    def render(self, table: pa.Table) -> pa.Table:
        """pyarrow cannot join row groups that were encoded apart, so the encoding is left to the writer."""
        # An input's metadata describes its own columns, and what it calls required is null in a skipped row.
        return pa.Table.from_arrays(table.columns, names=table.column_names)

    @contextmanager
    def writer(self, file: BinaryIO, schema: pa.Schema | None) -> Iterator["_RowGroups"]:
        groups = _RowGroups(file, pa.schema([]) if schema is None else schema, self.row_group_bytes)
        try:
            yield groups
            groups.finish()
        except BaseException:
            groups.abandon()
            raise


class _RowGroups:
    """Gathers small chunks into row groups of a size that reads well."""

    def __init__(self, file: BinaryIO, schema: pa.Schema, group_bytes: int) -> None:
        self._group_bytes = group_bytes
        self._file = file
        self._schema = schema
        self._has_rows = False
        self._encoder: Any = None
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0

    def write(self, rendered: pa.Table) -> None:
        if not self._has_rows:  # The types of an empty chunk may be guesses.
            self._schema, self._has_rows = rendered.schema, rendered.num_rows > 0
        if rendered.column_names != self._schema.names:
            raise ValueError("Every chunk of a table must have the same columns.")
        if rendered.num_rows:
            columns = [_as_type(*pair) for pair in zip(rendered.columns, self._schema, strict=True)]
            self._waiting.append(pa.Table.from_arrays(columns, schema=self._schema))
            self._waiting_bytes += rendered.nbytes
        if self._waiting_bytes >= self._group_bytes:
            self._flush()

    def finish(self) -> None:
        self._flush()
        self._encoder.close()

    def abandon(self) -> None:
        """Close the encoder now. Left to its finaliser, it would write to a closed file."""
        if self._encoder is not None:
            with suppress(Exception):
                self._encoder.close()
            self._encoder.is_open = False

    def _flush(self) -> None:
        if self._encoder is None:
            from pyarrow.parquet import ParquetWriter  # Slow to import, and most outputs are text.

            repeating = [field.name for field in self._schema if not pa.types.is_floating(field.type)]
            self._encoder = ParquetWriter(
                self._file, self._schema, use_dictionary=repeating, write_page_checksum=True
            )
        if self._waiting:
            self._encoder.write_table(pa.concat_tables(self._waiting))
        self._waiting, self._waiting_bytes = [], 0


def _as_type(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """Input files may disagree on a column's type. Convert only if that loses nothing: `001` is not 1."""
    if column.type == field.type:
        return column
    with suppress(pa.ArrowException):
        plain = column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        converted = plain.cast(field.type)
        if plain.null_count == len(plain) or converted.cast(plain.type).equals(plain):
            return converted
    raise StreamclfError(
        f"The column {field.name!r} is {field.type} in one input and {column.type} in another, "
        "and a Parquet file holds only one type. Write to a .csv file instead."
    )
