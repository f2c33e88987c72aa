"""Whether a file is in the order of a time column."""

import numpy as np

from streamclf.features.timepatterns import UNREADABLE

_ROWS_COMPARED = 600
_LEAST_ROWS = 20
_LEAST_MOVED = 10  # Rows that differ from the commonest time. A handful could be in order by chance.
_MOST_DISORDER = 0.04  # About what one row in twenty makes, if it is put anywhere.


def disorder(seconds: np.ndarray) -> float | None:
    """The share of pairs of rows that go against the times' rise or fall, or None if there is no such order.

    Pairs from all over count alike, so neither stragglers nor jitter between neighbours hide an order.
    """
    present = seconds[seconds > UNREADABLE]
    if len(present) < max(_LEAST_ROWS, 0.9 * len(seconds)):
        return None
    times = present[:: -(-len(present) // _ROWS_COMPARED)]
    if len(times) - np.unique(times, return_counts=True)[1].max() < _LEAST_MOVED:
        return None
    is_less = times[:, None] < times
    rising, unequal = np.count_nonzero(np.triu(is_less)), np.count_nonzero(is_less)
    share = min(rising, unequal - rising) / unequal
    return float(share) if share <= _MOST_DISORDER else None
