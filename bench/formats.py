"""A CSV file's rows in the other forms that streamclf reads, kept beside it."""

import gzip
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from bench.datasets import Dataset


def gzipped(data: Dataset) -> Dataset:
    """One stream at gzip's default level."""

    def write(path: Path) -> None:
        with data.path.open("rb") as rows, gzip.open(path, "wb", compresslevel=6) as file:
            shutil.copyfileobj(rows, file)

    return _kept(data, ".csv.gz", write)


def parquet(data: Dataset) -> Dataset:
    """With pyarrow's default types and compression, and a row group for each 64 MB of text."""

    def write(path: Path) -> None:
        batches = pyarrow.csv.open_csv(
            data.path,
            pyarrow.csv.ReadOptions(block_size=64 << 20),
            convert_options=pyarrow.csv.ConvertOptions(column_types={"id": pa.string()}),
        )
        with pyarrow.parquet.ParquetWriter(path, batches.schema) as file:
            for batch in batches:
                file.write(batch)

    return _kept(data, ".parquet", write)


def json_lines(data: Dataset) -> Dataset:
    """Numbers are bare, and the id and the codes are strings."""

    def write(path: Path) -> None:
        import polars

        polars.scan_csv(data.path, schema_overrides={"id": polars.String}).sink_ndjson(path)

    return _kept(data, ".jsonl", write)


def quoted(data: Dataset) -> Dataset:
    """Every cell in quotes, and CRLF line ends. No cell of `data` may be quoted already."""

    def write(path: Path) -> None:
        with data.path.open("rb") as rows, path.open("wb") as file:
            while lines := rows.read(1 << 22) + rows.readline():
                file.write(b'"' + lines.replace(b",", b'","').replace(b"\n", b'"\r\n"')[:-1])

    return _kept(data, ".quoted.csv", write)


def in_files(data: Dataset, count: int) -> Dataset:
    """A folder of equal files, each with the header."""

    def write(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        with data.path.open("rb") as lines:
            header = next(lines)
            for number in range(count):
                rows = b"".join(islice(lines, -(-data.rows // count)))
                (folder / f"{number:04}.csv").write_bytes(header + rows)

    return _kept(data, f".{count}-files", write)


def _kept(data: Dataset, suffix: str, write: Callable[[Path], None]) -> Dataset:
    path = data.path.with_suffix(suffix)
    if not path.exists():
        print(f"converting to {path}", file=sys.stderr)
        unfinished = path.with_name(f"{path.name}.tmp")
        write(unfinished)
        unfinished.rename(path)
    return replace(data, path=path)
