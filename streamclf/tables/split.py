"""Divide a table's rows between files: one pass counts, and a second copies."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from streamclf.errors import StreamclfError, redacted
from streamclf.features.encoder import Encoder
from streamclf.features.roles import Roles
from streamclf.features.spec import Spec
from streamclf.reading import Piece
from streamclf.reading.names import positions
from streamclf.running.inputs import Data, Input, Path, files_behind
from streamclf.running.job import Observer, Reading, Running
from streamclf.running.roles import loose_roles
from streamclf.running.scheduler import Position
from streamclf.tables.allotting import AtRandom, ByGroup, ByTime, Way
from streamclf.tables.outputs import Outputs, output_names, output_paths
from streamclf.tables.unlabelled import one_class

WAYS = ("random", "stratified", "group", "time")
MAX_OUTPUTS = 32


def split(
    data: Data,
    output: Path | Sequence[Path] | None = None,
    ratios: str | Sequence[float] = "2:1:1",
    *,
    by: str | None = None,
    group: str | None = None,
    spec: Spec = Spec(),
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> dict[str, Any]:
    """Copy each row, unchanged and in order, to one of several files.

    `output` is a folder, or a path for each ratio. `by` is one of `WAYS`: by default "group" if a `group`
    column is given, and otherwise "random". `spec` names the label or the time.
    """
    group = group or (spec and spec.group) or None
    shares, by = _shares(ratios), by or ("group" if group else "random")
    if by not in WAYS:
        raise StreamclfError(f"--by {by!r} is not one of {', '.join(WAYS)}.")
    if (by == "group") != bool(group):
        raise StreamclfError("--by group goes with --group COLUMN, and no other way does. Give one way.")
    with (
        Input.open(data, spec, reading, running) as opened,
        output_paths(output, len(shares), opened.source) as paths,
    ):
        source, roles = opened.source, loose_roles(opened.source, spec, missing=reading.missing)
        outputs, way = Outputs.of(paths, source, files_behind(data)), _way(by, group, roles, opened)
        stream = partial(opened.scheduler.stream, parts=opened.parts(roles))
        census = _Census(way, observer)
        stream(partial(_count, deepcopy(way)), consume=census.add)
        if not census.rows:
            raise StreamclfError(f"{source.name}: has no rows{reading.why_none}.")
        sizes = way.settle(shares).tolist()
        if 0 in sizes:
            units = {"group": f"values of {way.column!r}", "time": f"times in {way.column!r}"}.get(by, "rows")
            raise StreamclfError(
                f"{source.name}: the {units} are too few or too uneven to give {paths[sizes.index(0)]} any "
                "rows. Choose other --ratios, or another way with --by."
            )
        with outputs.writing() as writers:
            render = partial(_render, way, outputs, census.sound if by == "random" else {})
            stream(render, consume=partial(census.write, writers))
    return {
        "rows": census.rows,
        "bad_rows": census.bad_rows,
        "by": by,
        "column": None if by == "random" else way.column,
        "seed": running.seed,
        "outputs": [
            {"name": name, "path": redacted(path), "rows": size, "share": size / census.rows, "target": share}
            for name, path, size, share in zip(
                output_names(len(paths)), paths, sizes, shares.tolist(), strict=True
            )
        ],
    }


@dataclass
class _Census:
    """Takes the results of both passes, in the pieces' order."""

    way: Way
    observer: Observer
    rows: int = 0
    bad_rows: int = 0
    share: float = 0.0
    written: int = 0
    sound: dict[Position, int] = field(default_factory=dict)  # The rows of each piece that has no bad ones.

    def add(self, summary: tuple[Any, Position, int, int, float]) -> None:
        counted, position, rows, bad_rows, share = summary
        self.way.add(counted, position)
        self.rows, self.bad_rows, self.share = self.rows + rows, self.bad_rows + bad_rows, self.share + share
        if not bad_rows:
            self.sound[position] = rows
        self.observer.progress("counting", self.share, self.rows)

    def write(self, writers: list[Callable[[Any], Any]], summary: tuple[list[Any], int]) -> None:
        for writer, rendered in zip(writers, summary[0], strict=True):
            writer(rendered)
        self.written += summary[1]
        self.observer.progress("writing", self.written / self.rows, self.written)


def _shares(ratios: str | Sequence[float]) -> np.ndarray:
    try:
        values = [float(each) for each in (ratios.split(":") if isinstance(ratios, str) else ratios)]
    except ValueError:
        values = []
    if not 2 <= len(values) <= MAX_OUTPUTS or min(values) <= 0 or not math.isfinite(sum(values)):
        raise StreamclfError(
            f"--ratios {ratios} is not 2 to {MAX_OUTPUTS} numbers above 0, such as 2:1:1 or 0.8:0.2."
        )
    return np.array(values) / sum(values)


def _way(by: str, group: str | None, roles: Roles, opened: Input) -> Way:
    source, seed = opened.source, opened.running.seed
    if group:
        return ByGroup(source.columns[positions(source.columns, [group], source.name)[0]], seed)
    if by == "random":
        return AtRandom(source.columns[0], "", seed)
    if by == "stratified":
        if not roles.class_column:
            raise StreamclfError("--by stratified needs the classes. Name their column with --label.")
        return AtRandom(roles.label, roles.label, seed)
    clock = opened.clock(roles)
    if clock.time is None:
        raise StreamclfError(f"--by time needs one time column, not {len(clock.times)}. Name it with --time.")
    return ByTime(clock.time, opened.encoder(Encoder(clock), labelled=False))


def _count(way: Way, piece: Piece, position: Position) -> tuple[Any, Position, int, int, float]:
    batch = piece.read([way.column])
    keys, rows = way.keys(batch)
    return way.count(keys), position, len(rows), batch.table.num_rows - len(rows), piece.share


def _render(
    way: Way, outputs: Outputs, keyless: dict[Position, int], piece: Piece, position: Position
) -> tuple[list[Any], int]:
    """A `keyless` piece has so many rows, all of one class, so it need not be parsed again."""
    if position in keyless:
        keys, rows = one_class(keyless[position]), np.arange(keyless[position])
    else:
        keys, rows = way.keys(piece.read([way.column]))
    chosen = way.outputs(keys, position)
    by_output = [rows.compress(chosen == number) for number in range(len(outputs.paths))]
    return outputs.render(piece, by_output), len(rows)
