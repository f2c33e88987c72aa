"""Probabilities as text, as C's `%.9g` writes them, except that only 1 is written as 1."""

import numpy as np

from streamclf.jit import kernel

_DIGITS = 9
_LEAST, _MOST = 10 ** (_DIGITS - 1), 10**_DIGITS - 1
_WIDEST = len("1.23456789e-308")
_ZERO, _POINT, _E, _MINUS = b"0.e-"


def decimals(probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets (n + 1) and the bytes of n float64 values from 0 to 1."""
    offsets = np.zeros(len(probability) + 1, np.int64)
    data = np.empty(len(probability) * _WIDEST, np.uint8)
    _print(probability, offsets, data)
    return offsets, data[: offsets[-1]]


@kernel
def _print(probability: np.ndarray, offsets: np.ndarray, data: np.ndarray) -> None:
    at = 0
    for row in range(len(probability)):
        value = probability[row]
        if not 0.0 < value < 1.0:
            data[at] = _ZERO + (value > 0.0)
            at += 1
            offsets[row + 1] = at
            continue

        # The value is digits / 1e8 * 10^-exponent.
        scaled = value * (_MOST + 1)
        exponent = 1
        while scaled < _LEAST - 0.05:
            scaled *= 10.0
            exponent += 1
        digits = np.uint64(max(_LEAST, min(int(scaled + 0.5), _MOST)))
        ten = np.uint64(10)
        scientific = exponent > 4

        # In scientific form the digits go one place to the right, and the first then moves before the point.
        first = at + 1 if scientific else at + 1 + exponent
        for place in range(at, at + 5):
            data[place] = _ZERO
        for place in range(_DIGITS - 1, -1, -1):
            data[first + place] = np.uint64(_ZERO) + digits % ten
            digits //= ten
        if scientific:
            data[at] = data[first]
        data[at + 1] = _POINT
        at = first + _DIGITS
        while data[at - 1] == _ZERO:
            at -= 1
        if data[at - 1] == _POINT:
            at -= 1

        if scientific:
            data[at] = _E
            data[at + 1] = _MINUS
            at += 2
            if exponent >= 100:
                data[at] = _ZERO + exponent // 100
                at += 1
            data[at] = _ZERO + exponent // 10 % 10
            data[at + 1] = _ZERO + exponent % 10
            at += 2
        offsets[row + 1] = at
