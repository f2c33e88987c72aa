"""Encode the rows and note what they hold, which settles an exact model's terms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.design import Survey
from streamclf.features.encoder import Encoder
from streamclf.features.numbers import parse_numbers
from streamclf.features.rows import Rows
from streamclf.reading import Batch, Piece
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.running.scheduler import Position
from streamclf.running.spill import Spill
from streamclf.training.store import SpillStore, Written, spill_piece


class NotANumber(Exception):
    """A column that looked like whole numbers holds text, so it is a category."""


@dataclass(frozen=True)
class Surveyor:
    encoder: Encoder
    presumed: tuple[str, ...]  # Columns that are numeric only because no text has been seen in them.
    skip_bad_rows: bool

    def survey(self, batch: Batch) -> tuple[Rows, Survey]:
        try:
            rows = self.encoder.encode(batch, True, self.skip_bad_rows)
        except StreamclfError:
            for name in self.presumed:
                if np.any(parse_numbers(batch.table.column(name), batch.decimal_comma)[1]):
                    raise NotANumber(name) from None
            raise
        return rows, Survey.of(self.encoder, batch, rows)

    def read(self, piece: Piece) -> tuple[Rows, Survey]:
        return self.survey(piece.read(self.encoder.columns(labelled=True)))


def spill_and_survey(
    data: Input, surveyor: Surveyor, spill: Spill, observer: Observer, check_size: Callable[[int, int], None]
) -> tuple[SpillStore, Survey | None]:
    store = SpillStore("reading", observer)
    total: Survey | None = None

    def consume(result: tuple[Written, Survey]) -> None:
        nonlocal total
        store.add(result[0])
        total = result[1] if total is None else total + result[1]
        check_size(total.rows, len(total.sums) + sum(len(each) - 1 for each in total.levels if each))

    data.scheduler.stream(
        partial(_survey_and_spill, surveyor, spill), data.parts(surveyor.encoder.roles), consume
    )
    return store, total


def _survey_and_spill(
    surveyor: Surveyor, spill: Spill, piece: Piece, position: Position
) -> tuple[Written, Survey]:
    rows, survey = surveyor.read(piece)
    return spill_piece(spill, rows, piece, position), survey
