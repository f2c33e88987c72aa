"""The rows that a search works on: parsed once, held in memory, and offered to each fit as a source."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.numbers import parse_numbers
from streamclf.features.roles import Roles
from streamclf.features.rows import NO_LABEL, Rows
from streamclf.reading import Piece
from streamclf.reading.batches import joined_style
from streamclf.reading.source import Style
from streamclf.reading.tables import TableSource
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.running.scheduler import Position


def read_sample(
    data: Input, roles: Roles, observer: Observer, extra: Sequence[str] = ()
) -> tuple[TableSource, Rows]:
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

    keep = tuple(dict.fromkeys([*Encoder(roles).columns(), *extra]))
    encoder = Encoder(roles, skip_bad_rows=data.reading.skip_bad_rows, keep=keep, by_outcome=False)
    data.scheduler.stream(partial(_labelled, encoder, extra), data.parts(roles), consume)
    if not sum(map(len, targets)):
        raise StreamclfError(f"{name}: no labelled rows to tune on{data.reading.why_none}.")
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise StreamclfError(f"{name}: to tune, the files' columns must have like types. {error}") from None
    # Folds take rows faster from one chunk. Joining a column at a time keeps the peak memory low.
    tables.clear()
    for at, column in enumerate(table.column_names):
        table = table.set_column(at, column, table.select([at]).combine_chunks().column(0))
    return TableSource(table, name, joined_style(styles)), Rows.join(targets)


def _labelled(
    encoder: Encoder, extra: Sequence[str], piece: Piece, position: Position
) -> tuple[pa.Table, Rows, Style, float]:
    """Every cell is checked here, where a fault can still be given its file and line."""
    rows = piece.rows(encoder)
    batch = rows.cells
    assert batch is not None
    kept = np.flatnonzero(rows.label != NO_LABEL)
    targets = replace(rows, tokens=rows.tokens[:, :0], numbers=rows.numbers[:, :0], items=None).take(kept)
    roles = encoder.roles
    table = roles.notation.prepared(batch, batch.table.column_names).table
    for at, name in enumerate(table.column_names):  # Otherwise every fit would parse the same numbers.
        if name in roles.numeric and name not in (*extra, *roles.user):
            rules = roles.notation.number_rules(name, batch.style)
            table = table.set_column(at, name, [parse_numbers(table.column(at), rules)[0]])
    table = table if len(kept) == len(rows) else table.take(kept)
    return table, targets, batch.style, piece.share
