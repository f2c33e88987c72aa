"""A shop's search log. A request has a user and a query, and shows a few products, each in a row.

Clicks follow a title's words, its overlap with the query, and that of the tags with the user's interests.
"""

import numpy as np

from streamclf.synth.avazu import timestamps
from streamclf.synth.files import BLANK, Format
from streamclf.synth.keyed_random import Floats, Ints, KeyedRandom
from streamclf.synth.world import Columns, Shape, Traffic

_USERS, _PRODUCTS, _WORDS, _TAGS = 300_000, 200_000, 30_000, 300
_AISLES, _AISLE_WORDS = 100, 12  # A request's query and products are of one aisle, and share its words.
_FIRST_TAG = _AISLES * _AISLE_WORDS + _WORDS  # So that no tag is spelt as a word is.


def _cut(random: KeyedRandom, owner: Ints, slots: Ints, least: int) -> Ints:
    """(slots, rows), blank past a length that each `owner` keeps."""
    lengths = least + random["length"].below(owner, len(slots) - least + 1)
    return np.where(np.arange(len(slots))[:, None] < lengths, slots, BLANK)


def _phrase(random: KeyedRandom, owner: Ints, aisle: Ints, least: int, most: int, share: float) -> Ints:
    """That `share` of the words are the aisle's."""
    slots = [
        np.where(
            own["of the aisle"].chance(owner, share),
            aisle * _AISLE_WORDS + own["which"].below(owner, _AISLE_WORDS),
            _AISLES * _AISLE_WORDS + own["other"].zipf(owner, _WORDS, 0.9),
        )
        for own in (random[slot] for slot in range(most))
    ]
    return _cut(random, owner, np.array(slots), least)


def _tags(random: KeyedRandom, owner: Ints, least: int, most: int) -> Ints:
    slots = _FIRST_TAG + np.array([random[slot].zipf(owner, _TAGS, 0.8) for slot in range(most)])
    for slot in range(1, most):
        slots[slot, (slots[:slot] == slots[slot]).any(axis=0)] = BLANK
    return _cut(random, owner, slots, least)


def _effects(random: KeyedRandom, slots: Ints) -> Floats:
    return np.sum([(own != BLANK) * random.normal(own) for own in slots], axis=0)


def _shared(left: Ints, right: Ints) -> Ints:
    return np.sum([(own != BLANK) & (right == own).any(axis=0) for own in left], axis=0)


def _draw(random: KeyedRandom, traffic: Traffic) -> Columns:
    request = random["request"].key(traffic.page, traffic.hour)
    user, aisle = random["user"].zipf(request, _USERS, 0.6), random["aisle"].zipf(request, _AISLES, 0.5)
    product = aisle + _AISLES * random["product"].zipf(traffic.row, _PRODUCTS // _AISLES, 0.7)
    device = random["device"].choice(user, (1, 2, 3), (6, 3, 1))
    query = _phrase(random["query"], request, aisle, 1, 4, 0.8)
    title = _phrase(random["title"], product, aisle, 4, 10, 0.5)
    interests, tags = _tags(random["interests"], user, 0, 8), _tags(random["tags"], product, 1, 5)
    appeal = (
        0.25 * _effects(random["word"], title)
        + 0.25 * _effects(random["tag"], tags)
        + 0.2 * _effects(random["tag on a device"], np.where(tags == BLANK, BLANK, 4 * tags + device))
        + 1.2 * np.sqrt(_shared(query, title))
        + 0.9 * np.sqrt(_shared(interests, tags))
        - 0.5 * np.log1p(traffic.place)
    )
    return {
        "hour": timestamps(traffic.hour),
        "request": random["request"].token(request),
        "user": random["user"].token(user),
        "device": device,
        "interests": interests,
        "query": query,
        "position": traffic.place + 1,
        "product": random["product"].token(product),
        "title": title,
        "tags": tags,
        "price": np.exp(3.5 + random["price"].normal(product)).astype(np.int64) + 1,
        "appeal": (1000 * appeal).astype(np.int64),
    }


SHOP = Shape(
    formats={
        **dict.fromkeys(("click", "hour"), Format.INTEGER),
        **dict.fromkeys(("request", "user"), Format.HEX),
        "device": Format.INTEGER,
        "interests": Format.LIST,
        "query": Format.TEXT,
        "position": Format.INTEGER,
        "product": Format.HEX,
        "title": Format.TEXT,
        "tags": Format.LIST,
        "price": Format.INTEGER,
    },
    label="click",
    delimiter=",",
    header=True,
    days=10,
    click_rate=0.12,
    draw=_draw,
    strengths={"appeal": 1.2, "main": 0.35, "user": 0.3},
    categories={"product": 1.0, "device": 0.5},
    quantities=("price",),
    low_rank=(),
    thresholds=(),
    triples=(),
    drifting=(),
)
