"""Tables written chunk by chunk: workers render the chunks, and one writer joins them in order."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, BinaryIO, Protocol

import pyarrow as pa

from streamclf.atomic import atomic_output
from streamclf.errors import StreamclfError
from streamclf.writing.delimited import COMPRESSORS, DelimitedFormat
from streamclf.writing.parquet import ParquetFormat

_PARQUET = {".parquet", ".parq", ".pq"}
_TAB_SEPARATED = {".tsv", ".tab"}
# CSV under one of these names would fail later, in some other program.
_NOT_WRITTEN = {
    ".zip",
    ".xz",
    ".lz4",
    ".7z",
    ".tar",
    ".xls",
    ".xlsx",
    ".json",
    ".jsonl",
    ".feather",
    ".arrow",
    ".orc",
}


class TableWriter(Protocol):
    def write(self, rendered: Any) -> None:
        """Append a chunk that the output's format has rendered."""


class Format(Protocol):
    def render(self, table: pa.Table) -> Any:
        """Do the part of writing that needs no other chunk. The format and the result both pickle."""

    def writer(self, file: BinaryIO, schema: pa.Schema | None) -> AbstractContextManager[TableWriter]: ...


def format_for(
    path: str | os.PathLike[str], probabilities: Sequence[str] = (), logits: Sequence[str] = ()
) -> Format:
    """The format that the extension asks for, and CSV if it asks for none.

    In text, the float64 columns named in `probabilities` get nine significant digits, and those in
    `logits` seven decimals. Others stay exact.
    """
    stem, extension = os.path.splitext(os.fspath(path).lower())
    if extension in _PARQUET:
        return ParquetFormat()
    compression = extension if extension in COMPRESSORS else None
    if compression:
        extension = os.path.splitext(stem)[1]
    if extension in _NOT_WRITTEN | _PARQUET:
        raise StreamclfError(
            f"{path}: cannot write {extension}{compression or ''} files. Use .csv, .tsv, .csv.gz or .parquet."
        )
    return DelimitedFormat(
        "\t" if extension in _TAB_SEPARATED else ",", compression, tuple(probabilities), tuple(logits)
    )


@contextmanager
def open_table(path: str | os.PathLike[str], schema: pa.Schema | None = None) -> Iterator[TableWriter]:
    """Write a table atomically; `-` is standard output.

    The header comes from the first chunk, which may have no rows, or from `schema` if no chunk is written.
    """
    table_format = format_for(path)
    with atomic_output(path) as file, table_format.writer(file, schema) as writer:
        yield writer
