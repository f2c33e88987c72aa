"""Blocks of generated columns to a text, gzip or Parquet file, chosen by its extension."""

import gzip
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import IO

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from streamclf.atomic import atomic_output
from streamclf.errors import StreamclfError
from streamclf.synth.shape import Columns
from streamclf.synth.text import Format, to_text

Append = Callable[[Columns], object]

_ARROW_TYPES = {
    Format.INTEGER: pa.int64(),
    Format.UNSIGNED: pa.uint64(),
    Format.HEX: pa.string(),
    Format.BILLIONTHS: pa.float64(),
}


@contextmanager
def open_table(path: str, formats: Mapping[str, Format], delimiter: str, header: bool) -> Iterator[Append]:
    """Give a function that appends rows. `delimiter` is for `.txt`, which implies none."""
    name = path.lower()
    if name.endswith(".parquet"):
        with atomic_output(path) as file, _parquet(file, formats) as append:
            yield append
        return

    delimiters = {"csv": ",", "tsv": "\t", "txt": delimiter}
    extension = name.removesuffix(".gz").rpartition(".")[2]
    if extension not in delimiters:
        raise StreamclfError(
            f"{path}: cannot tell the format from the name. "
            "End it in .csv, .tsv or .txt, with or without .gz, or in .parquet."
        )
    delimiter = delimiters[extension]
    with ExitStack() as stack:
        write: Callable[[bytes | memoryview], int]
        file = stack.enter_context(atomic_output(path))
        write = file.write
        if name.endswith(".gz"):
            # With no name and no time in the header, one seed always gives the same bytes.
            write = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0)).write
        if header:
            write(f"{delimiter.join(formats)}\n".encode())
        yield lambda columns: write(_lines(columns, formats, delimiter))


def _lines(columns: Columns, formats: Mapping[str, Format], delimiter: str) -> memoryview:
    return to_text([columns[name] for name in formats], list(formats.values()), delimiter)


@contextmanager
def _parquet(file: IO[bytes], formats: Mapping[str, Format]) -> Iterator[Append]:
    """Parsing the text form costs little, and makes every format hold the same values."""
    schema = pa.schema({name: _ARROW_TYPES[style] for name, style in formats.items()})
    options = {
        "read_options": pyarrow.csv.ReadOptions(column_names=schema.names),
        "convert_options": pyarrow.csv.ConvertOptions(column_types=schema, strings_can_be_null=True),
    }
    with pyarrow.parquet.ParquetWriter(file, schema, write_page_checksum=True) as writer:
        yield lambda columns: writer.write_table(
            pyarrow.csv.read_csv(pa.BufferReader(_lines(columns, formats, ",")), **options)
        )
