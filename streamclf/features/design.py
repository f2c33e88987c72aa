"""The design matrix of an exact model: a term for each number, and dummy codes for each category."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamclf import modelfile
from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.labels import label_order
from streamclf.features.rows import NO_LABEL, Rows
from streamclf.features.vocabulary import Vocabulary, restore_vocabularies, vocabulary_arrays

MAX_TERMS = 2000
LARGEST = 1e100  # Beyond it a number counts as missing, as infinity does: its square could overflow.
MISSING = "(missing)"


def _present(numbers: np.ndarray) -> np.ndarray | None:
    """Which numbers are usable, or None if all are."""
    if not numbers.size or -LARGEST <= numbers.min() <= numbers.max() <= LARGEST:
        return None
    return np.abs(numbers) <= LARGEST


@dataclass(frozen=True)
class Survey:
    """What the labelled rows hold, as far as the design depends on it."""

    encoder: Encoder
    labels: frozenset[str]
    levels: tuple[dict[int, str], ...]  # For each token column, its values' names by token.
    rows: int
    present: np.ndarray  # int64 (numbers,)
    sums: np.ndarray  # float64 (2, numbers): of the numbers that are present and of 1, over the trials.
    words: Counter[str]  # As in `Rows`.

    @staticmethod
    def of(encoder: Encoder, rows: Rows) -> "Survey":
        used = np.flatnonzero(rows.label != NO_LABEL)
        levels = []
        for field in range(rows.tokens.shape[1]):
            tokens, first = np.unique(rows.tokens[used, field], return_index=True)
            tokens, first = tokens[: MAX_TERMS + 2], first[: MAX_TERMS + 2]
            names = encoder.value_names(rows.kept, field, tokens, used[first])
            levels.append(dict(zip(tokens.tolist(), names, strict=True)))
        numbers = rows.numbers if len(used) == len(rows) else rows.numbers[used]
        counts = np.full(numbers.shape[1], len(used))
        if (present := _present(numbers)) is not None:
            numbers, counts = np.where(present, numbers, 0), present.sum(axis=0)
        trials = np.ones(len(used)) if rows.count is None else rows.count[used].astype(np.float64)
        totals = np.full(len(counts), trials.sum()) if present is None else trials @ present
        labels, sums = frozenset(rows.label_names.values()), np.array([trials @ numbers, totals])
        return Survey(encoder, labels, tuple(levels), len(used), counts, sums, rows.words)

    def __post_init__(self) -> None:
        sizes = Counter(dict(zip(self.encoder.token_names, map(len, self.levels), strict=True)))
        if len(self.present) + sizes.total() - len(sizes) > MAX_TERMS:
            [(name, size)] = sizes.most_common(1) or [("", 0)]
            cause = f"the column {name!r} alone has at least {size:,} levels. Leave it out with --drop"
            raise StreamclfError(
                f"This model takes up to {MAX_TERMS:,} terms, and "
                f"{cause if size > 2 else 'the table has more columns. Leave some out with --drop'}, "
                "or use --model linear."
            )

    def __add__(self, other: "Survey") -> "Survey":
        levels = tuple(theirs | own for own, theirs in zip(self.levels, other.levels, strict=True))
        return Survey(
            self.encoder,
            self.labels | other.labels,
            levels,
            self.rows + other.rows,
            self.present + other.present,
            self.sums + other.sums,
            self.words + other.words,
        )

    def covers(self, other: "Survey") -> bool:
        """Whether a design from this survey would be the same had `other`, with no gaps, been added."""
        known = all(
            own.keys() >= theirs.keys() for own, theirs in zip(self.levels, other.levels, strict=True)
        )
        return known and self.labels >= other.labels and bool(np.all(other.present == other.rows))


@dataclass(frozen=True)
class Design:
    """A missing number takes its column's mean and sets a term of its own.

    A category's first level in sort order is the reference, and an unseen level is treated as that one.
    """

    means: np.ndarray  # float64 (numbers,)
    gapped: np.ndarray  # int64; the number columns that had missing values
    vocabularies: tuple[Vocabulary, ...]  # Each token column's levels, but for the reference.
    order: np.ndarray  # int64; from numbers, gaps and levels to the order of the input's columns

    @staticmethod
    def of(survey: Survey, column_order: Sequence[str]) -> "Design":
        vocabularies = []
        for levels in survey.levels:
            tokens = sorted(levels, key=lambda token: (not levels[token], label_order(levels[token])))[1:]
            names = [levels[token] for token in tokens]
            vocabularies.append(Vocabulary.numbering(np.array(tokens, np.uint32), names))
        means = survey.sums[0] / np.maximum(survey.sums[1], 1)
        gapped = np.flatnonzero(survey.present < survey.rows)
        place = {name: index for index, name in enumerate(survey.encoder.roles.flattened(column_order))}
        unordered = _terms(survey.encoder, gapped, vocabularies)
        order = np.argsort([place[column] for _, column in unordered], kind="stable").astype(np.int64)
        return Design(means, gapped, tuple(vocabularies), order)

    def terms(self, encoder: Encoder) -> list[tuple[str, str]]:
        """Each term's name and input column."""
        unordered = _terms(encoder, self.gapped, self.vocabularies)
        return [unordered[index] for index in self.order]

    def matrix(self, tokens: np.ndarray, numbers: np.ndarray, surveyed: bool = False) -> np.ndarray:
        """`surveyed` rows are among those that the design was made from, so they hold no new gaps."""
        present = None if surveyed and not len(self.gapped) else _present(numbers)
        if present is not None:
            numbers = np.where(present, numbers, self.means)
        if len(self.order) == len(self.means):
            return numbers.take(self.order, axis=1)
        x = np.zeros((len(numbers), len(self.order)))
        places, start = self._places, len(self.means) + len(self.gapped)
        x[:, places[: len(self.means)]] = numbers
        if present is not None:
            x[:, places[len(self.means) : start]] = ~present[:, self.gapped]
        for field, vocabulary in enumerate(self.vocabularies):
            codes = vocabulary.codes(tokens[:, field])
            coded = np.flatnonzero(codes < len(vocabulary.names))
            x[coded, places[start + codes[coded]]] = 1
            start += len(vocabulary.names)
        return x

    @cached_property
    def _places(self) -> np.ndarray:
        return np.argsort(self.order)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "means": self.means,
            "gapped": self.gapped,
            "order": self.order,
            **vocabulary_arrays(self.vocabularies),
        }

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], encoder: Encoder) -> "Design":
        means = modelfile.take(arrays, "means", np.float64, (len(encoder.number_names),))
        gapped = modelfile.take(arrays, "gapped", np.int64, (None,))
        vocabularies = restore_vocabularies(arrays, len(encoder.token_names))
        terms = len(means) + len(gapped) + sum(len(vocabulary.names) for vocabulary in vocabularies)
        order = modelfile.take(arrays, "order", np.int64, (terms,))
        if np.any((gapped < 0) | (gapped >= len(means))) or not np.array_equal(
            np.sort(order), np.arange(terms)
        ):
            raise modelfile.damaged("its terms do not fit its columns")
        return Design(means, gapped, vocabularies, order)


def _terms(encoder: Encoder, gapped: np.ndarray, vocabularies: Sequence[Vocabulary]) -> list[tuple[str, str]]:
    terms = list(zip(encoder.number_names, encoder.number_sources, strict=True))
    terms += [(f"{terms[k][0]}={MISSING}", terms[k][1]) for k in gapped]
    for name, column, vocabulary in zip(
        encoder.token_names, encoder.token_sources, vocabularies, strict=False
    ):
        terms += [(f"{name}={level or MISSING}", column) for level in vocabulary.names]
    return terms
