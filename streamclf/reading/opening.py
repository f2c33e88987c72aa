"""Files of any kind, as one source."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress, pairwise

import pyarrow as pa

from streamclf.errors import StreamclfError, redacted
from streamclf.reading.batches import first_rows, join, typed_batch
from streamclf.reading.files import InputFile
from streamclf.reading.inflating import Text, file_format
from streamclf.reading.layout import TextFile, describe
from streamclf.reading.lines import describe_lines
from streamclf.reading.names import columns_of, folded
from streamclf.reading.options import Reading
from streamclf.reading.parquet import ParquetFile
from streamclf.reading.paths import find_files
from streamclf.reading.scanning import Marks, scan
from streamclf.reading.slices import TextSlices
from streamclf.reading.source import SAMPLE_ROWS, Batch, ParallelMap, Part, Piece, SliceIndex, Source
from streamclf.reading.spans import Spans, TextPiece
from streamclf.reading.spill import Spill
from streamclf.reading.streams import StreamPart, plain_copies

_SAMPLE_PIECE_BYTES = 1 << 20
_SAMPLE_BYTES = 64 << 20
_BLANK_BYTES = 256

_DEFAULTS = Reading()

_File = TextFile | ParquetFile


def open_source(paths: Sequence[str], options: Reading = _DEFAULTS) -> "FileSource":
    """Open files, folders, patterns, URLs or "-" as one table. Its columns are those of the first file."""
    source = open_files(find_files(paths, options.temp_dir), paths, options)
    source.check_has_rows()
    return source


def open_files(found: list[InputFile], paths: Sequence[str], options: Reading) -> "FileSource":
    """The table, which may have no rows, of files that were found at `paths`."""
    files = _describe(found, options)
    name = files[0].name
    if len(found) > 1:
        name = redacted(str(paths[0])) if len(paths) == 1 else f"{name} and {len(found) - 1} more"
    return FileSource(name, list(filter(_has_rows, files)) or files[:1], options.piece_bytes)


def _describe(files: list[InputFile], options: Reading) -> list[_File]:
    texts = [Text(file, file_format(file), options.encoding) for file in files]
    texts = [text for text in texts if not _is_blank(text)] or texts
    written = [text for text in texts if text.format != "parquet"]
    described = iter(describe_lines(written, options) or describe(written, options))
    return [
        _own_columns_first(ParquetFile.describe(text.file) if text.format == "parquet" else next(described))
        for text in texts
    ]


def _is_blank(text: Text) -> bool:
    """Spark and Hadoop write a part, compressed or not, even for a task that had no rows."""
    if text.format == "parquet" or text.file.size > _BLANK_BYTES:
        return False
    with text.open() as stream:
        head = stream.read(_BLANK_BYTES)
    return len(head) < _BLANK_BYTES and not head.removeprefix(BOM_UTF8).strip()


def _own_columns_first(file: _File) -> _File:
    """A column that the file stores is read from it, even if a folder has its name."""
    stored = _stored(file)
    if not stored.partition.values:
        return file
    stored = replace(stored, partition=stored.partition.without(columns_of(file.fields)))
    if isinstance(file, TextFile):
        return replace(file, text=replace(file.text, file=stored))
    return replace(file, file=stored)


def _stored(file: _File) -> InputFile:
    return file.text.file if isinstance(file, TextFile) else file.file


def _columns(file: _File) -> tuple[str, ...]:
    return columns_of(file.fields) + _stored(file).partition.columns


def _unstored(columns: Sequence[str], files: Sequence[_File]) -> list[str]:
    stored = {folded(name) for file in files for name in columns_of(file.fields)}
    return [name for name in columns if folded(name) not in stored]


def _has_rows(file: _File) -> bool:
    return bool(file.row_bytes if isinstance(file, TextFile) else file.rows)


class FileSource(Source):
    def __init__(self, name: str, files: Sequence[_File], piece_bytes: int) -> None:
        self.name = name
        self.files = list(map(_stored, files))
        self.texts = [file for file in files if isinstance(file, TextFile)]
        self._columns = _columns(files[0])
        self.partition_columns = _unstored(self._columns, files) if self.files[0].partition.values else []
        self._given = files  # They are read from too, unless they have been inflated.
        self._piece_bytes = piece_bytes
        self._sample: Batch | None = None
        self._read_from(files)

    @property
    def columns(self) -> tuple[str, ...]:
        return self._columns

    def check_has_rows(self) -> None:
        if not any(map(_has_rows, self._files)):
            raise StreamclfError(f"{self.name}: has column names but no rows.")

    def only(self, wanted: Sequence[bool]) -> "FileSource":
        return FileSource(self.name, list(compress(self._given, wanted)), self._piece_bytes)

    def in_larger_pieces(self, times: int) -> "FileSource":
        return FileSource(self.name, self._given, self._piece_bytes * times)

    def inflate(self, spill: Spill) -> None:
        streamed = [
            at for at, file in enumerate(self._files) if isinstance(file, TextFile) and not file.text.plain
        ]
        copies = plain_copies([file for file in self.texts if not file.text.plain], spill)
        if not copies:
            spill.remove()
            return
        copied = dict(zip(streamed, copies, strict=True))
        self._read_from([copied.get(at, file) for at, file in enumerate(self._files)])

    def _read_from(self, files: Sequence[_File]) -> None:
        self._files = files
        self._size = sum(file.size for file in files)
        self._plain = [file for file in files if isinstance(file, TextFile) and file.text.plain]
        self._marks: list[Marks] | None = None

    def sample(self) -> Batch:
        if self._sample is None:
            self._sample = self._read_sample()
        return self._sample

    def parts(self, parallel_map: ParallelMap) -> Sequence[Part]:
        needs_scan = any(file.size - file.start > self._piece_bytes for file in self._plain)
        marks = iter(self._scan(parallel_map) if needs_scan else ())
        parts: list[Part] = []
        for file in filter(_has_rows, self._files):
            share = file.size / self._size
            if isinstance(file, ParquetFile):
                parts += file.parts(self._piece_bytes, share, self._coded_bytes)
            elif not file.text.plain:
                parts.append(StreamPart(file, self._piece_bytes, share))
            else:
                own = next(marks, None)
                edges = own.piece_edges.tolist() if own else [file.start, file.size]
                screened = bool(own and own.screened)
                for start, stop in pairwise(edges):
                    of_file = (stop - start) / (edges[-1] - edges[0])
                    spans = (Spans.one(file, start, stop),)
                    parts.append(TextPiece(spans, share * of_file, needs_scan, screened=screened))
        return parts

    def slice_index(self, parallel_map: ParallelMap) -> SliceIndex | None:
        if len(self._plain) < len(self._files) or not all(file.text.file.local for file in self._plain):
            return None
        return TextSlices(self._plain, self._scan(parallel_map))

    @cached_property
    def _coded_bytes(self) -> int:
        """Measured in one Parquet file for all, as it takes some decoding."""
        files = [file for file in self._files if isinstance(file, ParquetFile)]
        return max(files, key=lambda file: file.rows).coded_bytes()

    def _scan(self, parallel_map: ParallelMap) -> list[Marks]:
        if self._marks is None:
            self._marks = scan(self._plain, self._piece_bytes, parallel_map)
        return self._marks

    def first_batches(self) -> list[Batch]:
        batches = []
        rows = size = 0
        for piece in self._first_pieces():
            batches.append(first_rows(piece.read(self.columns), SAMPLE_ROWS - rows))
            rows, size = rows + batches[-1].table.num_rows, size + batches[-1].table.nbytes
            if rows == SAMPLE_ROWS or size >= _SAMPLE_BYTES:
                break
        return batches

    def _read_sample(self) -> Batch:
        if not (batches := self.first_batches()):
            return typed_batch(
                pa.table([pa.nulls(0, pa.string())] * len(self.columns), self.columns), self.name, 0
            )
        try:
            return join(batches)
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # Files type a column differently; one table cannot.
            return join([batch for batch in batches if batch.table.schema == batches[0].table.schema])

    def _first_pieces(self) -> Iterator[Piece]:
        """Small pieces from the start, up to a file that lacks a column: it may be one that is never used."""
        needed = set(map(folded, self.columns))
        size = _SAMPLE_PIECE_BYTES * min(1 + len(needed) // 100, 8)  # Each column of a piece has a cost.
        for file in self._files:
            if not needed <= set(map(folded, _columns(file))):
                return
            if isinstance(file, ParquetFile):
                for part in file.parts(size, 0.0, self._coded_bytes):
                    yield from part.pieces()
            else:
                yield from StreamPart(file, size, 0.0).pieces()
