"""Kernel LDA: the class whose mean is nearest in a kernel's space, on standardised columns.

A class's score for z is mean K(x, z) - mean K(x, x') / 2, over its rows x and x'. The mean is held either as
moments or as the rows themselves.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import combinations_with_replacement
from typing import Any, ClassVar

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.models.exact.contract import (
    Dataset,
    ExactParameters,
    Fitted,
    Stored,
    Terms,
    finite_scores,
    take_finite,
)
from streamclf.models.exact.kept import check_kept, keep_rows, restore_rows
from streamclf.models.exact.moments import Moments, check_weights, class_moments
from streamclf.models.parameters import parameter

CELLS_AT_ONCE = 1 << 17
ROWS_AT_ONCE = 512

MAX_ROWS = 50_000  # Where rows are kept, fitting takes time in their number squared.
MAX_MOMENTS = 1_000_000  # Of one class, for a degree above 2.
MAX_ALL_MOMENTS = 8_000_000

_unchecked = partial(np.errstate, over="ignore", invalid="ignore")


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


@dataclass(frozen=True)
class Standard:
    centre: np.ndarray  # (terms,)
    factors: np.ndarray  # (terms,); 1 over the n - 1 deviation, and 0 for a constant term

    @staticmethod
    def of(moments: Moments, data: Dataset) -> "Standard":
        total = moments.total()
        deviations = np.sqrt(total.scatters[0].diagonal() / total.divisors(not data.inverse_probability))
        return Standard(total.means[0], 1 / np.where(deviations > 0, deviations, np.inf))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x - self.centre) * self.factors


@dataclass(frozen=True)
class MomentMeans:
    kernel: Kernel
    standard: Standard
    constants: np.ndarray  # (classes,)
    moments: np.ndarray  # (classes, *kernel.moment_shape)

    @_unchecked()
    def scores(self, x: np.ndarray) -> np.ndarray:
        means = np.empty((len(x), len(self.moments)))
        for own, left, right in self.kernel.monomials(self.standard(x)):
            for k, moment in enumerate(self.moments):
                means[own, k] = np.einsum("ij,ij->j", moment.T @ left, right)
        return finite_scores(means + self.constants)

    def arrays(self) -> dict[str, np.ndarray]:
        return {**vars(self.standard), "constants": self.constants, "moments": self.moments}


@dataclass(frozen=True)
class RowMeans:
    kernel: Kernel
    standard: Standard
    constants: np.ndarray  # (classes,)
    x: np.ndarray  # (rows, terms); standardised
    y: np.ndarray  # int16 (rows,)
    weight: np.ndarray  # (rows,); adds up to 1 in each class

    @cached_property
    def by_class(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(self.x[self.y == k], self.weight[self.y == k]) for k in range(len(self.constants))]

    @_unchecked()
    def scores(self, x: np.ndarray) -> np.ndarray:
        z = self.standard(x)
        means = np.column_stack([self.kernel.mean(*own, z) for own in self.by_class])
        return finite_scores(means + self.constants)

    def arrays(self) -> dict[str, np.ndarray]:
        rows = {"x": self.x, "y": self.y, "weight": self.weight}
        return {**vars(self.standard), "constants": self.constants, **rows}


@dataclass(frozen=True)
class KernelLDAParameters(ExactParameters):
    has_probabilities: ClassVar[bool] = False

    kernel: str = parameter(
        "poly",
        "poly is (scale x.z + offset)^degree, linear is x.z, and rbf is exp(-scale |x - z|^2).",
        choices=("poly", "linear", "rbf"),
    )
    degree: int = parameter(2, "The polynomial's degree.", 1, 30)
    scale: float | None = parameter(None, "auto: 1 for poly, and 1 / terms for rbf.", 1e-12, 1e12)
    offset: float = parameter(1.0, "The polynomial's constant.", 0, 1e12)

    @property
    def reads_once(self) -> bool:  # type: ignore[override]
        """Higher moments are of standardised rows, so they take a second pass."""
        return self.kernel != "poly" or self.degree <= 2

    def _kernel(self, terms: int) -> Kernel:
        if self.kernel == "rbf":
            return Kernel(None, self.scale or 1 / max(terms, 1), 0.0)
        if self.kernel == "linear":
            return Kernel(1, 1.0, 0.0)
        return Kernel(self.degree, self.scale or 1.0, self.offset)

    def _streams(self, terms: int, classes: int) -> bool:
        kernel = self._kernel(terms)
        if kernel.degree is None:
            return False
        moments = math.prod(kernel.moment_shape(terms))
        return kernel.degree <= 2 or moments <= min(MAX_MOMENTS, MAX_ALL_MOMENTS // classes)

    def check_size(self, rows: int, terms: int, classes: int = 2) -> None:
        if not self._streams(terms, classes):
            which = "the rbf kernel" if self.kernel == "rbf" else f"degree {self.degree} and so many terms"
            check_kept(f"With {which}, kernel-lda", MAX_ROWS, rows, terms)

    @_unchecked()
    def fit(self, data: Stored) -> tuple[Fitted, dict[str, Any]]:
        terms, classes = len(data.terms), len(data.classes)
        kernel = self._kernel(terms)
        streams = self._streams(terms, classes)
        if streams and not self.reads_once and data.rows <= MAX_ROWS:  # A few rows are the smaller model.
            streams = data.rows * terms > classes * math.prod(kernel.moment_shape(terms))
        fitted = _from_moments(kernel, data) if streams else self._from_rows(kernel, data)
        if not np.all(np.abs(fitted.constants) < 1e290):
            raise StreamclfError(
                f"The kernel of degree {self.degree} overflows on these rows. Lower -p degree or -p scale."
            )
        return fitted, {"held_as": "moments" if streams else "rows"}

    def _from_rows(self, kernel: Kernel, data: Dataset) -> RowMeans:
        x, y, weight = keep_rows(data, partial(self.check_size, classes=len(data.classes)))
        totals = np.bincount(y, weight, len(data.classes))
        check_weights(data, totals)
        standard = Standard.of(Moments.of(1, Terms(x, np.zeros_like(y), weight)), data)
        x, weight = standard(x), weight / totals[y]
        members = ((x[y == k], weight[y == k]) for k in range(len(totals)))
        constants = np.array([-shares @ kernel.mean(own, shares, own) / 2 for own, shares in members])
        return RowMeans(kernel, standard, constants, x, y, weight)

    def restore(self, arrays: dict[str, np.ndarray], terms: int, classes: int) -> Fitted:
        kernel = self._kernel(terms)
        standard = Standard(take_finite(arrays, "centre", (terms,)), take_finite(arrays, "factors", (terms,)))
        constants = take_finite(arrays, "constants", (classes,))
        if "moments" in arrays and self._streams(terms, classes):
            moments = take_finite(arrays, "moments", (classes, *kernel.moment_shape(terms)))
            return MomentMeans(kernel, standard, constants, moments)
        return RowMeans(kernel, standard, constants, *restore_rows(arrays, terms, classes))


def _from_moments(kernel: Kernel, data: Dataset) -> MomentMeans:
    low = class_moments(data)
    standard, weights = Standard.of(low, data), low.weights[:, None, None]
    if kernel.degree in (1, 2):
        covariances = low.scatters * standard.factors * standard.factors[:, None] / weights
        moments = kernel.low_moments(standard(low.means), covariances)
    else:
        summarise = partial(_moment_sums, kernel, standard, len(data.classes))
        moments = data.reduce(summarise, "higher moments") / weights
    return MomentMeans(kernel, standard, -np.einsum("kij,kij->k", moments, moments) / 2, moments)


def _moment_sums(kernel: Kernel, standard: Standard, classes: int, rows: Terms) -> np.ndarray:
    sums = np.zeros((classes, *kernel.moment_shape(rows.x.shape[1])))
    with _unchecked():
        for k in np.unique(rows.y):
            members = np.flatnonzero(rows.y == k)
            for own, left, right in kernel.monomials(standard(rows.x[members])):
                sums[k] += left @ (right if rows.weight is None else right * rows.weight[members[own]]).T
    return sums
