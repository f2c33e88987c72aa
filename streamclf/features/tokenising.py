"""From the spans of text and list columns to their tokens, and back to names."""

from collections.abc import Sequence

import numpy as np

from streamclf.features.hashing import missing_token, seeds_of
from streamclf.features.items import MAX_CELL_ITEMS, Items, item_hash, offsets_of, salted
from streamclf.features.segments import signed
from streamclf.features.splitting import Spans
from streamclf.features.vocabulary import Vocabulary
from streamclf.features.words import mixed
from streamclf.jit import kernel

MAX_CELL_WORDS = MAX_CELL_ITEMS // 2  # Each but the first gives a pair too.

_NO_VALUES = np.empty(0, np.float32)
_PAIR = np.uint64(0xD6E8FEB86659FD93)


def tokenise(columns: Sequence[Spans], names: tuple[str, ...], texts: int) -> Items:
    """The first `texts` columns are text: a cell has its words, and then each word's pair with the next."""
    counts = [
        np.clip(2 * own.counts - 1, 0, MAX_CELL_ITEMS - 1)
        if at < texts
        else own.counts.clip(max=MAX_CELL_ITEMS)
        for at, own in enumerate(columns)
    ]
    items = Items.allocate(offsets_of(sum(counts[1:], counts[0])))
    items.values.fill(1)
    places = items.offsets[:-1].copy()
    for at, (own, seed) in enumerate(zip(columns, seeds_of(names), strict=True)):
        values = _NO_VALUES if own.values is None else own.values
        _fill(own.offsets, own.edges, own.data, values, seed, at, at < texts, places, *items.arrays[1:])
    return items


def cell_tokens(items: Items, column: int, name: str) -> np.ndarray:
    """uint32 (rows,): a token for the whole of each list, the same however the list was written."""
    tokens = np.full(len(items.offsets) - 1, missing_token(name), np.uint32)
    _hash_cells(items.offsets, items.tokens, items.columns, column, tokens)
    return tokens


def item_texts(spans: Spans, name: str, is_text: bool, tokens: np.ndarray) -> list[str]:
    """The word, pair or item behind each of `tokens`, all of which this column has."""
    items = tokenise([spans], (name,), is_text)
    first = np.full(len(tokens) + 1, len(items.tokens))
    np.minimum.at(first, Vocabulary.numbering(tokens).codes(items.tokens), np.arange(len(items.tokens)))
    rows = np.searchsorted(items.offsets, first[:-1], "right") - 1
    words = spans.counts[rows].clip(max=MAX_CELL_WORDS if is_text else MAX_CELL_ITEMS)
    are_pairs, places = np.divmod(first[:-1] - items.offsets[rows], words)
    starts = spans.offsets[rows] + places
    return [" ".join(spans.texts(*own)) for own in zip(starts, starts + 1 + are_pairs, strict=True)]


@kernel
def _fill(
    offsets: np.ndarray,
    edges: np.ndarray,
    data: np.ndarray,
    given: np.ndarray,
    seed: np.uint64,
    column: int,
    paired: bool,
    places: np.ndarray,
    tokens: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
) -> None:
    """Write one column's items of each row at its entry of `places`, and move that on."""
    one, most = np.uint64(1), MAX_CELL_WORDS if paired else MAX_CELL_ITEMS
    for row in range(len(places)):
        at, before, first = np.uint64(places[row]), np.uint64(0), np.uint64(offsets[row])
        count = min(offsets[row + 1] - offsets[row], most)
        for item in range(first, first + np.uint64(count)):
            state = item_hash(data, signed(edges[item, 0]), signed(edges[item, 1]))
            tokens[at], columns[at] = salted(state, seed), column
            if len(given):
                values[at] = given[item]
            if paired and item > first:
                pair = at + np.uint64(count - 1)
                tokens[pair], columns[pair] = salted(before * _PAIR + state, seed), column
            at, before = at + one, state
        places[row] += max(2 * count - 1, 0) if paired else count


@kernel
def _hash_cells(
    offsets: np.ndarray, tokens: np.ndarray, columns: np.ndarray, column: int, cells: np.ndarray
) -> None:
    for row in range(len(cells)):
        state = np.uint64(0)
        for item in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            state += np.uint64(tokens[item]) * np.uint64(columns[item] == column)
        cells[row] = mixed(state) >> np.uint64(32) if state else cells[row]
