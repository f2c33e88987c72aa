"""In which direction a column acts: its mean part of the logit, by value or by range."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streamclf.features.design import MISSING
from streamclf.features.encoder import Encoder
from streamclf.features.labels import label_order
from streamclf.features.rows import Rows
from streamclf.features.vocabulary import OTHER

MOST_VALUES, RANGES = 10, 8


@dataclass(frozen=True)
class Grouping:
    by: str  # The feature, which for a time is its hour.
    names: list[str]
    groups: np.ndarray  # (rows,); places in `names`
    ordered: bool  # Whether the names have an order of their own.

    def effects(self, parts: np.ndarray) -> list[tuple[str, list[float]]]:
        """Each group's mean part, and the ends of its middle 80%. Unordered groups come highest first."""
        grouped = ((name, parts[self.groups == place]) for place, name in enumerate(self.names))
        found = [(name, [own.mean(), *np.quantile(own, (0.1, 0.9))]) for name, own in grouped if len(own)]
        return found if self.ordered else sorted(found, key=lambda pair: -pair[1][0])


def grouping(column: str, encoder: Encoder, rows: Rows, written: Rows | None) -> Grouping | None:
    """None for text, a list or a vector. `written` are some rows with the cells that name the values."""
    roles = encoder.roles
    if column in roles.numeric + roles.integer:
        place = encoder.number_names.index(column)
        numbers = rows.numbers[:, place].astype(np.float64) + encoder.offsets[place]
        if column in roles.numeric or written is None or not _is_code(numbers):
            return _by_number(column, numbers)
    if column not in encoder.token_sources or written is None:
        return None
    field = encoder.token_sources.index(column)
    if column in dict(roles.times):  # An hour's name needs no cell.
        written = rows
    tokens, counts = np.unique(rows.tokens[:, field], return_counts=True)
    known, first = np.unique(written.tokens[~written.bad, field], return_index=True)
    frequent = tokens[np.argsort(-counts, kind="stable")]
    frequent = frequent[np.isin(frequent, known)][: 24 if written is rows else MOST_VALUES]
    places = np.flatnonzero(~written.bad)[first[np.searchsorted(known, frequent)]]
    names = [name or MISSING for name in encoder.value_names(written.kept, field, frequent, places)]
    order = sorted(range(len(names)), key=lambda at: label_order(names[at]))
    groups = np.full(len(rows), len(names))
    for place, at in enumerate(order):
        groups[rows.tokens[:, field] == frequent[at]] = place
    return Grouping(
        encoder.token_names[field], [*(names[at] for at in order), OTHER], groups, written is rows
    )


def _is_code(numbers: np.ndarray) -> bool:
    """Whole numbers are shown by value if there are many, and yet a few of them fill most rows."""
    counts = np.sort(np.unique(numbers, return_counts=True)[1])
    return len(counts) > MOST_VALUES and 2 * counts[-MOST_VALUES:].sum() > len(numbers)


def _by_number(column: str, numbers: np.ndarray) -> Grouping:
    present = np.sort(numbers[~np.isnan(numbers)])
    starts = np.unique(present)
    if len(starts) > MOST_VALUES:
        starts = np.unique(present[np.arange(RANGES) * len(present) // RANGES])
    bounds = pairwise([*np.searchsorted(present, starts), len(present)])
    ends = [dict.fromkeys(map(_shown, present[[first, stop - 1]])) for first, stop in bounds]
    groups = np.where(np.isnan(numbers), len(starts), np.searchsorted(starts, numbers, "right") - 1)
    return Grouping(column, [*map(" to ".join, ends), MISSING], groups, True)


def _shown(number: float) -> str:
    return f"{number:,.0f}" if 1e3 <= abs(number) < 1e12 else f"{number:.3g}"
