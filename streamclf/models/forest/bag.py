"""A bag: the mean of its members, oldest first. Each is a random tree, a boosted forest or a perceptron."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from streamclf import modelfile
from streamclf.models.forest.trees import Trees
from streamclf.models.mlp import Perceptron


@dataclass(frozen=True)
class Bag:
    members: tuple[Any, ...]  # All `Trees`, or all `Perceptron`s.

    @staticmethod
    def of(members: Sequence[Trees], budget: int) -> "Bag":
        """Keep the latest member, and as many before it as stay within `budget` trees."""
        trees_from = np.cumsum([len(member) for member in reversed(members)])
        return Bag(tuple(members[-max(1, int(np.sum(trees_from <= budget))) :]))

    @property
    def has_trees(self) -> bool:
        return isinstance(self.members[0], Trees)

    @cached_property
    def trees(self) -> Trees:
        return Trees.join(self.members)

    def predict(self, bins: np.ndarray, outputs: int = 1) -> np.ndarray:
        if self.has_trees:
            return self.trees.predict(bins, outputs) / len(self.members)
        return np.mean([own.predict(bins) for own in self.members], axis=0)

    def arrays(self) -> dict[str, np.ndarray]:
        sizes = np.array([len(member) if self.has_trees else 1 for member in self.members], np.int64)
        if not self.has_trees:
            return modelfile.nest({str(k): vars(own) for k, own in enumerate(self.members)}) | {
                "members": sizes
            }
        gains = np.array([member.gains for member in self.members], np.float32)
        return {**vars(self.trees), "gains": gains, "members": sizes}

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], columns: int, outputs: int = 1) -> "Bag":
        members = modelfile.take(arrays, "members", np.int64, (None,))
        if "nodes" not in arrays and len(members):
            groups = (modelfile.group(arrays, str(k)) for k in range(len(members)))
            return Bag(tuple(Perceptron.restore(own, columns, outputs) for own in groups))
        nodes = modelfile.take(arrays, "nodes", np.uint64, (None,))
        values = modelfile.take(arrays, "values", np.float32, (len(nodes),))
        sizes = modelfile.take(arrays, "sizes", np.int64, (None, 2))
        gains = modelfile.take(arrays, "gains", np.float32, (len(members), columns))
        Trees(nodes, values, sizes, gains).check(columns)
        if np.any((members < 1) | (members > len(sizes)) | (members % outputs > 0)) or members.sum() != len(
            sizes
        ):
            raise modelfile.damaged("the forests' sizes do not add up")
        last_trees = np.cumsum(members)[:-1]
        last_nodes = np.cumsum(sizes[:, 0])[last_trees - 1]
        parts = np.split(nodes, last_nodes), np.split(values, last_nodes), np.split(sizes, last_trees), gains
        return Bag(tuple(map(Trees, *parts)))
