"""The world that a log is drawn from: when rows happen, its columns, and the true click probability.

That probability is a logistic function of several kinds of effect.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from streamclf.synth.files import BLANK, Columns, Format
from streamclf.synth.keyed_random import Floats, Ints, KeyedRandom

_BURST_SHARE = 0.2
# Bursts are interleaved with other traffic. With these figures they have from one row to about fifty.
_WINDOW_ROWS = 2000
_BURSTS_PER_WINDOW = 80

PAGE_ROWS = 8

_RANK = 4
_DRIFT_HOURS = 96  # After this long, the drifting part of an effect is new.
_PILOT_ROWS = 60_000


@dataclass(frozen=True)
class Traffic:
    """Consecutive rows of a log, before they have any columns."""

    row: Ints  # A key that no other row has.
    visit: Ints  # A key shared by the rows of one burst.
    in_burst: NDArray[np.bool_]
    hour: Ints  # Since the start of day 0.
    page: Ints  # A key shared by a run of up to PAGE_ROWS rows, as of one page of results.
    place: Ints  # In that run, from 0.


class Timetable:
    """Spreads `rows` rows over whole days, in time order, with more of them by day than by night."""

    def __init__(self, rows: int, first_day: int, days: int, random: KeyedRandom) -> None:
        self.rows = rows
        self._random = random
        self._hours = np.arange(24 * first_day, 24 * (first_day + days))
        volume = 1 + 0.45 * np.cos((self._hours - 11) * (2 * np.pi / 24))
        self._ends = (rows * np.cumsum(volume)[:-1] / volume.sum()).round()

    def traffic(self, start: int, stop: int) -> Traffic:
        random, position = self._random, np.arange(start, stop)
        hour = self._hours[np.searchsorted(self._ends, position, side="right")]
        row = random["row"].key(position)
        in_burst = random["in burst"].chance(row, _BURST_SHARE)
        place = random["place"].zipf(row, _BURSTS_PER_WINDOW, 0.8)
        burst = random["burst"].key(hour, position // _WINDOW_ROWS, place)
        page, place = np.divmod(position, PAGE_ROWS)
        return Traffic(row, np.where(in_burst, burst, row), in_burst, hour, random["page"].key(page), place)


def current_holder(random: KeyedRandom, rank: Ints, ranks: int, hour: Ints, lifetime_hours: int) -> Ints:
    """Who holds each popularity rank at `hour`. Users and campaigns come and go, each at its own moment."""
    return rank + ranks * ((hour + random.below(rank, lifetime_hours)) // lifetime_hours)


@dataclass(frozen=True)
class Shape:
    """A log's layout, how its columns are drawn, and which of them move the click probability."""

    formats: Mapping[str, Format]  # The written columns, in order.
    label: str
    delimiter: str
    header: bool
    days: int
    click_rate: float
    # Gives every written column but the label, the hidden "user", and any others that the effects name.
    draw: Callable[[KeyedRandom, Traffic], Columns]
    strengths: Mapping[str, float]  # Each kind of effect's standard deviation, in logits.
    categories: Mapping[str, float] = field(default_factory=dict)  # With an effect per value, and its size.
    quantities: Sequence[str] = ()  # Columns with a smooth effect.
    low_rank: Sequence[str] = ()  # Every two of these interact through latent vectors.
    thresholds: Sequence[Mapping[str, int]] = ()  # A step where each of a few columns is above its cut.
    triples: Sequence[tuple[str, str, str]] = ()  # An effect per combination of three values.
    drifting: Sequence[str] = ()  # Columns whose effects wander from day to day.
    smooth: Sequence[tuple[str, ...]] = ()  # A product of waves, one in each of a few columns of thousandths.


def _main(random: KeyedRandom, shape: Shape, columns: Columns, traffic: Traffic) -> Floats:
    total = np.zeros(len(traffic.row))
    for name, size in shape.categories.items():
        total += size * random[name].normal(columns[name])
    for name in shape.quantities:
        slope, bend, if_blank = random[name].normal(np.arange(3))
        level = np.log1p(np.maximum(columns[name], 0))
        total += np.where(columns[name] == BLANK, 0.5 * if_blank, 0.3 * slope * level + bend / (1 + level))
    return total


def _low_rank(random: KeyedRandom, shape: Shape, columns: Columns, traffic: Traffic) -> Floats:
    total = np.zeros(len(traffic.row))
    for factor in range(_RANK):
        earlier = np.zeros_like(total)
        for name in shape.low_rank:
            loading = random[name][factor].normal(columns[name])
            total += earlier * loading
            earlier += loading
    return total


def _threshold(random: KeyedRandom, shape: Shape, columns: Columns, traffic: Traffic) -> Floats:
    total = np.zeros(len(traffic.row))
    signs = random.choice(np.arange(len(shape.thresholds)), (-1, 1), (1, 1))
    for sign, cuts in zip(signs, shape.thresholds, strict=True):
        total += sign * np.all([columns[name] > cut for name, cut in cuts.items()], axis=0)
    return total


def _smooth(random: KeyedRandom, shape: Shape, columns: Columns, traffic: Traffic) -> Floats:
    total = np.zeros(len(traffic.row))
    for names in shape.smooth:
        stretches, phases = random["*".join(names)].normal(np.arange(2 * len(names))).reshape(2, -1)
        waves = zip(names, np.exp(0.3 * stretches) / 1000, 3 * phases, strict=True)
        total += np.prod([1.4 * np.sin(columns[name] * pace + phase) for name, pace, phase in waves], axis=0)
    return total


def _three_way(random: KeyedRandom, shape: Shape, columns: Columns, traffic: Traffic) -> Floats:
    total = np.zeros(len(traffic.row))
    for names in shape.triples:
        total += random.normal(random["*".join(names)].key(*(columns[name] for name in names)))
    return total


def _drift(random: KeyedRandom, shape: Shape, columns: Columns, traffic: Traffic) -> Floats:
    total = np.zeros(len(traffic.row))
    period, elapsed = np.divmod(traffic.hour, _DRIFT_HOURS)
    # Turning from one draw to the next, and not interpolating, keeps the variance steady.
    angle = np.arange(_DRIFT_HOURS) * (np.pi / 2 / _DRIFT_HOURS)
    fading, rising = np.cos(angle)[elapsed], np.sin(angle)[elapsed]
    for name in shape.drifting:
        now = random[name].key(columns[name]) + period
        total += fading * random.normal(now) + rising * random.normal(now + 1)
    return total


def _user(random: KeyedRandom, shape: Shape, columns: Columns, traffic: Traffic) -> Floats:
    return random.normal(columns["user"])


def _burst(random: KeyedRandom, shape: Shape, columns: Columns, traffic: Traffic) -> Floats:
    """The rows of a burst share a mood, which says nothing about the user's later visits."""
    return traffic.in_burst * random.normal(traffic.visit)


def _appeal(random: KeyedRandom, shape: Shape, columns: Columns, traffic: Traffic) -> Floats:
    """What the shape works out for itself."""
    return columns["appeal"].astype(np.float64)


_EFFECTS: dict[str, Callable[[KeyedRandom, Shape, Columns, Traffic], Floats]] = {
    "main": _main,
    "low rank": _low_rank,
    "threshold": _threshold,
    "smooth": _smooth,
    "three-way": _three_way,
    "drift": _drift,
    "user": _user,
    "burst": _burst,
    "appeal": _appeal,
}


class World:
    """The sites, ads and users of one seed, and what each does to the click probability.

    A few frequent values decide much of a skewed log, so the effects are scaled on a pilot sample: every seed
    then has the shape's click rate and mix of effects.
    """

    def __init__(self, shape: Shape, seed: int) -> None:
        self.shape = shape
        self._random = KeyedRandom(f"world {seed}")
        pilot = Timetable(_PILOT_ROWS, 0, shape.days, self._random["pilot"]).traffic(0, _PILOT_ROWS)
        effects = self._effects(self.columns(pilot), pilot)
        self._scales = {name: shape.strengths[name] / effect.std() for name, effect in effects.items()}
        self._intercept = _intercept_for(shape.click_rate, self._combined(effects))

    def columns(self, traffic: Traffic) -> Columns:
        return self.shape.draw(self._random["columns"], traffic)

    def probability(self, columns: Columns, traffic: Traffic) -> Floats:
        return expit(self._intercept + self._combined(self._effects(columns, traffic)))

    def _effects(self, columns: Columns, traffic: Traffic) -> dict[str, Floats]:
        return {
            name: _EFFECTS[name](self._random[name], self.shape, columns, traffic)
            for name in self.shape.strengths
        }

    def _combined(self, effects: dict[str, Floats]) -> Floats:
        return np.sum([self._scales[name] * effect for name, effect in effects.items()], axis=0)


def _intercept_for(click_rate: float, logits: Floats) -> float:
    """Newton's method, from the answer for logits that do not vary."""
    intercept = np.log(click_rate / (1 - click_rate)) - logits.mean()
    for _ in range(6):
        probability = expit(intercept + logits)
        intercept -= (probability.mean() - click_rate) / (probability * (1 - probability)).mean()
    return float(intercept)
