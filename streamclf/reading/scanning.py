"""One parallel pass over plain text, which finds the edges of pieces and of slices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamclf.reading.layout import TextFile, row_too_long
from streamclf.reading.options import MAX_ROW_BYTES
from streamclf.reading.source import SLICE_ROWS, ParallelMap
from streamclf.reading.spans import place_of_offset, quote_left_open

_PIECES_PER_RANGE = 4
_LOCAL_READ_BYTES = 2 << 20  # Small enough to be scanned while it is still in the processor's cache.
_REMOTE_READ_BYTES = 8 << 20
# Which rows start a slice is known only once all earlier rows are counted, so a range reports every row's
# length. Scanning in waves of about this many rows bounds the lengths that are held.
_WAVE_ROWS = 8_000_000


@dataclass(frozen=True)
class Marks:
    """What is kept of the scan of one file. Slices are counted from the first row of the first file."""

    rows: int
    piece_edges: np.ndarray  # (pieces + 1,)
    heads: np.ndarray  # (slices that start in this file, 2): start and stop of the first row of each.
    screened: bool  # Whether no line needs a closer look.


@dataclass(frozen=True)
class _Range:
    """The lines that start from `start` up to `stop`."""

    file: TextFile
    start: int
    stop: int
    quoted: bool = False


@dataclass(frozen=True)
class _Rows:
    first_end: int
    lengths: np.ndarray | None  # Of the later rows, in the narrowest type. None if no row ends here.
    quoted: bool  # Whether the range ends inside quotes.
    overlong: bool  # The scan stopped at a line longer than the limit.
    flagged: bool


def scan(files: Sequence[TextFile], piece_bytes: int, parallel_map: ParallelMap) -> list[Marks]:
    step = piece_bytes * _PIECES_PER_RANGE
    ranges = [
        [_Range(file, start, min(start + step, file.size)) for start in range(file.start, file.size, step)]
        for file in files
    ]
    results = _in_waves([each for of_file in ranges for each in of_file], parallel_map)
    marks = []
    rows = 0
    for file, of_file in zip(files, ranges, strict=True):
        marks.append(_mark(file, zip(of_file, results, strict=False), rows, piece_bytes))
        rows += marks[-1].rows
    return marks


def _in_waves(ranges: list[_Range], parallel_map: ParallelMap) -> Iterator[_Rows]:
    wave: list[_Range] = []
    rows = 0
    for each in ranges:
        wave.append(each)
        rows += (each.stop - each.start) // max(each.file.row_bytes, 1)
        if rows >= _WAVE_ROWS or each is ranges[-1]:
            yield from parallel_map(_scan_range, wave)
            wave, rows = [], 0


def _mark(
    file: TextFile, results: Iterator[tuple[_Range, _Rows]], rows_before: int, piece_bytes: int
) -> Marks:
    rows, last_end, quoted, screened = 0, file.start, False, True
    piece_edges = [file.start]
    heads = [np.empty((0, 2), np.int64)]
    for scanned, found in results:
        if quoted:  # The range was scanned on the guess that it starts outside quotes.
            found = _scan_range(replace(scanned, quoted=True))
        quoted, screened = found.quoted, screened and not (found.flagged or found.quoted)
        if found.lengths is not None:
            edges = np.empty(len(found.lengths) + 2, np.int64)
            edges[:2] = last_end, found.first_end - last_end
            edges[2:] = found.lengths
            if edges[1:].max() > MAX_ROW_BYTES:
                row = np.argmax(edges[1:] > MAX_ROW_BYTES)
                raise row_too_long(place_of_offset(file, int(edges[: row + 1].sum())))
            np.cumsum(edges, out=edges)
            first = -(rows_before + rows) % SLICE_ROWS
            heads.append(np.column_stack((edges[first:-1:SLICE_ROWS], edges[first + 1 :: SLICE_ROWS])))
            rows, last_end = rows + len(edges) - 1, int(edges[-1])
            while piece_edges[-1] + piece_bytes <= last_end:
                piece_edges.append(int(edges[np.searchsorted(edges, piece_edges[-1] + piece_bytes)]))
        if found.overlong or (quoted and scanned.stop - last_end > MAX_ROW_BYTES):
            raise row_too_long(place_of_offset(file, last_end))
    if quoted:
        raise quote_left_open(file, last_end)
    if piece_edges[-1] < last_end:
        piece_edges.append(last_end)
    # A last row with no line end was scanned with one added.
    return Marks(
        rows, np.minimum(piece_edges, file.size), np.minimum(np.concatenate(heads), file.size), screened
    )


def _scan_range(scanned: _Range) -> _Rows:
    file, quoted, overlong, flagged = scanned.file, scanned.quoted, False, False
    read_bytes = _LOCAL_READ_BYTES if file.text.file.local else _REMOTE_READ_BYTES
    buffer = bytearray(min(read_bytes, 2 * (scanned.stop - scanned.start)) + 1)  # Room for a last line end.
    lengths = []
    first_end = last_end = -1
    with file.text.file.open() as stream:
        at, stop = (_line_start(stream, file, offset) for offset in (scanned.start, scanned.stop))
        while at < stop and not overlong:
            stream.seek(at)
            size = stream.readinto(memoryview(buffer)[: min(len(buffer) - 1, stop - at)])
            if at + size == file.size:
                buffer[size] = ord("\n")
                size += 1
            ends, whole_lines, quoted, flags = file.layout.screen.rows(memoryview(buffer)[:size], quoted)
            flagged |= len(flags) > 0
            if len(ends):
                if first_end < 0:
                    first_end = last_end = at + int(ends[0])
                steps = np.empty_like(ends)
                steps[0] = at + int(ends[0]) - last_end
                np.subtract(ends[1:], ends[:-1], out=steps[1:])
                lengths.append(steps)
                last_end = at + int(ends[-1])
            at += whole_lines
            if not whole_lines:
                overlong = len(buffer) > MAX_ROW_BYTES
                buffer = bytearray(2 * len(buffer))
    if not lengths:
        return _Rows(first_end, None, quoted, overlong, flagged)
    joined = np.concatenate(lengths)
    return _Rows(first_end, joined[1:].astype(np.min_scalar_type(joined.max())), quoted, overlong, flagged)


def _line_start(stream: Any, file: TextFile, offset: int) -> int:
    """The first start of a line at or after `offset`. Gives up past the longest row that is allowed."""
    if offset in (file.start, file.size):
        return offset
    at, size = offset - 1, 1 << 12
    stream.seek(at)
    while at - offset <= MAX_ROW_BYTES and (block := stream.read(size)):
        line_ends = [found for found in (block.find(b"\n"), block.find(b"\r")) if found >= 0]
        if line_ends:
            return at + min(line_ends) + 1
        at, size = at + len(block), min(2 * size, 1 << 20)
    return at
