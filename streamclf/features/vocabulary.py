"""A column's frequent values: finding them in bounded memory, and the level that each is coded as."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streamclf import modelfile
from streamclf.jit import kernel

OTHER = "(other)"
PRIOR_ROWS = 20  # A value's rate is drawn towards its column's as if by so many rows, before grouping.


@dataclass(frozen=True)
class Vocabulary:
    """The values, most frequent first, and then "other" for every rare or unseen one.

    Levels count from 0, which holds the most frequent value. "Other" is the last level, and may have no rows.
    """

    names: tuple[str, ...]  # (values,); as first written, and "" for a missing cell
    tokens: np.ndarray  # uint32 (values,)
    counts: np.ndarray  # int64 (values + 1,); rows
    positives: np.ndarray  # int64 (values + 1,); rows of the last class
    levels: np.ndarray  # int64 (values + 1,); several values share a level once they are grouped

    @staticmethod
    def of(
        names: Sequence[str], tokens: np.ndarray, counts: np.ndarray, positives: np.ndarray
    ) -> "Vocabulary":
        """From values in any order. `counts` and `positives` end with those of all other values."""
        order = np.lexsort((tokens, -counts[:-1]))
        whole = np.append(order, len(order))
        named = tuple(names[index] for index in order)
        return Vocabulary(named, tokens[order], counts[whole], positives[whole], np.arange(len(whole)))

    @staticmethod
    def numbering(tokens: np.ndarray, names: Sequence[str] = ()) -> "Vocabulary":
        """Uncounted: it only codes each of `tokens` as its place among them."""
        places = np.arange(len(tokens) + 1)
        return Vocabulary(tuple(names) or ("",) * len(tokens), tokens, 0 * places, 0 * places, places)

    @property
    def size(self) -> int:
        """The number of levels."""
        return int(self.levels[-1]) + 1

    def codes(self, tokens: np.ndarray) -> np.ndarray:
        """int64: the level of each token."""
        codes = np.empty(len(tokens), np.int64)
        _look_up(*self._index, self.size - 1, np.array(tokens, np.uint32), codes)
        return codes

    def folded(self, top: int, coverage: float = 1.0, min_count: int = 1) -> "Vocabulary":
        """Keep at most `top` values, of `min_count` rows or more, and no more than reach `coverage`."""
        counts = self.counts[:-1]
        needed = np.cumsum(counts) - counts < coverage * self.counts.sum()
        kept = min(top, int(np.count_nonzero(needed & (counts >= min_count))))
        counts, positives = (np.append(a[:kept], a[kept:].sum()) for a in (self.counts, self.positives))
        return Vocabulary(self.names[:kept], self.tokens[:kept], counts, positives, np.arange(kept + 1))

    def grouped(self, groups: int) -> "Vocabulary":
        """Join values with like rates into at most `groups` levels, besides "other", by Ward's criterion."""
        if len(self.names) <= groups:
            return self
        prior = (self.positives.sum() + 0.5) / (self.counts.sum() + 1)
        rates = (self.positives[:-1] + PRIOR_ROWS * prior) / (self.counts[:-1] + PRIOR_ROWS)
        order = np.argsort(rates, kind="stable")
        rows, effects = self.counts[order], np.log(rates / (1 - rates))[order]
        starts = np.arange(len(order))
        while len(starts) > groups:
            sizes = np.add.reduceat(rows, starts)
            means = np.add.reduceat(rows * effects, starts) / sizes
            costs = np.diff(means) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1])
            # While very many are left, a hundredth of them are joined at a time.
            joined = np.argsort(costs, kind="stable")[: 1 + (len(starts) - groups) // 100]
            starts = np.delete(starts, 1 + joined)
        group = np.searchsorted(starts, np.argsort(order), side="right") - 1
        rank = np.argsort(np.argsort(np.unique(group, return_index=True)[1]))
        return replace(self, levels=np.append(rank[group], groups))

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """The tokens in order, their levels, where each bucket starts, and the shift to a token's bucket."""
        order, bits = np.argsort(self.tokens), len(self.tokens).bit_length() + 2
        starts = np.searchsorted(self.tokens[order], np.arange((1 << bits) + 1) << (32 - bits))
        return self.tokens[order], self.levels[order], starts, 32 - bits


def vocabulary_arrays(vocabularies: Sequence[Vocabulary]) -> dict[str, np.ndarray]:
    """For a model file, every column's values end to end."""
    if not vocabularies:
        return {}
    names = [name.encode(errors="replace") for each in vocabularies for name in each.names]
    return {
        "value_sizes": np.array([len(each.names) for each in vocabularies], np.int64),
        "value_tokens": np.concatenate([each.tokens for each in vocabularies]),
        "value_facts": np.hstack([[each.counts, each.positives, each.levels] for each in vocabularies]),
        "value_text": np.frombuffer(b"".join(names), np.uint8),
        "value_offsets": np.cumsum([0, *map(len, names)], dtype=np.int64),
    }


def restore_vocabularies(arrays: dict[str, np.ndarray], columns: int) -> tuple[Vocabulary, ...]:
    if "value_sizes" not in arrays:
        return ()
    sizes = modelfile.take(arrays, "value_sizes", np.int64, (columns,)).tolist()
    tokens = modelfile.take(arrays, "value_tokens", np.uint32, (sum(sizes),))
    facts = modelfile.take(arrays, "value_facts", np.int64, (3, len(tokens) + columns))
    text = modelfile.take(arrays, "value_text", np.uint8, (None,)).tobytes()
    offsets = modelfile.take(arrays, "value_offsets", np.int64, (len(tokens) + 1,)).tolist()
    names = tuple(text[offsets[k] : offsets[k + 1]].decode(errors="replace") for k in range(len(tokens)))
    vocabularies, start = [], 0
    for column, size in enumerate(sizes):
        own = facts[:, start + column : start + column + size + 1]
        if min(sizes) < 0 or own.min() < 0 or not own[2].max() == own[2, -1] <= size:
            raise modelfile.damaged("a column's levels make no sense")
        vocabularies.append(Vocabulary(names[start : start + size], tokens[start : start + size], *own))
        start += size
    return tuple(vocabularies)


@kernel
def _look_up(
    known: np.ndarray,
    levels: np.ndarray,
    starts: np.ndarray,
    shift: int,
    other: int,
    tokens: np.ndarray,
    codes: np.ndarray,
) -> None:
    for row in range(len(tokens)):
        bucket, code = np.int64(tokens[row]) >> shift, other
        for place in range(starts[bucket], starts[bucket + 1]):
            if known[place] == tokens[row]:
                code = levels[place]
        codes[row] = code


@dataclass(frozen=True)
class HeavyHitters:
    """The mergeable form of the Misra-Gries summary.

    It holds at most `capacity` tokens, among them all that are in over 1 / (capacity + 1) of the rows.
    """

    capacity: int
    tokens: np.ndarray  # uint32, ascending
    counts: np.ndarray  # int64; each is short of the truth by at most `error`
    error: int = 0
    total: int = 0  # Of the tokens that were counted.

    @staticmethod
    def of(tokens: np.ndarray, capacity: int) -> "HeavyHitters":
        return HeavyHitters(capacity, *np.unique(tokens, return_counts=True), 0, len(tokens))._trimmed()

    def __add__(self, other: "HeavyHitters") -> "HeavyHitters":
        tokens = np.concatenate([self.tokens, other.tokens])
        order = np.argsort(tokens, kind="stable")
        tokens, starts = np.unique(tokens[order], return_index=True)
        counts = np.add.reduceat(np.concatenate([self.counts, other.counts])[order], starts)
        error, total = self.error + other.error, self.total + other.total
        return HeavyHitters(self.capacity, tokens, counts, error, total)._trimmed()

    def candidates(self, top: int, min_count: int) -> np.ndarray:
        """The tokens that could be among the `top` most frequent, with `min_count` rows or more."""
        return self.tokens[self.counts + self.error >= max(self._largest(top), min_count)]

    def _largest(self, rank: int) -> int:
        return int(np.partition(self.counts, -rank)[-rank]) if rank <= len(self.counts) else 0

    def _trimmed(self) -> "HeavyHitters":
        cut = self._largest(self.capacity + 1)
        kept = self.counts > cut
        return replace(self, tokens=self.tokens[kept], counts=self.counts[kept] - cut, error=self.error + cut)
