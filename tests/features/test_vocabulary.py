from collections import Counter
from functools import reduce
from operator import add

import numpy as np
import pytest

from streamclf.features.vocabulary import HeavyHitters, Vocabulary


@pytest.mark.parametrize("pieces", [1, 7, 200])
def test_the_summary_is_bounded_and_keeps_every_heavy_token(pieces):
    tokens = np.random.default_rng(0).zipf(1.3, 20_000).astype(np.uint32)
    summary = reduce(add, (HeavyHitters.of(part, 50) for part in np.array_split(tokens, pieces)))
    truth = Counter(tokens.tolist())
    assert len(summary.tokens) <= 50 and 0 < summary.error <= len(tokens) / 51
    held = dict(zip(summary.tokens.tolist(), summary.counts.tolist(), strict=True))
    assert all(0 <= count - held.get(token, 0) <= summary.error for token, count in truth.items())
    assert {token for token, _ in truth.most_common(5)} <= set(summary.candidates(5, 1).tolist())


def test_folding_and_grouping():
    tokens = np.array([9, 2**32 - 1, 0, 77], np.uint32)
    counts, positives = np.array([[200, 400, 100, 300, 0], [20, 200, 52, 33, 0]])
    vocabulary = Vocabulary.of("cadb", tokens, counts, positives)
    assert vocabulary.codes(np.append(tokens, 5)).tolist() == [2, 0, 3, 1, 4]
    for folded in (vocabulary.folded(2), vocabulary.folded(9, 0.7), vocabulary.folded(9, min_count=300)):
        assert folded.names == ("a", "b")
        assert (folded.counts.tolist(), folded.positives.tolist()) == ([400, 300, 300], [200, 33, 72])
    assert vocabulary.names == ("a", "b", "c", "d")
    assert vocabulary.grouped(2).levels.tolist() == [0, 1, 1, 0, 2]
