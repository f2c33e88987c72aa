"""Which columns the forests' splits drew on."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from streamclf.features.block import FeatureMap
from streamclf.features.encoder import Encoder
from streamclf.models.forest.bag import Bag


def split_importance(
    bag: Bag, features: FeatureMap, encoder: Encoder, learners: Iterable[str]
) -> list[dict[str, Any]]:
    """Each column's share of the split gains, greatest first. A cross's gain is divided among its columns."""
    plain = [*encoder.token_sources, *(encoder.number_sources[column] for column in features.levelled)]
    fields = [[name] for name in plain] + [[plain[k] for k in cross if k >= 0] for cross in features.crosses]
    logits = [f"({name} model)" for name in learners if name != "statistics"]
    inputs = [
        *fields,
        *fields,
        *([name] for name in (*encoder.number_sources, *logits)),
    ]  # As in `Chunk.bins`.
    if features.encoding == "ordinal":
        inputs = [[name] for name in (*encoder.number_sources, *encoder.token_sources)]
    gains = np.array([member.gains for member in bag.members], np.float32).sum(axis=0).tolist()
    by_column: dict[str, float] = defaultdict(float)
    for names, gain in zip(inputs, gains, strict=True):
        for name in names:
            by_column[name] += gain / len(names)
    total = sum(by_column.values())
    ranked = sorted(by_column.items(), key=lambda item: -item[1])
    return [{"column": name, "share": round(gain / total, 6)} for name, gain in ranked if total > 0]
