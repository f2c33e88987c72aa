"""What every reader gives the rest of the package: a source, made of parts, made of pieces.

A source is everything named on one command line. A part is what one worker can read on its own: a byte range,
a row group, a compressed file. A piece is what is parsed at once and fits in memory. Parts and pieces are
small descriptions that pickle, and the costly work happens in `Piece.rows`.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    from streamclf.reading.copying import RowText
    from streamclf.reading.files import InputFile
    from streamclf.reading.layout import TextFile
    from streamclf.reading.spans import RawText
    from streamclf.reading.spill import Spill

SAMPLE_ROWS = 20_000
SLICE_ROWS = 256

Rows = TypeVar("Rows", covariant=True)  # `features.rows.Rows`, which lies above this package.

# Applies a function to each item, in parallel, and returns the results in order.
ParallelMap = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


@dataclass(frozen=True)
class Style:
    """What is known of how a text file writes its cells. `reading.styles` works it out."""

    decimal_comma: bool = False  # This and the next go by the file's first rows.
    formatted: tuple[tuple[str, str], ...] = ()  # `folded` columns with cells such as 1,234, and their marks.
    separator: str = ","
    missing: tuple[str, ...] | None = None  # Words that the user gave.

    def applied(self, batch: "Batch") -> "Batch":
        return replace(batch, style=self)


@dataclass(frozen=True)
class Batch:
    """The rows of one piece, with the columns that were asked for, named and ordered as they were asked for.

    Cells of a text file are strings, exactly as written; typed sources keep their types.
    """

    table: pa.Table
    place: Callable[[int], str]  # From a row of `table` to words such as "clicks.csv, line 17".
    malformed: np.ndarray  # Rows with the wrong number of fields, all null here. Only with `skip_bad_rows`.
    style: Style = field(default_factory=Style)

    @property
    def decimal_comma(self) -> bool:
        return self.style.decimal_comma

    def select(self, columns: Sequence[str]) -> "Batch":
        return replace(self, table=self.table.select(list(columns)))

    def take(self, rows: np.ndarray) -> "Batch":
        malformed, place = np.flatnonzero(np.isin(rows, self.malformed)), self.place
        return Batch(take_rows(self.table, rows), lambda row: place(int(rows[row])), malformed, self.style)


def take_rows(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """`rows` are int64. Given NumPy's array itself, `Table.take` imports pandas."""
    return table.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)]))


class RowEncoder(Protocol[Rows]):
    """What a piece needs of `features.encoder.Encoder`."""

    @property
    def keep(self) -> Sequence[str]:
        """The columns whose cells are wanted as they were written."""

    def columns(self) -> list[str]:
        """All the columns to read, with those to `keep`."""

    def encode(self, batch: Batch) -> Rows: ...

    def encode_text(self, texts: Sequence["RawText"]) -> Rows | None:
        """What `encode` would make of texts of one layout, or None if pyarrow has to parse them."""


class Part(Protocol):
    def pieces(self) -> Iterator["Piece"]:
        """The pieces in order. Advancing may read and inflate, but never parses."""

    def detached(self, temp_dir: str | None) -> Iterator["Piece"]:
        """The same rows, in pieces that can all be held at once and read in any order."""
        return self.pieces()

    def on_worker(self) -> Any:
        """The part as a task's argument: itself, or what Dask makes it from if the workers hold its rows."""
        return self


class Piece(Part, Protocol):
    """A reader supplies `share` and `read`, and overrides the rest where it has a quicker way."""

    if TYPE_CHECKING:  # At run time a property would stop a dataclass from having the field.

        @property
        def share(self) -> float:
            """Roughly how much of the whole source this is, from 0 to 1."""

    def read(self, columns: Sequence[str], coded: Collection[str] = ()) -> Batch:
        """The cells of these columns. The strings of the `coded` ones may come as dictionaries."""

    def rows(self, encoder: RowEncoder[Rows]) -> Rows:
        """The encoded rows. This is the way into the data for whatever learns or scores."""
        columns = encoder.columns()
        return encoder.encode(self.read(columns, set(columns).difference(encoder.keep)))

    def count(self) -> int:
        return self.read([]).table.num_rows

    def pick(
        self, columns: Sequence[str], choose: Callable[[int], np.ndarray], coded: Collection[str] = ()
    ) -> Batch:
        """As `read`, of some rows: `choose` takes the number of rows and gives those wanted, ascending."""
        batch = self.read(columns, coded)
        return batch.take(choose(batch.table.num_rows))

    def text(self, line_end: bytes = b"\n") -> "RowText":
        """The rows as the bytes that they were written in. Only the pieces of text files have them."""
        raise TypeError(f"A {type(self).__name__} has no text.")

    def pieces(self) -> Iterator["Piece"]:
        yield self


class SliceIndex(Protocol):
    """Random access by slice. Slice `i` is the `SLICE_ROWS` rows from row `i * SLICE_ROWS` of the source."""

    @property
    def rows(self) -> int: ...

    @property
    def size(self) -> int:
        """The bytes of all the slices."""

    def take(self, slices: np.ndarray) -> Piece:
        """The rows of these slices, which are given in ascending order."""

    def heads(self, slices: np.ndarray) -> Piece:
        """The first row of each of these slices, which are given in ascending order."""


class Source(Protocol):
    """The defaults are those of a source that has no files."""

    name: str  # What messages call it.
    in_memory: bool = False
    files: Sequence["InputFile"] = ()
    texts: Sequence["TextFile"] = ()  # Those of the files that are text.
    partition_columns: Sequence[str] = ()  # Those that only the folders' names give.

    @property
    def columns(self) -> tuple[str, ...]: ...

    def sample(self) -> Batch:
        """The first `SAMPLE_ROWS` rows, with every column."""

    def first_batches(self) -> list[Batch]:
        """The sample's rows, each typed as its own file types it."""
        return [self.sample()]

    def parts(self, parallel_map: ParallelMap) -> Sequence[Part]: ...

    def slice_index(self, parallel_map: ParallelMap) -> SliceIndex | None:
        """Random access to the rows, if that is cheap: of plain local text, or of a table in memory."""
        return None

    def inflate(self, spill: "Spill") -> None:
        """From now on, read compressed text from plain copies in `spill`, if there is ample room for them."""
        return

    def only(self, wanted: Sequence[bool]) -> "Source":
        """The source of those `files` that are wanted."""
        return self

    def in_larger_pieces(self, times: int) -> "Source":
        """For work whose cost goes by the number of pieces. A source may decline."""
        return self
