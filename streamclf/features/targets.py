"""Telling a label of rates or counts from one of classes."""

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.survey import Survey

_MOST_GRADES = 12  # Half stars from 0 to 5 are classes.
_LEAST_ROWS = 100


def refuse_quantities(survey: Survey, label: str, source_name: str) -> None:
    finite = np.isfinite(survey.numbers)
    values, which = np.unique(survey.numbers[finite], return_inverse=True)
    if len(values) <= 2 or not survey.is_numbers:
        return
    if (fractions := values[values % 1 != 0]).size:
        if len(values) <= _MOST_GRADES and not 0 <= values[0] <= values[-1] <= 1:
            return
        holds = f"fractions such as {fractions[0]:g}, so it is a rate or an amount"
    elif _are_counts(values, np.bincount(which, survey.counts[finite])):
        holds = f"whole numbers that grow rarer up to {values[-1]:g}, so it is a count"
    else:
        return
    raise StreamclfError(
        f"{source_name}: the label {label!r} holds {holds}, not a class. Give each outcome a row labelled 0 "
        f"or 1, with its count in a --weight column. If the values are classes, add --categorical {label}."
    )


def _are_counts(values: np.ndarray, rows: np.ndarray) -> bool:
    """Counts start at 0 or 1, peak early, and thin out until the largest is hardly seen."""
    peak, total = int(rows.argmax()), rows.sum()
    tail = rows[peak:]
    return bool(
        total >= _LEAST_ROWS
        and len(values) >= {0: 4, 1: 6}.get(values[0], np.inf)
        and len(tail) >= max(4, peak)
        and np.all(np.diff(tail) <= 4 * np.sqrt(tail[1:] + tail[:-1]))  # No rise beyond noise.
        and tail[-1] <= min(max(0.002 * total, 3), tail[0] / 20)
    )
