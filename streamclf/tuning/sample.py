"""The rows that a search works on: parsed once, held in memory, and offered to each fit as a source."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.numbers import parse_numbers
from streamclf.features.rows import NO_LABEL, Rows
from streamclf.reading import SAMPLE_ROWS, SLICE_ROWS, Batch, ParallelMap, Part, Piece, SliceIndex, Source
from streamclf.reading.batches import joined_style, typed_batch
from streamclf.reading.source import Style
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.running.scheduler import Position

PIECE_ROWS = 65_536


@dataclass(frozen=True, eq=False)
class Subset(Piece, Source):
    """Some rows of a shared table, copied only as they are read. It is a source, a part and a piece."""

    name: str
    table: pa.Table
    style: Style
    places: np.ndarray
    share: float = 1.0

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.table.column_names)

    def only(self, which: np.ndarray | slice) -> "Subset":
        rows = self.places[which]
        return replace(self, places=rows, share=len(rows) / max(len(self.places), 1))

    def sample(self) -> Batch:
        return self.only(slice(SAMPLE_ROWS)).read(self.columns)

    def parts(self, parallel_map: ParallelMap) -> Sequence[Part]:
        return [self.only(slice(at, at + PIECE_ROWS)) for at in range(0, len(self.places), PIECE_ROWS)]

    def slice_index(self, parallel_map: ParallelMap) -> SliceIndex:
        return _Slices(self)

    def read(self, columns: Sequence[str], coded: Collection[str] = ()) -> Batch:
        batch = typed_batch(self.table.select(list(columns)).take(self.places), self.name, 0)
        return replace(batch, style=self.style)

    def __dask_tokenize__(self) -> int:
        """Dask would otherwise hash the whole table for each fold."""
        return id(self)


@dataclass(frozen=True)
class _Slices:
    """Spares each fit a spill of its own."""

    whole: Subset

    @property
    def rows(self) -> int:
        return len(self.whole.places)

    @cached_property
    def size(self) -> int:
        return self.whole.table.nbytes * self.rows // self.whole.table.num_rows

    def take(self, slices: np.ndarray) -> Piece:
        rows = (slices[:, None] * SLICE_ROWS + np.arange(SLICE_ROWS)).ravel()
        return self.whole.only(rows[rows < self.rows])

    def heads(self, slices: np.ndarray) -> Piece:
        return self.whole.only(slices * SLICE_ROWS)


def read_sample(
    data: Input, encoder: Encoder, observer: Observer, extra: Sequence[str] = ()
) -> tuple[Subset, Rows]:
    """The selected rows that have a label, and their labels and times. The `extra` columns are kept too."""
    name = data.source.name
    tables: list[pa.Table] = []
    targets: list[Rows] = []
    styles: list[Style] = []
    done = 0.0

    def consume(summary: tuple[pa.Table, Rows, Style, float]) -> None:
        nonlocal done
        tables.append(summary[0])
        targets.append(summary[1])
        styles.append(summary[2])
        done += summary[3]
        observer.progress("sampling", done, sum(map(len, targets)))

    labelled = partial(_labelled, encoder, extra, data.reading.skip_bad_rows)
    data.scheduler.stream(labelled, data.parts(encoder.roles), consume)
    if not sum(map(len, targets)):
        raise StreamclfError(f"{name}: no labelled rows to tune on{data.reading.why_none}.")
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise StreamclfError(f"{name}: to tune, the files' columns must have like types. {error}") from None
    # Taking rows from a column in many chunks would join them each time. One at a time keeps the peak low.
    tables.clear()
    for at, column in enumerate(table.column_names):
        table = table.set_column(at, column, table.select([at]).combine_chunks().column(0))
    return Subset(name, table, joined_style(styles), np.arange(table.num_rows)), Rows.join(targets)


def _labelled(
    encoder: Encoder, extra: Sequence[str], skip_bad_rows: bool, piece: Piece, position: Position
) -> tuple[pa.Table, Rows, Style, float]:
    """Every cell is checked here, where a fault can still be given its file and line."""
    batch = piece.read([*encoder.columns(labelled=True), *dict.fromkeys(extra)])
    rows = encoder.encode(batch, True, skip_bad_rows)
    kept = np.flatnonzero(rows.label != NO_LABEL)
    targets = replace(rows, tokens=rows.tokens[:, :0], numbers=rows.numbers[:, :0]).take(kept)
    roles = encoder.roles
    table = roles.notation.prepared(batch, batch.table.column_names).table
    for at, name in enumerate(table.column_names):  # Otherwise every fit would parse the same numbers.
        if name in roles.numeric and name not in (*extra, *roles.user):
            rules = roles.notation.number_rules(name, batch.style)
            table = table.set_column(at, name, [parse_numbers(table.column(at), rules)[0]])
    table = table if len(kept) == len(rows) else table.take(kept)
    return table, targets, batch.style, piece.share
