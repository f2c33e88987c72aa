"""Encode the rows and note what they hold, which settles an exact model's terms."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from streamclf.features.design import Survey
from streamclf.features.encoder import Encoder
from streamclf.features.rows import Rows
from streamclf.reading import Batch, Piece
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.running.scheduler import Position
from streamclf.running.spill import Spill
from streamclf.training.store import SpillStore, Written, spill_piece


@dataclass(frozen=True)
class Surveyor:
    encoder: Encoder
    skip_bad_rows: bool

    def survey(self, batch: Batch) -> tuple[Rows, Survey]:
        words: Counter[str] = Counter()
        rows = self.encoder.encode(batch, True, self.skip_bad_rows, words)
        return rows, Survey.of(self.encoder, batch, rows, words)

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
