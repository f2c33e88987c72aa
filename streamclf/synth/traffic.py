"""When rows happen, and which of them come in one burst from one user."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamclf.synth.dice import Dice, Ints

_BURST_SHARE = 0.2
# Bursts are interleaved with other traffic. With these figures they have from one row to about fifty.
_WINDOW_ROWS = 2000
_BURSTS_PER_WINDOW = 80


@dataclass(frozen=True)
class Traffic:
    """Consecutive rows of a log, before they have any columns."""

    row: Ints  # A key that no other row has.
    visit: Ints  # A key shared by the rows of one burst.
    in_burst: NDArray[np.bool_]
    hour: Ints  # Since the start of day 0.


class Timetable:
    """Spreads `rows` rows over whole days, in time order, with more of them by day than by night."""

    def __init__(self, rows: int, first_day: int, days: int, dice: Dice) -> None:
        self.rows = rows
        self._dice = dice
        self._hours = np.arange(24 * first_day, 24 * (first_day + days))
        volume = 1 + 0.45 * np.cos((self._hours - 11) * (2 * np.pi / 24))
        self._ends = (rows * np.cumsum(volume)[:-1] / volume.sum()).round()

    def traffic(self, start: int, stop: int) -> Traffic:
        dice, position = self._dice, np.arange(start, stop)
        hour = self._hours[np.searchsorted(self._ends, position, side="right")]
        row = dice["row"].key(position)
        in_burst = dice["in burst"].chance(row, _BURST_SHARE)
        place = dice["place"].zipf(row, _BURSTS_PER_WINDOW, 0.8)
        burst = dice["burst"].key(hour, position // _WINDOW_ROWS, place)
        return Traffic(row, np.where(in_burst, burst, row), in_burst, hour)


def current_holder(dice: Dice, rank: Ints, ranks: int, hour: Ints, lifetime_hours: int) -> Ints:
    """Who holds each popularity rank at `hour`. Users and campaigns come and go, each at its own moment."""
    return rank + ranks * ((hour + dice.below(rank, lifetime_hours)) // lifetime_hours)
