"""How the parts of a model's terms become the parts of the input's columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamclf.jit import kernel

Term = list[tuple[str, float]]  # Its columns, each with its share.


def equally(columns: Sequence[str]) -> Term:
    return [(name, 1 / len(columns)) for name in columns]


@dataclass(frozen=True)
class Shares:
    links: np.ndarray  # uint32 (links, 2); a term, and one of its columns
    fractions: np.ndarray  # float32 (links,)
    columns: int

    @staticmethod
    def of(terms: Sequence[Term], columns: Sequence[str]) -> "Shares":
        place = {name: at for at, name in enumerate(columns)}
        links = [(term, place[name]) for term, own in enumerate(terms) for name, _ in own]
        fractions = np.array([share for own in terms for _, share in own], np.float32)
        return Shares(np.array(links, np.uint32).reshape(-1, 2), fractions, len(columns))

    def by_column(self, parts: np.ndarray) -> np.ndarray:
        """From (..., terms) to (..., columns)."""
        flat = np.ascontiguousarray(parts).reshape(-1, parts.shape[-1])
        sums = np.zeros((len(flat), self.columns), parts.dtype)
        _share(flat, self.links, self.fractions, sums)
        return sums.reshape(*parts.shape[:-1], self.columns)


@kernel
def _share(parts: np.ndarray, links: np.ndarray, fractions: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(parts)):
        for k in range(len(links)):
            sums[row, links[k, 1]] += parts[row, links[k, 0]] * fractions[k]
