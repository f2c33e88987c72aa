"""Leave out what a model has learned: whole files, known by their content, and then rows."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from hashlib import blake2b

import numpy as np
from isal.isal_zlib import crc32

from streamclf.errors import StreamclfError
from streamclf.features.rows import Rows
from streamclf.features.times import parse_instant
from streamclf.models.fingerprints import MARGIN_SLICES
from streamclf.models.history import History, Overlap, iso
from streamclf.reading import SLICE_ROWS
from streamclf.reading.files import InputFile
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.running.spill import Spill
from streamclf.training.order import STRAY_SHARE, slice_count
from streamclf.training.state import Config
from streamclf.training.store import SpillStore, Store, Written, spill_rows, summarise_blocks

SLICES_AT_ONCE, BLOCKS_AT_ONCE = 256, 64
LEAST_SAMPLED = 10  # Rows whose keys are on record, to judge the others by.
WINDOW_BYTES = 1 << 20
WINDOWS = 64  # Read by one task. Every training records its files, so of a larger one it reads only so many.


def digest(value: object) -> str:
    return blake2b(repr(value).encode(), digest_size=8).hexdigest()


def unseen(data: Input, history: History, observer: Observer) -> tuple[Input | None, list[str]]:
    """The input without the files that are in `history`, if any is left, and the records of those left."""
    source, reading = data.source, data.reading
    if not source.files:
        return data, []
    selection = ""
    if reading.selects:
        times = [time and parse_instant(time) for time in (reading.since, reading.until)]
        selection = "-" + digest((times, reading.sample and (reading.sample, data.running.seed)))
    marks, known = data.scheduler.map(_fingerprint, source.files), set(history.files)
    new = [known.isdisjoint((mark, mark + selection)) for mark in marks]
    if skipped := [file.name for file, wanted in zip(source.files, new, strict=True) if not wanted]:
        more = f" and {len(skipped) - 3:,} more" * (len(skipped) > 3)
        observer.note(f"Skipping {', '.join(skipped[:3])}{more}: already learned by this model.")
        if not any(new):
            return None, []
        data = replace(data, source=source.only(new))
    return data, [mark + selection for mark, wanted in zip(marks, new, strict=True) if wanted]


def unlearned_rows(config: Config, store: Store, spill: Spill, allow_overlap: bool) -> Store:
    """The store without the rows that the model has learned. Refuses rows of which it cannot tell which."""
    history, scheduler, count = config.history, config.data.scheduler, slice_count(store.rows)
    starts = range(0, count, SLICES_AT_ONCE)
    blocks = [
        np.arange(max(at - MARGIN_SLICES, 0), min(at + SLICES_AT_ONCE + MARGIN_SLICES, count))
        for at in starts
    ]
    overlaps = summarise_blocks(store.read, blocks, partial(_overlap, history, count), scheduler)
    overlap = sum(overlaps, Overlap())
    all_suspects = not allow_overlap and _are_all_learned(history, overlap, config.data.source.name)
    if not (learned := overlap.matched + all_suspects * overlap.suspects):
        return store
    config.observer.note(f"Skipping {learned:,} rows: already learned by this model.")
    kept, write = (
        SpillStore("reading", config.observer),
        partial(_spill_rest, history, count, all_suspects, spill),
    )
    for first in range(0, len(blocks), BLOCKS_AT_ONCE):
        for written in summarise_blocks(store.read, blocks[first : first + BLOCKS_AT_ONCE], write, scheduler):
            kept.add(written)
    return kept


def _are_all_learned(history: History, overlap: Overlap, source: str) -> bool:
    """Of the suspects: True if all were learned, False if next to none were, and otherwise a refusal."""
    copies, sampled = history.copies(overlap), overlap.suspects * history.fingerprints.sampled_share
    if not history.span:
        if not copies:
            return False
        raise StreamclfError(
            f"{source}: the model has learned about {copies:,} of these rows, in another order. "
            "Leave them out, or give --allow-overlap to learn them again."
        )
    is_on_record = sampled >= LEAST_SAMPLED and not history.fingerprints.unrecorded
    if not copies and (is_on_record or overlap.inside <= STRAY_SHARE * overlap.rows):
        return False
    if is_on_record and copies >= overlap.suspects * (0.95 - 2 / sampled**0.5):
        return True
    first, last = history.span
    raise StreamclfError(
        f"The model has learned {iso(first)} to {iso(last)}, and the new rows overlap that. "
        f"Give --since {iso(last + 1)} to learn only later rows, or --allow-overlap to learn them all."
    )


def _compare(
    history: History, count: int, rows: Rows, slices: np.ndarray
) -> tuple[slice, np.ndarray, np.ndarray, Overlap]:
    """The block's own rows, which lie between its margins, and how they compare."""
    start = (-slices[0] % SLICES_AT_ONCE) * SLICE_ROWS
    own = slice(start, start + SLICES_AT_ONCE * SLICE_ROWS)
    return own, *history.compare(rows, bool(slices[0] == 0), bool(slices[-1] == count - 1), own)


def _overlap(history: History, count: int, rows: Rows, slices: np.ndarray) -> Overlap:
    return _compare(history, count, rows, slices)[-1]


def _spill_rest(
    history: History, count: int, all_suspects: bool, spill: Spill, rows: Rows, slices: np.ndarray
) -> Written:
    own, matched, suspects, _ = _compare(history, count, rows, slices)
    rest = rows.take(own.start + np.flatnonzero(~(matched | (suspects & all_suspects))))
    return spill_rows(spill, rest, f"new-{slices[0]}", min(len(slices) / count, 1), False)


def _fingerprint(file: InputFile) -> str:
    last, count = max(file.size - WINDOW_BYTES, 0), min(-(-file.size // WINDOW_BYTES), WINDOWS)
    mark = read_windows((file, [last * number // max(count - 1, 1) for number in range(count)]))
    return digest((mark, file.partition.values)) if file.partition.values else mark


def read_windows(stretch: tuple[InputFile, Iterable[int]]) -> str:
    file, starts = stretch
    found = [file.size]
    with file.open() as stream:
        for start in starts:
            stream.seek(start)
            found.append(crc32(stream.read(WINDOW_BYTES)))
    return digest(found)
