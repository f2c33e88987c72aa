"""Two ways to hold each class's mean in a kernel's space: as moments, or as the rows themselves."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

CELLS_AT_ONCE = 1 << 17
ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Kernel:
    """(scale x.z + offset)^degree, or with no degree exp(-scale |x - z|^2)."""

    degree: int | None
    scale: float
    offset: float

    def between(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        values = (self.scale * x) @ z.T
        if self.degree is None:
            values -= self.scale / 2 * np.einsum("ij,ij->i", x, x)[:, None]
            values -= self.scale / 2 * np.einsum("ij,ij->i", z, z)
            values *= 2
            return np.exp(values, out=values)
        values += self.offset
        power = values.copy()
        for bit in f"{self.degree:b}"[1:]:  # By squaring, which is many times faster than `**`.
            power *= power
            if bit == "1":
                power *= values
        return power

    def mean(self, x: np.ndarray, shares: np.ndarray, z: np.ndarray) -> np.ndarray:
        """For each row of `z`, the mean of its kernel with the rows of `x`, whose `shares` add up to 1."""
        means = np.zeros(len(z))
        for own in _blocks(len(z), CELLS_AT_ONCE // ROWS_AT_ONCE):
            for some in _blocks(len(x), ROWS_AT_ONCE):
                means[own] += self.between(z[own], x[some]) @ shares[some]
        return means

    @property
    def _halves(self) -> tuple[int, int]:
        assert self.degree is not None
        return self.degree - self.degree // 2, self.degree // 2

    def moment_shape(self, terms: int) -> tuple[int, ...]:
        """A polynomial's mean is a matrix: the monomials of half its degree by those of the other half."""
        return tuple(math.comb(terms + half, half) for half in self._halves)

    def monomials(self, x: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """A block of rows at a time, those two sets of monomials as (monomials, rows)."""
        size = max(64, CELLS_AT_ONCE // self.moment_shape(x.shape[1])[0])
        high, low = self._halves
        for own in _blocks(len(x), size):
            lifted = np.vstack([math.sqrt(self.scale) * x[own].T, np.full(len(x[own]), self.offset**0.5)])
            left = _monomials(lifted, high)
            yield own, left, left if low == high else _monomials(lifted, low)

    def low_moments(self, means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
        """Each class's matrix for a degree of 1 or 2, which its mean and covariance settle."""
        lifted = np.column_stack([math.sqrt(self.scale) * means, np.full(len(means), self.offset**0.5)])
        if self.degree == 1:
            return lifted[:, :, None]
        moments = lifted[:, :, None] * lifted[:, None, :]
        moments[:, :-1, :-1] += self.scale * covariances
        return moments


def _blocks(rows: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, rows, size))


def _monomials(lifted: np.ndarray, degree: int) -> np.ndarray:
    """Scaled so that the dot product of two rows' monomials is that of the rows, to this power."""
    factors, roots = _expansion(len(lifted), degree)
    monomials = np.repeat(roots[:, None], lifted.shape[1], axis=1)
    for factor in factors.T:
        monomials *= lifted[factor]
    return monomials


@cache
def _expansion(variables: int, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Each monomial's variables, and the root of its multinomial coefficient."""
    factors = list(combinations_with_replacement(range(variables), degree))
    repeats = [math.prod(map(math.factorial, Counter(each).values())) for each in factors]
    return np.array(factors, np.int64), np.sqrt(math.factorial(degree) / np.array(repeats, np.float64))
