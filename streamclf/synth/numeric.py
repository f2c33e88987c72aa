"""A table of 20 numbers, some skewed, whole or blank, with smooth and stepped interactions."""

import numpy as np

from streamclf.synth.files import BLANK, Format
from streamclf.synth.keyed_random import KeyedRandom
from streamclf.synth.world import Columns, Shape, Traffic

_NAMES = [f"x{number}" for number in range(1, 21)]


def _draw(random: KeyedRandom, traffic: Traffic) -> Columns:
    row, columns = traffic.row, {}
    for number, name in enumerate(_NAMES):
        # Neighbours are correlated. The hidden score, in thousandths, is what the effects act on.
        score = 0.5 * random["shared"][number // 3].normal(row) + 0.87 * random[name].normal(row)
        columns[f"{name} score"] = (1000 * score).astype(np.int64)
        written = (1000 * score, 1000 * np.exp(score), 1000 * (50 + 12 * score), 3 * np.exp(0.8 * score))
        columns[name] = written[number % 4].astype(np.int64)
        if number % 7 == 6:
            columns[name][random[name]["blank"].chance(row, 0.1 + 0.15 * (score > 0.5))] = BLANK
    return columns


def _scores(*numbers: int) -> tuple[str, ...]:
    return tuple(f"x{number} score" for number in numbers)


NUMERIC = Shape(
    formats={"label": Format.INTEGER}
    | {name: Format.INTEGER if number % 4 == 3 else Format.THOUSANDTHS for number, name in enumerate(_NAMES)},
    label="label",
    delimiter=",",
    header=True,
    days=1,
    click_rate=0.35,
    draw=_draw,
    strengths={"smooth": 1.6, "threshold": 1.2},
    thresholds=[
        dict(zip(_scores(*numbers), cuts, strict=True))
        for numbers, cuts in [
            ((1, 5), (300, -200)),
            ((2, 9), (-500, 600)),
            ((7, 14), (0, 400)),
            ((4, 12), (800, -700)),
            ((3, 10, 16), (-300, 0, 200)),
            ((6, 11, 15), (400, -600, -100)),
            ((8, 13, 17, 1), (-400, -400, 100, -800)),
        ]
    ],
    smooth=[
        _scores(*numbers)
        for numbers in [(1,), (2,), (7,), (12,), (3, 4), (5, 9), (6, 14), (10, 11), (8, 13, 15), (2, 16, 17)]
    ],
)
