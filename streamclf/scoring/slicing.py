"""Break a measurement down by a column, in bounded memory.

Every row has an int64 key. When there are too many keys they are merged into those of a coarser grain. More
rows can only call for a coarser grain, so the slices do not depend on where the pieces were cut.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamclf.features.cells import Column, as_text, cell_text, whole
from streamclf.features.hashing import hash_column, missing_token
from streamclf.features.inference import guess_role
from streamclf.features.notation import Notation
from streamclf.features.numbers import parse_numbers
from streamclf.features.roles import Roles
from streamclf.features.times import UNREADABLE, read_times
from streamclf.metrics import Standings
from streamclf.reading.names import folded
from streamclf.reading.source import Batch

MAX_SLICES = 64
FREQUENT = 20
RANGES = 10
_BLANK, _OTHER = np.iinfo(np.int64).max, np.iinfo(np.int64).max - 1
_TIME_UNITS = ("h", "D", "M", "Y", "100Y", "10000Y")


@dataclass(frozen=True, eq=False)
class Slicer:
    column: str
    notation: Notation
    spelling: str  # The column's name in `notation`.

    def keys(self, batch: Batch) -> np.ndarray:
        raise NotImplementedError

    def cells(self, batch: Batch) -> Column:
        return self.notation.prepared(batch, [self.column]).table.column(self.column)

    def numbers(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        return parse_numbers(self.cells(batch), self.notation.number_rules(self.spelling, batch.style))

    def coarsened(self, keys: np.ndarray, grain: int) -> np.ndarray:
        return keys

    def name(self, key: int, grain: int, example: str) -> str:
        """`example` is one of the slice's cells."""
        raise NotImplementedError

    def fitted(self, keys: np.ndarray, grain: int) -> tuple[np.ndarray, int]:
        """The keys at the finest grain, from `grain` on, that leaves few enough."""
        while len(np.unique(coarse := self.coarsened(keys, grain))) > MAX_SLICES:
            grain += 1
        return coarse, grain


@dataclass(frozen=True, eq=False)
class _ByValue(Slicer):
    frequent: np.ndarray

    def keys(self, batch: Batch) -> np.ndarray:
        tokens = hash_column(
            self.cells(batch), self.column, self.notation.token_rules(self.spelling, batch.style)
        )
        return np.where(tokens == missing_token(self.column), _BLANK, tokens.astype(np.int64))

    def coarsened(self, keys: np.ndarray, grain: int) -> np.ndarray:
        return np.where(np.isin(keys, self.frequent) | (keys == _BLANK), keys, _OTHER) if grain else keys

    def name(self, key: int, grain: int, example: str) -> str:
        return example


@dataclass(frozen=True, eq=False)
class _ByRange(Slicer):
    edges: np.ndarray

    def keys(self, batch: Batch) -> np.ndarray:
        values, has_text = self.numbers(batch)
        ranges = np.searchsorted(self.edges, values)
        return np.where(has_text, _OTHER, np.where(np.isnan(values), _BLANK, ranges))

    def name(self, key: int, grain: int, example: str) -> str:
        ends = ["-inf", *(f"{edge:.12g}" for edge in self.edges), "inf"]
        return f"({ends[key]}, {ends[key + 1]}]"


@dataclass(frozen=True, eq=False)
class _ByTime(Slicer):
    time_format: str

    def keys(self, batch: Batch) -> np.ndarray:
        rules = self.notation.number_rules(self.spelling, batch.style)
        times = read_times(self.cells(batch), self.time_format, rules)
        absent = np.where(times.clocks == UNREADABLE, _OTHER, _BLANK)
        return times.per_row(np.where(times.clocks > UNREADABLE, times.clocks, absent))

    def coarsened(self, keys: np.ndarray, grain: int) -> np.ndarray:
        if grain == len(_TIME_UNITS):
            return np.maximum(keys, _OTHER)
        periods = np.where(keys < _OTHER, keys, 0).astype("M8[s]").astype(f"M8[{_TIME_UNITS[grain]}]")
        return np.where(keys < _OTHER, periods.astype("M8[s]").astype(np.int64), keys)

    def name(self, key: int, grain: int, example: str) -> str:
        return str(np.array(key, "M8[s]").astype(f"M8[{_TIME_UNITS[grain] if grain else 'm'}]"))


def choose_slicer(column: str, sample: Batch, roles: list[Roles]) -> Slicer:
    """By the role that a model gives the column, or else the one that its cells suggest."""
    own = [
        (each.notation, name, role)
        for each in roles
        for name, role, _ in each.describe()
        if role != "ignored" and folded(name) == folded(column)
    ]
    notation, spelling, known = own[-1] if own else (Notation(per_file=True), column, None)
    by_value = _ByValue(column, notation, spelling, np.empty(0))
    cells = whole(by_value.cells(sample))
    guess = guess_role(column, cells, None)
    role = known or guess.role
    if role == "time":
        formats = {folded(name): time_format for each in roles for name, time_format in each.times}
        return _ByTime(column, notation, spelling, formats.get(folded(column), guess.time_format))
    keys, counts = np.unique(by_value.keys(sample), return_counts=True)
    top = np.argsort(-counts, kind="stable")[:FREQUENT]
    # Whole numbers of which a few fill most rows are more likely codes than quantities.
    if len(keys) > (FREQUENT if role == "numeric" else MAX_SLICES) and role != "categorical":
        values, has_text = by_value.numbers(sample)
        values = values[np.isfinite(values)]
        if len(values) and (role == "numeric" or (not has_text.any() and counts[top].sum() < len(cells) / 2)):
            edges = np.unique(np.quantile(values, np.arange(1, RANGES) / RANGES, method="lower"))
            return _ByRange(column, notation, spelling, edges)
    return _ByValue(column, notation, spelling, keys[top])


@dataclass(frozen=True, eq=False)
class Slices:
    """A summary that adds up."""

    slicer: Slicer
    grain: int
    standings: dict[int, Standings]
    examples: dict[int, str]

    @staticmethod
    def of(
        slicer: Slicer, batch: Batch, used: np.ndarray, measure: Callable[[np.ndarray], Standings]
    ) -> "Slices":
        """`measure` summarises the rows of `batch` at some places, all of which are among the `used`."""
        distinct, which = np.unique(slicer.keys(batch)[used], return_inverse=True)
        coarse, grain = slicer.fitted(distinct, 0)
        keys, slice_of = np.unique(coarse, return_inverse=True)
        numbers = slice_of.astype(np.uint8)[which]  # Bytes get a radix sort.
        groups = np.split(used[np.argsort(numbers, kind="stable")], np.cumsum(np.bincount(numbers)))[:-1]
        cells = slicer.cells(batch)
        standings, examples = {}, {}
        for key, places in zip(keys.tolist(), groups, strict=True):
            standings[key] = measure(places)
            examples[key] = cell_text(as_text(whole(cells.slice(int(places[0]), 1))), 0)
        return Slices(slicer, grain, standings, examples)

    def __add__(self, other: "Slices") -> "Slices":
        keys = np.array([*self.standings, *other.standings], np.int64)
        keys, grain = self.slicer.fitted(keys, max(self.grain, other.grain))
        merged: dict[int, Standings] = {}
        for key, each in zip(
            keys.tolist(), [*self.standings.values(), *other.standings.values()], strict=True
        ):
            merged[key] = merged[key] + each if key in merged else each
        examples = other.examples | self.examples
        return Slices(self.slicer, grain, merged, {key: examples.get(key, "") for key in merged})

    def named(self) -> list[tuple[str, Standings]]:
        """Times and ranges in their order, and values from the most frequent."""

        def rank(key: int) -> tuple[Any, ...]:
            by_size = isinstance(self.slicer, _ByValue) and key < _OTHER
            return (-self.standings[key].rows, self.examples[key]) if by_size else (key, "")

        def name(key: int) -> str:
            special = {_BLANK: "(blank)", _OTHER: "(other)"}
            return special.get(key) or self.slicer.name(key, self.grain, self.examples[key])

        return [(name(key), self.standings[key]) for key in sorted(self.standings, key=rank)]
