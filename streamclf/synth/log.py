"""Draw a log from a world, block by block, and write it."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from streamclf.errors import StreamclfError, suggestion
from streamclf.running.job import Observer
from streamclf.synth.avazu import AVAZU
from streamclf.synth.criteo import CRITEO
from streamclf.synth.files import Format, open_table
from streamclf.synth.keyed_random import KeyedRandom
from streamclf.synth.numeric import NUMERIC
from streamclf.synth.shop import SHOP
from streamclf.synth.world import Columns, Timetable, World

SHAPES = {"avazu": AVAZU, "criteo": CRITEO, "shop": SHOP, "numeric": NUMERIC}

_THREADS = 2
_TRUTH = "true_probability"
_BILLION = 10**9


@dataclass(frozen=True)
class LogSummary:
    rows: int
    click_rate: float
    # The log loss of the true probabilities on these rows. They include effects that no column shows, so a
    # model comes near this floor but does not reach it.
    floor: float


def write_log(
    path: str | os.PathLike[str],
    shape: str = "avazu",
    rows: int = 1_000_000,
    seed: int = 0,
    *,
    draw: int = 0,
    first_day: int = 0,
    days: int | None = None,
    label: bool = True,
    truth_column: bool = False,
    truth_path: str | os.PathLike[str] | None = None,
    block_rows: int = 50_000,
    observer: Observer = Observer(),
) -> LogSummary:
    """Write a synthetic click log in time order, in constant memory. Equal arguments give equal files.

    Args:
        path: Ends in `.csv`, `.tsv` or `.txt` (the shape's own delimiter), with or without `.gz`, or in
            `.parquet`.
        shape: "avazu" (ten days, with a header), "criteo" (seven days, without one), "shop" (ten days
            of searches, with text and lists) or "numeric" (20 numbers).
        rows: How many rows to write.
        seed: Picks the world: its sites, ads and users, and their effects.
        draw: Picks the rows from that world. `draw=1` gives a test file for the same days.
        first_day: Counted from 0. `first_day=10, days=1` gives the day after a default Avazu-shaped log.
        days: How many days the rows cover; by default, as many as the real log.
        label: Whether to write the label. The other columns are the same either way.
        truth_column: Whether to add `true_probability` as the last column.
        truth_path: A second file to hold only `true_probability`, row for row, under a header.
        block_rows: How many rows are drawn at a time. It does not change them.
        observer: Hears of the progress after each block.
    """
    if shape not in SHAPES:
        raise StreamclfError(f"No shape {shape!r}.{suggestion(shape, SHAPES)} Choose {' or '.join(SHAPES)}.")
    layout = SHAPES[shape]
    days = layout.days if days is None else days
    for name, value, least in (("rows", rows, 1), ("days", days, 1), ("first_day", first_day, 0)):
        if value < least:
            raise StreamclfError(f"{name} is {value}, but must be at least {least}.")
    if truth_path is not None and os.path.abspath(truth_path) == os.path.abspath(path):
        raise StreamclfError(f"{path}: the true probabilities need a file other than the log.")

    formats = {name: style for name, style in layout.formats.items() if label or name != layout.label}
    truth = {_TRUTH: Format.BILLIONTHS}
    tables = [(path, formats | truth if truth_column else formats, layout.header)]
    if truth_path is not None:
        tables.append((truth_path, truth, True))

    # Logs that differ in size or period share no rows, even if the caller leaves `draw` alone.
    random = KeyedRandom(f"draw {draw} of {rows} rows over {days} days from {first_day} in world {seed}")
    done, clicks, loss = 0, 0, 0.0
    with ExitStack() as stack:
        appenders = [
            stack.enter_context(open_table(os.fspath(target), written, layout.delimiter, header))
            for target, written, header in tables
        ]
        for columns in _blocks(
            World(layout, seed), Timetable(rows, first_day, days, random), random, block_rows
        ):
            for append in appenders:
                append(columns)
            clicked, probability = columns[layout.label], columns[_TRUTH] / _BILLION
            clicks += int(clicked.sum())
            loss -= float(np.log(np.where(clicked, probability, 1 - probability)).sum())
            done += len(clicked)
            observer.progress("writing", done / rows, done)
    return LogSummary(rows, clicks / rows, loss / rows)


def _blocks(world: World, timetable: Timetable, random: KeyedRandom, block_rows: int) -> Iterator[Columns]:
    """The log's blocks in order, drawn a few ahead of the writer."""

    def block(start: int) -> Columns:
        traffic = timetable.traffic(start, min(start + block_rows, timetable.rows))
        columns = world.columns(traffic)
        # Labels are drawn from the probability as it is written, not from a more exact one.
        billionths = (world.probability(columns, traffic) * _BILLION).round().clip(1, _BILLION - 1)
        clicked = random["click"].chance(traffic.row, billionths / _BILLION)
        return columns | {world.shape.label: clicked.astype(np.int64), _TRUTH: billionths.astype(np.int64)}

    pending: deque[Future[Columns]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, timetable.rows, block_rows):
            pending.append(pool.submit(block, start))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
