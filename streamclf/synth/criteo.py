"""Logs shaped like Criteo's: a week of display ads, 13 counts and 26 categories with blanks, 26% clicks."""

import numpy as np

from streamclf.synth.files import BLANK, Format
from streamclf.synth.keyed_random import KeyedRandom
from streamclf.synth.world import Columns, Shape, Traffic, current_holder

_USERS = 20_000_000
_ADS = 40_000

# name: (mean and deviation of the logarithm, share of blanks, name of the columns that are blank together)
_COUNTS = {
    "I1": (0.2, 1.4, 0.45, "history"),
    "I2": (1.6, 2.2, 0.0, "I2"),
    "I3": (1.9, 1.3, 0.21, "activity"),
    "I4": (1.6, 1.0, 0.22, "activity"),
    "I5": (7.2, 2.4, 0.03, "I5"),
    "I6": (3.4, 1.7, 0.22, "I6"),
    "I7": (1.3, 1.6, 0.04, "advertiser"),
    "I8": (2.0, 1.1, 0.0, "I8"),
    "I9": (3.6, 1.5, 0.04, "advertiser"),
    "I10": (-0.1, 0.7, 0.45, "history"),
    "I11": (0.5, 1.1, 0.04, "advertiser"),
    "I12": (-0.7, 1.4, 0.77, "I12"),
    "I13": (1.5, 1.1, 0.22, "activity"),
}

# name: (what determines it, possible values, skew, share of blanks, as above). Parents come first.
_CATEGORIES = {
    "C3": ("user", 60_000_000, 1.02, 0.034, "anonymous"),
    "C12": ("C3", 20_000_000, 0.3, 0.034, "anonymous"),
    "C21": ("C12", 20_000_000, 0.3, 0.034, "anonymous"),
    "C16": ("C21", 14_000_000, 0.3, 0.034, "anonymous"),
    "C4": ("C16", 3_000_000, 0.6, 0.034, "anonymous"),
    "C24": ("C4", 340_000, 0.9, 0.034, "anonymous"),
    "C15": ("ad", 18_000, 0.5, 0.0, "C15"),
    "C18": ("C15", 7_500, 0.5, 0.0, "C18"),
    "C2": ("C18", 620, 0.8, 0.0, "C2"),
    "C14": ("C15", 27, 1.5, 0.0, "C14"),
    "C19": ("ad", 2_400, 1.1, 0.44, "product"),
    "C20": ("C18", 3, 0.2, 0.44, "product"),
    "C25": ("C18", 104, 1.3, 0.44, "product"),
    "C26": ("row", 142_572, 1.1, 0.44, "product"),
    "C7": ("visit", 12_517, 0.7, 0.0, "C7"),
    "C11": ("C7", 10_000, 0.5, 0.0, "C11"),
    "C13": ("C11", 5_500, 0.5, 0.0, "C13"),
    "C10": ("visit", 93_145, 1.1, 0.0, "C10"),
    "C1": ("user", 1_460, 1.8, 0.0, "C1"),
    "C5": ("user", 305, 2.3, 0.0, "C5"),
    "C8": ("user", 633, 2.1, 0.0, "C8"),
    "C6": ("visit", 23, 1.8, 0.12, "C6"),
    "C9": ("visit", 3, 4.0, 0.0, "C9"),
    "C17": ("row", 10, 1.3, 0.0, "C17"),
    "C22": ("row", 17, 2.2, 0.76, "C22"),
    "C23": ("row", 15, 1.4, 0.0, "C23"),
}


def _draw(random: KeyedRandom, traffic: Traffic) -> Columns:
    row, hour = traffic.row, traffic.hour
    user = current_holder(
        random["arrival"], random["user"].zipf(traffic.visit, _USERS, 0.5), _USERS, hour, 168
    )
    ad = current_holder(random["launch"], random["ad"].zipf(row, _ADS, 0.9), _ADS, hour, 336)
    # Blanks follow the user or the ad where the group is about them.
    blank_by = {"anonymous": user, "history": user, "activity": user, "product": ad}

    columns = {"user": user}
    codes = {"user": user, "ad": ad, "visit": traffic.visit, "row": row}
    for name, (parent, values, skew, blanks, group) in _CATEGORIES.items():
        codes[name] = random[name].zipf(codes[parent], values, skew)
        columns[name] = random[name]["token"].token(codes[name])
        if blanks:
            columns[name][random[group]["blank"].chance(blank_by.get(group, row), blanks)] = BLANK

    busyness = random["busyness"].normal(user)
    for name, (mean, deviation, blanks, group) in _COUNTS.items():
        level = 0.4 * busyness + 0.5 * random[group]["level"].normal(traffic.visit)
        level += 0.77 * random[name].normal(row)
        columns[name] = np.exp(mean + deviation * level).astype(np.int64)
        if blanks:
            columns[name][random[group]["blank"].chance(blank_by.get(group, row), blanks)] = BLANK
    columns["I2"] -= random["negative"].choice(row, (0, 1, 2), (50, 49.9, 0.1))
    return columns


CRITEO = Shape(
    formats={
        "label": Format.INTEGER,
        **dict.fromkeys(_COUNTS, Format.INTEGER),
        **{f"C{number}": Format.HEX for number in range(1, 27)},
    },
    label="label",
    delimiter="\t",
    header=False,
    days=7,
    click_rate=0.256,
    draw=_draw,
    strengths={
        "main": 1.1,
        "low rank": 0.5,
        "threshold": 0.45,
        "three-way": 0.3,
        "drift": 0.2,
        "user": 0.3,
        "burst": 0.3,
    },
    categories={
        **dict.fromkeys(("C2", "C7", "C15", "C18"), 0.6),
        **dict.fromkeys(("C4", "C6", "C10", "C11", "C13", "C14", "C17", "C23", "C24"), 0.4),
        **dict.fromkeys(("C3", "C9", "C12", "C16", "C19", "C20", "C21", "C22", "C25", "C26"), 0.2),
    },
    quantities=tuple(_COUNTS),
    low_rank=("C2", "C13", "C14", "C17", "C24"),
    thresholds=(
        {"I1": 1, "I5": 1_000},
        {"I6": 40, "I11": 1},
        {"I3": 10, "I13": 4},
        {"I2": 20, "I9": 30},
        {"I7": 2, "I8": 8, "I4": 3},
    ),
    triples=(("C6", "C14", "C17"), ("C9", "C20", "C23"), ("C2", "C20", "C6")),
    drifting=("C2", "C13", "C18"),
)
