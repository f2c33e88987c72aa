"""Recognise data by its content, whatever it is called."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from hashlib import blake2b

import numpy as np
from isal.isal_zlib import crc32

from streamclf.features.encoder import Encoder
from streamclf.features.times import parse_instant
from streamclf.reading import Piece
from streamclf.reading.files import InputFile
from streamclf.reading.opening import FileSource
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.running.scheduler import Position
from streamclf.training.history import History
from streamclf.training.store import PieceEncoder

WINDOW_BYTES = 1 << 20
WINDOWS = 64  # Read by one task. Every training records its files, so of a larger one it reads only so many.


def digest(value: object) -> str:
    return blake2b(repr(value).encode(), digest_size=8).hexdigest()


def checksums(arrays: Iterable[np.ndarray]) -> list[int]:
    return [crc32(np.ascontiguousarray(array).data) for array in arrays]


def unseen(data: Input, history: History, observer: Observer) -> tuple[Input | None, list[str]]:
    """The input without the files that are in `history`, if any is left, and the records of those left."""
    source, reading = data.source, data.reading
    if not isinstance(source, FileSource):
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


def exact_fingerprint(data: Input, encoder: Encoder) -> str:
    """Of every byte of the files, or of every row of a table."""
    if isinstance(data.source, FileSource):
        stretches = [
            (file, range(start, min(start + WINDOWS * WINDOW_BYTES, file.size), WINDOW_BYTES))
            for file in data.source.files
            for start in range(0, file.size, WINDOWS * WINDOW_BYTES)
        ]
        return digest(data.scheduler.map(_read_windows, stretches))
    pieces: list[list[int]] = []
    summarise = partial(_piece_checksums, PieceEncoder(encoder, data.reading.skip_bad_rows))
    data.scheduler.stream(summarise, data.parts(encoder.roles), pieces.append)
    return digest(pieces)


def _fingerprint(file: InputFile) -> str:
    last, count = max(file.size - WINDOW_BYTES, 0), min(-(-file.size // WINDOW_BYTES), WINDOWS)
    return _read_windows((file, [last * number // max(count - 1, 1) for number in range(count)]))


def _read_windows(stretch: tuple[InputFile, Iterable[int]]) -> str:
    file, starts = stretch
    found = [file.size]
    with file.open() as stream:
        for start in starts:
            stream.seek(start)
            found.append(crc32(stream.read(WINDOW_BYTES)))
    return digest(found)


def _piece_checksums(encoder: PieceEncoder, piece: Piece, position: Position) -> list[int]:
    return checksums(encoder.encode(piece).arrays.values())
