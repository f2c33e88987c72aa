"""Random numbers that are a pure function of a name and a key.

A user's phone or a site's effect is recomputed from its key wherever it is needed. So nothing is stored,
and a log depends neither on how it is cut into blocks nor on NumPy's generators, which may change.
"""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from streamclf.jit import inlined, kernel

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


class KeyedRandom:
    """One named stream. `random["site"]` is an independent stream; equal keys give equal results."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._salt = np.uint64(int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), "little"))

    def __getitem__(self, name: object) -> "KeyedRandom":
        return KeyedRandom(f"{self._name}/{name}")

    def key(self, keys: Ints, *more: Ints) -> Ints:
        """One 64-bit key for each tuple of keys. Distinct single keys never collide."""
        mixed = _keys(keys, self._salt)
        for others in more:
            mixed = _keys(mixed + others, self._salt)
        return mixed

    def uniform(self, keys: Ints) -> Floats:
        """In [0, 1)."""
        return _uniforms(keys, self._salt)

    def normal(self, keys: Ints) -> Floats:
        """Bell-shaped with mean 0 and variance 1, within ±3.5."""
        return _normals(keys, self._salt)

    def chance(self, keys: Ints, share: float | Floats) -> NDArray[np.bool_]:
        return self.uniform(keys) < share

    def below(self, keys: Ints, count: int) -> Ints:
        return (self.uniform(keys) * count).astype(np.int64)

    def zipf(self, keys: Ints, count: int, skew: float) -> Ints:
        """A rank below `count`, with a share that falls about as (rank + 1) ** -skew. `skew` is not 1."""
        power = 1 - skew
        ranks = (1 + self.uniform(keys) * ((count + 1) ** power - 1)) ** (1 / power) - 1
        return np.minimum(ranks.astype(np.int64), count - 1)

    def choice(self, keys: Ints, values: Sequence[int], weights: Sequence[float]) -> Ints:
        edges = np.cumsum(weights)[:-1] / sum(weights)
        return np.asarray(values, np.int64)[np.searchsorted(edges, self.uniform(keys), side="right")]

    def token(self, keys: Ints) -> Ints:
        """32 bits, to be written as eight hexadecimal digits."""
        return self.key(keys) & 0xFFFFFFFF


@inlined
def _mix(key: int, salt: np.uint64) -> np.uint64:
    """The output function of SplitMix64, a bijection."""
    bits = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) + salt
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _keys(keys: Ints, salt: np.uint64) -> Ints:
    out = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        out[i] = np.int64(_mix(keys[i], salt))
    return out


@kernel
def _uniforms(keys: Ints, salt: np.uint64) -> Floats:
    out = np.empty(len(keys))
    for i in range(len(keys)):
        out[i] = np.int64(_mix(keys[i], salt) >> np.uint64(11)) * 2.0**-53
    return out


@kernel
def _normals(keys: Ints, salt: np.uint64) -> Floats:
    """The sum of a hash's four 16-bit parts, standardised."""
    out = np.empty(len(keys))
    for i in range(len(keys)):
        bits = np.int64(_mix(keys[i], salt))
        total = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48 & 0xFFFF)
        out[i] = (total - 2 * 0xFFFF) * (3**0.5 / 2**16)
    return out
