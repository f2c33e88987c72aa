"""What the GLM and the SVM predict with, and the names of its coefficients."""

from dataclasses import dataclass

import numpy as np

from streamclf.models.exact.contract import Dataset, take_finite


@dataclass(frozen=True)
class Planes:
    """A linear score for each class."""

    coefficients: np.ndarray  # (classes, 1 + terms); the intercept is first

    @staticmethod
    def of(coefficients: np.ndarray, classes: int) -> "Planes":
        """If there is a row too few, the first class is the reference."""
        return Planes(np.pad(coefficients, ((classes - len(coefficients), 0), (0, 0))))

    def scores(self, x: np.ndarray) -> np.ndarray:
        return x @ self.coefficients[:, 1:].T + self.coefficients[:, 0]

    def arrays(self) -> dict[str, np.ndarray]:
        return {"coefficients": self.coefficients}

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], terms: int, classes: int) -> "Planes":
        return Planes(take_finite(arrays, "coefficients", (classes, 1 + terms), 1e200))


class OneAgainstRest(Planes):
    def scores(self, x: np.ndarray) -> np.ndarray:
        """The logarithm of each class's own probability, so that the softmax scales those to sum to 1."""
        return -np.logaddexp(0, -super().scores(x))


def term_names(data: Dataset, classes: tuple[str, ...]) -> list[dict[str, str]]:
    """What begins each row of a table of those classes' coefficients."""
    named = [{"class": name} if len(data.classes) > 2 else {} for name in classes]
    return [{**each, "term": term} for each in named for term in ("intercept", *data.terms)]
