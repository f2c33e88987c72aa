"""What the columns looked like in training, and which of a later input's no longer do.

Both sides are judged by a few thousand rows, so that nothing is added to the work done for each row.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamclf.features.encoder import Encoder
from streamclf.features.hashing import missing_token
from streamclf.features.rows import Rows

LEAST_ROWS = 20
_LEAST_NUMBERS = 200
_SHIFT = 8  # As from another unit, or another column.
_ROWS_TO_REPLACE = 1000  # A smaller update leaves the earlier record.
_ROWS_COUNTED = 4000
_TOKENS_PER_COLUMN = 256
_TOKENS_IN_ALL = 20_000


@dataclass(frozen=True)
class Baseline:
    """One column in a sample of the training rows."""

    missing: float  # A share of the rows.
    unseen: float  # The share of values outside `tokens` that is to be expected of more such rows.
    tokens: tuple[int, ...]  # The frequent values.
    quartiles: tuple[float, ...] = ()  # The lower and the upper, of a number that does not drift.
    shares: tuple[float, ...] = ()  # Of each of `tokens` among the values, if they were recorded.

    @staticmethod
    def from_json(stored: Any) -> "Baseline":
        baseline = Baseline(
            stored["missing"],
            stored["unseen"],
            tuple(stored["tokens"]),
            tuple(map(float, stored.get("quartiles", ()))),
            tuple(map(float, stored.get("shares", ()))),
        )
        are_tokens = all(type(token) is int and 0 <= token < 2**32 for token in baseline.tokens)
        if not (
            are_tokens
            and len(baseline.quartiles) in (0, 2)
            and len(baseline.shares) in (0, len(baseline.tokens))
            and all(0 <= share <= 1 for share in baseline.shares)
            and 0 <= baseline.missing <= 1
            and 0 <= baseline.unseen <= 1
        ):
            raise ValueError("not the look of a column")
        return baseline


def record_baselines(
    rows: Rows, is_whole: bool, encoder: Encoder, earlier: dict[str, Baseline]
) -> dict[str, Baseline]:
    """`rows` come from all over the input, in its order, and may be the whole of it."""
    if np.count_nonzero(~rows.bad) < (_ROWS_TO_REPLACE if earlier else LEAST_ROWS):
        return earlier
    rows = _thinned(rows)
    top = min(_TOKENS_PER_COLUMN, _TOKENS_IN_ALL // max(len(encoder.token_names), 1))
    baselines, quartiles = {}, _quartiles(rows, encoder)
    first, last = (_quartiles(rows.take(half), encoder) for half in np.array_split(np.arange(len(rows)), 2))
    quartiles = {
        n: own
        for n, own in quartiles.items()
        if own[0] < own[1] and n in first and n in last and not _has_shifted(first[n], last[n], 1.3)
    }
    for name, (missing, tokens) in _columns(rows, encoder).items():
        unseen = 1.0
        steady = name not in earlier or earlier[name].tokens
        # A sample of a column that the file is sorted by says nothing of the rest.
        if steady and len(tokens) >= LEAST_ROWS and (is_whole or not _comes_in_runs(tokens)):
            # Values that turn over, as advertisements do, show as a late half unlike the early one.
            early, late = np.array_split(tokens, 2)
            unseen = _share_outside(late, _frequent(early, top)[0])
        frequent, shares = (tuple(own.tolist()) for own in _frequent(tokens, top if unseen < 0.5 else 0))
        baselines[name] = Baseline(missing, unseen, frequent, quartiles.get(name, ()), shares)
    return baselines


def compare_columns(rows: Rows, encoder: Encoder, baselines: dict[str, Baseline]) -> list[dict[str, Any]]:
    rows, changed = _thinned(rows), []
    quartiles = _quartiles(rows, encoder)
    for name, (missing, tokens) in _columns(rows, encoder).items():
        if (baseline := baselines.get(name)) is None:
            continue
        found = None
        if missing > 0.5 and missing > baseline.missing + 0.4:
            found = "missing", missing, baseline.missing
        elif baseline.tokens and len(tokens) >= LEAST_ROWS:
            share = _share_outside(tokens, np.array(baseline.tokens, np.uint32))
            found = ("unseen", share, baseline.unseen) if 1 - share <= (1 - baseline.unseen) / 3 else None
        elif (
            baseline.quartiles
            and name in quartiles
            and _has_shifted(baseline.quartiles, quartiles[name], _SHIFT)
        ):
            numbers = rows.numbers[:, encoder.number_names.index(name)]
            found = (
                "shifted",
                float(np.mean((numbers < baseline.quartiles[0]) | (numbers > baseline.quartiles[1]))),
                0.5,
            )
        if found:
            changed.append(
                {"column": name, **dict(zip(("problem", "share", "training_share"), found, strict=True))}
            )
    return changed


def complaint(change: dict[str, Any]) -> str:
    words = {"missing": "missing", "unseen": "new or rare", "shifted": "outside the training quartiles"}
    return (
        f"the column {change['column']!r} does not look as it did in training: {change['share']:.0%} of its "
        f"values are {words[change['problem']]}, against {change['training_share']:.0%} then"
    )


def _quartiles(rows: Rows, encoder: Encoder) -> dict[str, tuple[float, ...]]:
    """The lower and upper one of each numeric column, if they differ or the column is constant."""
    found: dict[str, tuple[float, ...]] = {}
    for name, column in zip(encoder.number_names, rows.numbers.T, strict=True):
        if (
            name in encoder.roles.numeric
            and len(known := np.sort(column[np.isfinite(column)])) >= _LEAST_NUMBERS
        ):
            low, high = float(known[len(known) // 4]), float(known[len(known) * 3 // 4])
            found |= {name: (low, high)} if low < high or known[0] == known[-1] else {}
    return found


def _has_shifted(before: tuple[float, ...], after: tuple[float, ...], times: float) -> bool:
    """Whether the middle half of the values has moved by so many `times` its width, or grown or shrunk so."""
    narrow, wide = sorted(high - low for low, high in (before, after))
    return wide > times * narrow or abs(sum(after) - sum(before)) / 2 > times * (before[1] - before[0])


def _thinned(rows: Rows) -> Rows:
    kept = np.flatnonzero(~rows.bad)
    return rows.take(kept[:: -(-len(kept) // _ROWS_COUNTED)])


def _columns(rows: Rows, encoder: Encoder) -> dict[str, tuple[float, np.ndarray]]:
    """Each column's share of missing cells and, if it holds categories, the tokens of its other cells."""
    none = np.empty(0, np.uint32)
    shares = np.isnan(rows.numbers).mean(axis=0).tolist()
    columns = {
        name: (share, none)
        for name, share in zip(encoder.number_names, shares, strict=True)
        if name in encoder.number_sources
    }
    for name, source, tokens in zip(encoder.token_names, encoder.token_sources, rows.tokens.T, strict=True):
        if name == source or source not in columns:  # Of a time, only the blanks: it is meant to move on.
            filled = tokens != missing_token(name)
            columns[source] = (1 - float(filled.mean()), tokens[filled] if name == source else none)
    return columns


def _frequent(tokens: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """The most frequent, and their shares."""
    distinct, counts = np.unique(tokens, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:top]
    return distinct[order], (counts[order] / len(tokens)).round(5)


def _share_outside(tokens: np.ndarray, known: np.ndarray) -> float:
    return float(np.isin(tokens, known, invert=True).mean())


def _comes_in_runs(tokens: np.ndarray) -> bool:
    return bool(np.count_nonzero(tokens[1:] != tokens[:-1]) < 2 * len(np.unique(tokens)))
