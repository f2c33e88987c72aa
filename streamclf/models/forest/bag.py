"""The bag: the mean of its members, oldest first. Each is a random forest's tree or a boosted forest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamclf import modelfile
from streamclf.models.forest.trees import Trees


@dataclass(frozen=True)
class Bag:
    members: tuple[Trees, ...]

    @staticmethod
    def of(members: Sequence[Trees], budget: int) -> "Bag":
        """Keep the latest member, and as many before it as stay within `budget` trees."""
        trees_from = np.cumsum([len(member) for member in reversed(members)])
        return Bag(tuple(members[-max(1, int(np.sum(trees_from <= budget))) :]))

    @cached_property
    def trees(self) -> Trees:
        return Trees.join(self.members)

    def predict(self, bins: np.ndarray) -> np.ndarray:
        return self.trees.predict(bins) / len(self.members)

    def arrays(self) -> dict[str, np.ndarray]:
        gains = np.array([member.gains for member in self.members], np.float32)
        return {
            **vars(self.trees),
            "gains": gains,
            "members": np.array(list(map(len, self.members)), np.int64),
        }

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], columns: int) -> "Bag":
        nodes = modelfile.take(arrays, "nodes", np.uint64, (None,))
        values = modelfile.take(arrays, "values", np.float32, (len(nodes),))
        sizes = modelfile.take(arrays, "sizes", np.int64, (None, 2))
        members = modelfile.take(arrays, "members", np.int64, (None,))
        gains = modelfile.take(arrays, "gains", np.float32, (len(members), columns))
        Trees(nodes, values, sizes, gains).check(columns)
        if np.any((members < 1) | (members > len(sizes))) or members.sum() != len(sizes):
            raise modelfile.damaged("the forests' sizes do not add up")
        last_trees = np.cumsum(members)[:-1]
        last_nodes = np.cumsum(sizes[:, 0])[last_trees - 1]
        parts = np.split(nodes, last_nodes), np.split(values, last_nodes), np.split(sizes, last_trees), gains
        return Bag(tuple(map(Trees, *parts)))
