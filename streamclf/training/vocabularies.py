"""Build each token column's vocabulary: find which values may be frequent, then count those exactly."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.block import FeatureMap
from streamclf.features.encoder import Encoder
from streamclf.features.labels import choose_classes, class_codes
from streamclf.features.rows import NO_LABEL, Rows
from streamclf.features.vocabulary import HeavyHitters, Vocabulary
from streamclf.models.parameters import Parameters
from streamclf.models.settings import EncodingParameters
from streamclf.reading import Piece
from streamclf.reading.batches import first_rows
from streamclf.reading.source import SAMPLE_ROWS
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.running.reduction import Subtotal, add_up, itemwise
from streamclf.running.scheduler import Position, Scheduler
from streamclf.training.order import slice_count
from streamclf.training.preparation import Preparer
from streamclf.training.store import Store, summarise_blocks

LEAST_CAPACITY = 1 << 16
SLICES_PER_TASK = 256
HEAD_ITEMS = 1 << 20
HEAD_TOP, HEAD_MIN_COUNT = 100, 20  # A rarer value could be a person's id, and a model gets passed around.


def build_vocabularies(
    data: Input,
    encoder: Encoder,
    top: int,
    min_count: int = 1,
    classes: Sequence[str] | None = None,
    observer: Observer = Observer(),
) -> tuple[Vocabulary, ...]:
    """One for each of `encoder.token_names` and then `item_names`, from the labelled rows, in two passes.

    The result does not depend on where the input is cut: counts are exact, and a value that is too rare for
    the summary to be sure of finding is always left out. By default `classes` are those of the data.
    """
    capacity, parts = max(LEAST_CAPACITY, 4 * top), data.parts(encoder.roles)
    encoder = data.encoder(encoder)
    reduce_over = partial(add_up, data.scheduler, parts=parts, combine=itemwise)
    progress = partial(observer.progress, "counting values")
    found = reduce_over(partial(_survey, encoder, capacity), progress=progress)
    rows, labels, *heavy = found or (0, Counter())
    classes = classes or choose_classes(set(labels), encoder.roles.positive, encoder.roles.label)
    if not found:
        raise StreamclfError(f"{data.source.name}: has no rows.")
    least = [max(min_count, max(rows, summary.total) // (capacity + 1) + 1) for summary in heavy]
    wanted = [summary.candidates(top, own) for summary, own in zip(heavy, least, strict=True)]
    tallies = reduce_over(partial(_count_piece, encoder.for_naming(), classes, wanted))
    return _finish(wanted, tallies, top, least)


def for_encoding(
    data: Input, encoder: Encoder, parameters: Parameters, labels: set[str] | None, observer: Observer
) -> tuple[Vocabulary, ...]:
    """What the parameters' encoding needs. Hashing needs none."""
    if not isinstance(parameters, EncodingParameters) or parameters.encoding == "hash":
        return ()
    classes = choose_classes(labels, encoder.roles.positive, encoder.roles.label) if labels else None
    return tuple(
        map(parameters.shaped, build_vocabularies(data, encoder, *parameters.limits(), classes, observer))
    )


def grouped(
    vocabularies: tuple[Vocabulary, ...],
    parameters: Parameters,
    store: Store,
    preparer: Preparer,
    scheduler: Scheduler,
) -> tuple[Vocabulary, ...]:
    """Join values with like rates, if the parameters ask. A pass counts the rows that are not held out."""
    if not (isinstance(parameters, EncodingParameters) and parameters.groups and vocabularies):
        return vocabularies
    wanted = tuple(vocabulary.tokens for vocabulary in vocabularies)
    blocks = _runs(np.arange(slice_count(store.rows)), SLICES_PER_TASK)
    count, wave = partial(_count_learned, wanted, preparer), scheduler.threads
    waves = (
        summarise_blocks(store.read, blocks[at : at + wave], count, scheduler)
        for at in range(0, len(blocks), wave)
    )
    totals = reduce(itemwise, chain.from_iterable(waves))
    # A value that only held-out rows have counts as one row, so that every group has a size.
    return tuple(
        replace(
            own,
            levels=replace(own, counts=np.maximum(counts, 1), positives=positives)
            .grouped(parameters.groups)
            .levels,
        )
        for own, (counts, positives) in zip(vocabularies, totals, strict=True)
    )


def _runs(slices: np.ndarray, size: int) -> list[np.ndarray]:
    return [slices[start : start + size] for start in range(0, len(slices), size)]


def _count_learned(
    wanted: Sequence[np.ndarray], preparer: Preparer, rows: Rows, slices: np.ndarray
) -> list[np.ndarray]:
    codes, learned, _ = preparer.split(rows, slices)
    count = None if rows.count is None else rows.count[learned]
    return [
        _rows_and_positives(
            Vocabulary.numbering(tokens).codes(rows.tokens[learned, field]),
            codes[learned] == 1,
            len(tokens),
            count,
        )
        for field, tokens in enumerate(wanted)
    ]


def _rows_and_positives(
    places: np.ndarray, positive: np.ndarray, values: int, count: np.ndarray | None
) -> np.ndarray:
    sides = (slice(None), positive)
    totals = [np.bincount(places[own], None if count is None else count[own], values + 1) for own in sides]
    return np.array(totals, np.int64)


def with_names(features: FeatureMap, data: Input, encoder: Encoder, classes: Sequence[str]) -> FeatureMap:
    """Give hashed features the names of the commonest values, unless the first rows may not be learned."""
    if features.vocabularies or data.reading.selects:
        return features
    source = data.source
    batches = [source.sample()]
    if batches[0].table.num_rows < SAMPLE_ROWS and len(source.files) > 1:
        batches = source.first_batches()  # The sample leaves out files whose types differ.
    if encoder.item_names:
        most = HEAD_ITEMS // max(encoder.roles.items_per_row, 1) // len(batches)
        batches = [first_rows(batch, most) for batch in batches]
    unweighted = Encoder(replace(encoder.roles, weight=None), skip_bad_rows=True).for_naming()
    parts = [unweighted.encode(batch) for batch in batches]
    heavy = [HeavyHitters.of(tokens, SAMPLE_ROWS) for _, tokens in _occurrences(encoder, Rows.join(parts))]
    wanted = [summary.candidates(HEAD_TOP, HEAD_MIN_COUNT) for summary in heavy]
    found = [_count(encoder, rows, classes, wanted) for rows in parts]
    tallies = reduce(itemwise, found)
    return replace(features, vocabularies=_finish(wanted, tallies, HEAD_TOP, [HEAD_MIN_COUNT] * len(wanted)))


@dataclass
class _Tally:
    counts: np.ndarray  # int64 (2, candidates + 1); rows and positives, with all other values last
    names: dict[int, str]  # By candidate.

    def __add__(self, later: "_Tally") -> "_Tally":
        return _Tally(self.counts + later.counts, later.names | self.names)


def _survey(encoder: Encoder, capacity: int, piece: Piece, position: Position) -> Subtotal:
    """The labelled rows' number, their labels, and each token column's heavy hitters."""
    rows = piece.rows(encoder)
    used = np.asarray(rows.label != NO_LABEL)
    heavy = [HeavyHitters.of(tokens[used[at]], capacity) for at, tokens in _occurrences(encoder, rows)]
    return Subtotal([int(used.sum()), Counter(rows.label_names.values()), *heavy], int(used.sum()))


def _occurrences(encoder: Encoder, rows: Rows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each token column and then each column of items, the rows and the tokens, each pair just once."""
    every = np.arange(len(rows))
    yield from ((every, tokens) for tokens in rows.tokens.T)
    if rows.items:
        yield from map(rows.items.distinct, range(len(encoder.item_names)))


def _count_piece(
    encoder: Encoder, classes: Sequence[str], wanted: list[np.ndarray], piece: Piece, position: Position
) -> Subtotal:
    rows = piece.rows(encoder)
    return Subtotal(_count(encoder, rows, classes, wanted), len(rows))


def _count(encoder: Encoder, rows: Rows, classes: Sequence[str], wanted: list[np.ndarray]) -> list[_Tally]:
    codes = class_codes(rows, classes)
    tallies = []
    for field, (tokens, (at, found)) in enumerate(zip(wanted, _occurrences(encoder, rows), strict=True)):
        used, places = at[codes[at] >= 0], Vocabulary.numbering(tokens).codes(found[codes[at] >= 0])
        count = None if rows.count is None else rows.count[used]
        counts = _rows_and_positives(places, codes[used] == len(classes) - 1, len(tokens), count)
        first = np.full(len(tokens) + 1, len(rows))
        np.minimum.at(first, places, used)
        seen = np.flatnonzero(counts[0, :-1])
        names = encoder.value_names(rows.kept, field, tokens[seen], first[seen])
        tallies.append(_Tally(counts, dict(zip(seen.tolist(), names, strict=True))))
    return tallies


def _finish(
    wanted: list[np.ndarray], tallies: list[_Tally], top: int, least: list[int]
) -> tuple[Vocabulary, ...]:
    return tuple(
        Vocabulary.of([tally.names.get(k, "") for k in range(len(tokens))], tokens, *tally.counts).folded(
            top, min_count=min_count
        )
        for tokens, tally, min_count in zip(wanted, tallies, least, strict=True)
    )
