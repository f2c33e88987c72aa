"""Parquet: a part is a row group or a run of small ones, and a piece is a bounded number of its rows."""

import threading
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.reading.batches import typed_batch, without_views
from streamclf.reading.files import InputFile
from streamclf.reading.names import Fields, field_names, folded, positions
from streamclf.reading.source import Batch, Part, Piece

_PIECES_KEPT = 8
_PROBED_ROWS = 1024

_Wanted = tuple[tuple[int, ...], frozenset[str]]  # Fields, and `folded` names that may come as dictionaries.


@dataclass(frozen=True)
class ParquetFile:
    file: InputFile
    fields: Fields
    rows: int

    @classmethod
    def describe(cls, file: InputFile) -> "ParquetFile":
        with _opened(file) as reader:
            return cls(file, field_names(reader.schema_arrow.names, file.name), reader.metadata.num_rows)

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def size(self) -> int:
        return self.file.size

    def coded_bytes(self) -> int:
        """What a row's dictionary-coded strings come to once decoded, which the footer does not say."""
        if not self.rows:
            return 0
        footer = _footer(self.file)
        groups = [footer.row_group(at) for at in range(footer.num_row_groups)]
        largest = max(range(len(groups)), key=lambda at: groups[at].total_byte_size)
        coded = [
            chunk.path_in_schema
            for chunk in map(groups[largest].column, range(footer.num_columns))
            if _is_coded_text(chunk) and chunk.path_in_schema in self.fields
        ]
        if not coded or not groups[largest].num_rows:
            return 0
        with _opened(self.file, coded) as reader:
            head = next(reader.iter_batches(_PROBED_ROWS, [largest], coded, use_threads=False))
        return sum(_mean_length(column) for column in head.columns if pa.types.is_dictionary(column.type))

    def parts(self, piece_bytes: int, share: float, coded_bytes: int) -> list["ParquetPart"]:
        """`coded_bytes` is that of this file or of one like it."""
        footer = _footer(self.file)
        groups = [footer.row_group(at) for at in range(footer.num_row_groups)]
        # Dictionary encoding makes the stored size far smaller than the decoded one.
        stored_bytes = sum(group.total_byte_size for group in groups) // max(self.rows, 1)
        row_bytes = max(stored_bytes, 8 * len(self.fields), coded_bytes)
        piece_rows = max(piece_bytes // row_bytes, 1)
        parts = []
        first_group = first_row = rows = 0
        for at, group in enumerate(groups, start=1):
            rows += group.num_rows
            if rows and (at == len(groups) or rows + groups[at].num_rows > piece_rows):
                parts.append(
                    ParquetPart(
                        self, range(first_group, at), first_row, rows, piece_rows, share * rows / self.rows
                    )
                )
                first_group, first_row, rows = at, first_row + rows, 0
        return parts


@dataclass(frozen=True)
class ParquetPart(Part):
    file: ParquetFile
    groups: range
    first_row: int
    rows: int
    piece_rows: int
    share: float

    def pieces(self) -> Iterator["ParquetPiece"]:
        cursor = _Cursor()
        for start in range(0, self.rows, self.piece_rows):
            yield ParquetPiece(self, start, cursor)

    def decode(self, wanted: tuple[int, ...], coded: frozenset[str]) -> Generator[pa.Table, None, None]:
        """One table for each piece, with the fields at these positions."""
        with _opened(self.file.file, self._dictionaries(coded) if coded else []) as reader:
            stored = reader.schema_arrow.names
            names = [stored[position] for position in wanted]
            held: list[pa.RecordBatch] = []
            left = self.rows
            included = list(dict.fromkeys(names)) or stored[:1]
            for batch in reader.iter_batches(self.piece_rows, list(self.groups), included, use_threads=False):
                held.append(batch)
                while left and sum(map(len, held)) >= (rows := min(self.piece_rows, left)):
                    table = pa.Table.from_batches(held)
                    held, left = table.slice(rows).to_batches(), left - rows
                    yield without_views(table.slice(0, rows)).combine_chunks().select(names)
            if left:
                raise pa.ArrowInvalid("it has fewer rows than its footer says")

    def _dictionaries(self, coded: frozenset[str]) -> list[str]:
        """The `coded` columns that are stored as short codes, which decode twice as fast that way."""
        footer = _footer(self.file.file)
        groups = map(footer.row_group, self.groups)
        chunks = [group.column(at) for group in groups for at in range(footer.num_columns)]
        # Many values are slower to read as a dictionary, and Arrow cannot read delta encodings as one.
        unfit = {
            chunk.path_in_schema
            for chunk in chunks
            if chunk.total_uncompressed_size > 2 * chunk.num_values or "DELTA" in str(chunk.encodings)
        }
        fit = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"} - unfit
        return [name for name in fit if folded(name) in coded]


@dataclass(frozen=True)
class ParquetPiece(Piece):
    part: ParquetPart
    start: int  # Within the part.
    cursor: "_Cursor"

    @property
    def share(self) -> float:
        return self.part.share * self.count() / self.part.rows

    def count(self) -> int:
        return min(self.part.piece_rows, self.part.rows - self.start)

    def read(self, columns: Sequence[str], coded: Collection[str] = ()) -> Batch:
        file = self.part.file
        stored = file.file.partition.stored(columns)
        wanted = tuple(positions(file.fields, stored, file.name))
        as_codes = frozenset(map(folded, coded)).difference(map(folded, set(columns).difference(coded)))
        table = self.cursor.table(self.part, (wanted, as_codes), self.start // self.part.piece_rows)
        file.file.check_unchanged()
        if stored:
            table = table.rename_columns(list(stored))
        batch = typed_batch(table, file.name, self.part.first_row + self.start)
        return file.file.partition.completed(batch, columns)


class _Cursor:
    """A row group decodes only from its start, so the pieces of a part share one pass over it.

    Threads ask slightly out of order, so the last few pieces that were passed over are kept. Any other order
    is still right, but starts the pass again.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tables: Generator[pa.Table, None, None] | None = None
        self._wanted: _Wanted | None = None
        self._next = 0
        self._passed: dict[int, pa.Table] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Cursor, ()

    def table(self, part: ParquetPart, wanted: _Wanted, index: int) -> pa.Table:
        with self._lock:
            if wanted == self._wanted and index in self._passed:
                return self._passed.pop(index)
            tables, self._tables = self._tables, None  # Put back only if decoding succeeds.
            if tables is None or wanted != self._wanted or index < self._next:
                tables, self._wanted, self._next, self._passed = part.decode(*wanted), wanted, 0, {}
            for passed in range(self._next, index):
                self._passed[passed] = next(tables)
                if len(self._passed) > _PIECES_KEPT:
                    del self._passed[min(self._passed)]
            table, self._next = next(tables), index + 1
            if self._next * part.piece_rows < part.rows:
                self._tables = tables
            else:
                tables.close()
            return table


def _is_coded_text(chunk: Any) -> bool:
    encodings = str(chunk.encodings)
    return chunk.physical_type == "BYTE_ARRAY" and "DICTIONARY" in encodings and "DELTA" not in encodings


def _mean_length(column: pa.DictionaryArray) -> int:
    """Over these rows or, as later rows may have longer values, over the dictionary: whichever is more."""
    values, indices = column.dictionary, column.indices
    if not len(values):
        return 0
    width = 8 if values.type in (pa.large_string(), pa.large_binary()) else 4
    lengths = np.diff(np.frombuffer(values.buffers()[1], f"i{width}", len(values) + 1))
    codes = np.frombuffer(indices.buffers()[1], f"u{indices.type.byte_width}", len(indices))
    return int(max(lengths.take(codes, mode="clip").mean(), lengths.mean()))


def _footer(file: InputFile) -> Any:
    return _cached_footer(replace(file, spill=None))  # The cache must not keep a temporary file alive.


@lru_cache(maxsize=4)
def _cached_footer(file: InputFile) -> Any:
    import pyarrow.parquet  # Costs 50 ms, which text files are spared.

    with file.open() as stream, _reporting_damage(file):
        return pyarrow.parquet.read_metadata(stream)


@contextmanager
def _opened(file: InputFile, dictionaries: Sequence[str] = ()) -> Iterator[Any]:
    import pyarrow.parquet

    footer = _footer(file)
    with file.open() as stream, _reporting_damage(file):
        yield pyarrow.parquet.ParquetFile(
            stream,
            metadata=footer,
            read_dictionary=dictionaries,
            buffer_size=1 << 20,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # In nanoseconds, the customary 9999-12-31 would overflow.
        )


@contextmanager
def _reporting_damage(file: InputFile) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise StreamclfError(f"{file.name}: the Parquet data is truncated or corrupt ({cause})") from None
