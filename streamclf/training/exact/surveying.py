"""Encode the rows and note what they hold, which settles an exact model's terms."""

from collections.abc import Callable
from functools import partial

from streamclf.features.design import Survey
from streamclf.features.encoder import Encoder
from streamclf.reading import Piece
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.running.scheduler import Position
from streamclf.running.spill import Spill
from streamclf.training.store import SpillStore, Written, spill_piece


def spill_and_survey(
    data: Input, encoder: Encoder, spill: Spill, observer: Observer, check_size: Callable[[int, int], None]
) -> tuple[SpillStore, Survey | None]:
    store = SpillStore("reading", observer)
    total: Survey | None = None

    def consume(result: tuple[Written, Survey]) -> None:
        nonlocal total
        store.add(result[0])
        total = result[1] if total is None else total + result[1]
        check_size(total.rows, len(total.sums) + sum(len(each) - 1 for each in total.levels if each))

    data.scheduler.stream(partial(_survey_and_spill, encoder, spill), data.parts(encoder.roles), consume)
    return store, total


def _survey_and_spill(
    encoder: Encoder, spill: Spill, piece: Piece, position: Position
) -> tuple[Written, Survey]:
    rows = piece.rows(encoder)
    return spill_piece(spill, rows, piece, position), Survey.of(encoder, rows)
