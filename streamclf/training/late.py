"""Find where a log's labels stop being complete: its latest positives may not have arrived yet.

The positives in each ten minutes are compared with what the log's own history leads one to expect at that
hour and weekday. The last day may have any rate of its own, so that a real fall is followed. Only a shortfall
within it counts: a sudden one, as when a feed is down, or one that grows towards the end, as with a delay.
"""

import numpy as np

from streamclf.features.rows import NO_TIME
from streamclf.models.history import joined

BIN, HOUR, DAY = 600, 3600, 86_400  # Seconds.
LEAST_DEVIANCE = 24.0  # About five standard errors.
USUAL_SPREAD, LEAST_SPREAD = 0.15, 0.03  # Of the log of an hour's rate, beyond chance.
OUTAGE, SUDDEN_FALL = 0.05, 0.6  # The most of the expected positives that each has.
LONGEST_FALL, LONGEST_WAIT = 12 * HOUR, 18 * HOUR
MEAN_DELAYS = 60 * 2 ** np.arange(0, 9.6, 0.25)  # From a minute to twelve hours.
DELAYS_TO_WAIT = 4.5  # After so many mean delays, 99% of the positives have come.


def counts_by_time(times: np.ndarray, positive: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """float64 (bins, 3): each bin's start, rows and positives. Weights are scaled to the effective rows."""
    known = times != NO_TIME
    weight = np.ones(len(times)) if weight is None else weight.astype(np.float64)
    weight = (weight * weight.sum() / max(np.sum(weight**2), 1e-300))[known]
    return joined(np.column_stack([times[known] // BIN * BIN, weight, weight * positive[known]]))


def complete_until(counts: np.ndarray) -> int | None:
    """The time from which positives are implausibly few, if there is one."""
    if len(counts) < 2 or not counts[:, 2].any():
        return None
    expected, trust = _expected(counts)
    _, outage = _step(counts[:, 0], counts[:, 2] * trust, expected * trust, OUTAGE, np.inf)
    found = [_shortfall(counts)]
    if outage is not None:  # Next to no positives, for any length of time, and perhaps a delay before that.
        found += [outage, _shortfall(counts[counts[:, 0] < outage])]
    return min((time for time in found if time is not None), default=None)


def next_day_ratio(counts: np.ndarray) -> float | None:
    """How the rate usually changes from the log's last weekday to the next, if its history can tell."""
    days = (counts[:, 0] // DAY - counts[-1, 0] // DAY).astype(np.intp)
    today, tomorrow = (counts[(days < 0) & (days % 7 == step), 1:].sum(axis=0) for step in (0, 1))
    if not tomorrow[1]:
        return 1.0
    if not today[1]:
        return None
    ratio = tomorrow[1] / tomorrow[0] / (today[1] / today[0])
    return float(ratio) if np.log(ratio) ** 2 > 9 * (1 / today[1] + 1 / tomorrow[1]) else 1.0


def _shortfall(counts: np.ndarray) -> int | None:
    """Within the last day."""
    if len(counts) < 2 or not counts[:, 2].any():
        return None
    expected, trust = _expected(counts)
    end = counts[-1, 0] + min(np.median(np.diff(counts[-12:, 0])), DAY)
    day = counts[:, 0] >= end - DAY
    starts, seen, expected = counts[day, 0], (counts[:, 2] * trust)[day], (expected * trust)[day]
    if len(starts) < 2 or not seen.any():
        return None
    ages = (end + counts[-1, 0]) / 2 - starts  # From the middle of each bin.
    arrived = 1 - np.exp(-ages / MEAN_DELAYS[:, None])
    gains = 2 * (np.log(arrived) @ seen - seen.sum() * np.log(arrived @ expected / expected.sum()))
    sudden_gain, sudden = _step(starts, seen, expected, SUDDEN_FALL, LONGEST_FALL)
    if gains.max() <= max(LEAST_DEVIANCE, sudden_gain):
        return sudden
    # The longest delay within two standard errors: to wait too long costs less than not long enough.
    wait = min(DELAYS_TO_WAIT * MEAN_DELAYS[gains > gains.max() - 4].max(), LONGEST_WAIT)
    return int(starts[np.clip(np.count_nonzero(ages > wait), 1, len(starts) - 1)])


def _step(
    starts: np.ndarray, seen: np.ndarray, expected: np.ndarray, most: float, longest: float
) -> tuple[float, int | None]:
    """The deviance, and the time, of the plainest lasting drop to at most `most` of the rate before."""
    sides = [np.array([np.cumsum(own)[:-1], np.cumsum(own[::-1])[-2::-1]]) for own in (seen, expected)]
    before, after = rates = sides[0] / sides[1]
    gains = 2 * np.sum(sides[0] * np.log(np.maximum(rates * expected.sum() / seen.sum(), 1e-300)), axis=0)
    gains *= (after <= most * before) & (starts[-1] - starts[1:] < longest)
    if gains.max() <= LEAST_DEVIANCE:
        return 0.0, None
    return gains.max(), int(starts[max(1, gains.argmax())])  # The bin before may hold its first minutes.


def _expected(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's expected positives, and how much of their evidence stands, given how hours vary anyway."""
    starts, rows, positives = counts.T
    earlier = starts <= starts[-1] - DAY
    expected = rows * positives.sum() / rows.sum()
    hours = np.unique(starts // HOUR, return_inverse=True)[1]
    spread = USUAL_SPREAD
    if positives[earlier].any():
        expected = rows * positives[earlier].sum() / rows[earlier].sum()
        for period in (starts // HOUR % 24, starts // DAY % 7):
            expected *= _ratios(period.astype(np.intp), positives * earlier, expected * earlier)
    if np.ptp(starts[earlier] if earlier.any() else [0]) >= 3 * DAY:
        days = np.unique(starts // DAY, return_inverse=True)[1]
        usual = expected * _ratios(days, positives * earlier, expected * earlier)
        seen, usual = (np.bincount(hours, own * earlier) for own in (positives, usual))
        excess = np.sum((seen - usual) ** 2 - usual) / np.sum(usual**2)
        spread = max(LEAST_SPREAD, np.sqrt(max(excess, 0)))
    return expected, 1 / (1 + spread**2 * np.bincount(hours, expected)[hours])


def _ratios(levels: np.ndarray, positives: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """For each bin, its level's positives over those expected, shrunk towards 1."""
    prior = USUAL_SPREAD**-2
    return ((np.bincount(levels, positives) + prior) / (np.bincount(levels, expected) + prior))[levels]
