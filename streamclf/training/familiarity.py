"""What the columns looked like in training, and which of a later input's no longer do.

Both sides are judged by a few thousand rows, so that nothing is added to the work done for each row.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamclf.features.encoder import Encoder
from streamclf.features.hashing import missing_token
from streamclf.features.rows import Rows
from streamclf.reading import SAMPLE_ROWS, SLICE_ROWS, Batch
from streamclf.reading.names import folded
from streamclf.running.inputs import Input
from streamclf.running.job import Observer

_LEAST_ROWS = 20
_ROWS_TO_REPLACE = 1000  # A smaller update leaves the earlier record.
_ROWS_COUNTED = 4000
_SLICES_READ = 32
_TOKENS_PER_COLUMN = 256
_TOKENS_IN_ALL = 20_000


@dataclass(frozen=True)
class Look:
    """One column in a sample of the training rows."""

    missing: float  # A share of the rows.
    unseen: float  # The share of values outside `tokens` that is to be expected of more such rows.
    tokens: tuple[int, ...]  # The frequent values.

    @staticmethod
    def from_json(stored: Any) -> "Look":
        look = Look(stored["missing"], stored["unseen"], tuple(stored["tokens"]))
        are_tokens = all(type(token) is int and 0 <= token < 2**32 for token in look.tokens)
        if not (are_tokens and 0 <= look.missing <= 1 and 0 <= look.unseen <= 1):
            raise ValueError("not the look of a column")
        return look


def record_looks(data: Input, encoder: Encoder, earlier: dict[str, Look]) -> dict[str, Look]:
    rows = _first_rows(data, encoder, _ROWS_TO_REPLACE if earlier else _LEAST_ROWS)
    if rows is None:
        return earlier
    is_whole = data.source.sample().table.num_rows < SAMPLE_ROWS
    # An update may have skipped most of its files, and an index would scan them.
    if not is_whole and not earlier and (index := data.slice_index()):
        slices = np.unique(np.linspace(0, (index.rows - 1) // SLICE_ROWS, _SLICES_READ).astype(np.int64))
        rows = _thinned(index.take(slices).read(encoder.columns(labelled=False)), encoder, 1) or rows
    top = min(_TOKENS_PER_COLUMN, _TOKENS_IN_ALL // max(len(encoder.token_names), 1))
    looks = {}
    for name, (missing, tokens) in _columns(rows, encoder).items():
        unseen, frequent = 1.0, np.empty(0, np.uint32)
        steady = name not in earlier or earlier[name].tokens
        # A sample of a column that the file is sorted by says nothing of the rest.
        if steady and len(tokens) >= _LEAST_ROWS and (is_whole or not _comes_in_runs(tokens)):
            # Values that turn over, as advertisements do, show as a late half unlike the early one.
            early, late = np.array_split(tokens, 2)
            unseen, frequent = _share_outside(late, _frequent(early, top)), _frequent(tokens, top)
        looks[name] = Look(missing, unseen, tuple(frequent.tolist()) if unseen < 0.5 else ())
    return looks


def changed_columns(
    data: Input, encoder: Encoder, looks: dict[str, Look], observer: Observer
) -> list[dict[str, Any]]:
    """The columns that are now mostly missing or mostly unseen. The observer is told of each."""
    rows = _first_rows(data, encoder, _LEAST_ROWS) if looks else None
    changed = []
    for name, (missing, tokens) in _columns(rows, encoder).items() if rows else ():
        if (look := looks.get(name)) is None:
            continue
        if missing > 0.5 and missing > look.missing + 0.4:
            problem, share, usual, words = "missing", missing, look.missing, "missing"
        elif look.tokens and len(tokens) >= _LEAST_ROWS:
            share = _share_outside(tokens, np.array(look.tokens, np.uint32))
            problem, usual, words = "unseen", look.unseen, "new or rare"
            if 1 - share > (1 - usual) / 3:
                continue
        else:
            continue
        changed.append({"column": name, "problem": problem, "share": share, "training_share": usual})
        observer.note(
            f"Warning: {data.source.name}: the column {name!r} does not look as it did in training: "
            f"{share:.0%} of its first values are {words}, against {usual:.0%} then."
        )
    return changed


def _first_rows(data: Input, encoder: Encoder, least: int) -> Rows | None:
    if data.reading.since or data.reading.until:  # The first rows may lie outside that span.
        return None
    sample = data.source.sample()
    own = {folded(name): name for name in encoder.columns(labelled=False)}
    names = [own.get(folded(name), name) for name in sample.table.column_names]
    if sample.table.num_rows < least or not set(own.values()) <= set(names):
        return None
    return _thinned(replace(sample, table=sample.table.rename_columns(names)), encoder, least)


def _thinned(batch: Batch, encoder: Encoder, least: int) -> Rows | None:
    rows = encoder.encode(batch, labelled=False, skip_bad_rows=True)
    kept = np.flatnonzero(~rows.bad)
    return rows.take(kept[:: -(-len(kept) // _ROWS_COUNTED)]) if len(kept) >= least else None


def _columns(rows: Rows, encoder: Encoder) -> dict[str, tuple[float, np.ndarray]]:
    """Each column's share of missing cells and, if it holds categories, the tokens of its other cells."""
    none = np.empty(0, np.uint32)
    shares = np.isnan(rows.numbers).mean(axis=0).tolist()
    columns = {name: (share, none) for name, share in zip(encoder.number_names, shares, strict=True)}
    for name, source, tokens in zip(encoder.token_names, encoder.token_sources, rows.tokens.T, strict=True):
        if name == source or source not in columns:  # Of a time, only the blanks: it is meant to move on.
            filled = tokens != missing_token(name)
            columns[source] = (1 - float(filled.mean()), tokens[filled] if name == source else none)
    return columns


def _frequent(tokens: np.ndarray, top: int) -> np.ndarray:
    distinct, counts = np.unique(tokens, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")[:top]]


def _share_outside(tokens: np.ndarray, known: np.ndarray) -> float:
    return float(np.isin(tokens, known, invert=True).mean())


def _comes_in_runs(tokens: np.ndarray) -> bool:
    return bool(np.count_nonzero(tokens[1:] != tokens[:-1]) < 2 * len(np.unique(tokens)))
