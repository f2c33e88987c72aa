"""Logs shaped like Avazu's: ten days of mobile ads, 22 categorical features, 17% clicks."""

from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from streamclf.synth.files import Format
from streamclf.synth.keyed_random import Ints, KeyedRandom
from streamclf.synth.world import Columns, Shape, Traffic, current_holder

_START = datetime(2014, 10, 21)
_USERS = 14_000_000
_CAMPAIGNS = 125  # Running at any one time.
_CREATIVES = 6  # Per campaign.

# What the real log writes where a column does not apply.
_NO_SITE = {"site_id": 0x85F751FD, "site_domain": 0xC4E18DD6, "site_category": 0x50E219E0}
_NO_APP = {"app_id": 0xECAD2386, "app_domain": 0x7801E8D9, "app_category": 0x07D7DF22}
_NO_DEVICE_ID = 0xA99F214A

_WIDTHS = np.array([320, 300, 216, 300, 728, 320, 480, 768, 1024, 120])
_HEIGHTS = np.array([50, 250, 36, 50, 90, 480, 320, 1024, 768, 20])
_SIZE_SHARES = (91, 4.5, 1.2, 1.2, 0.5, 0.5, 0.3, 0.3, 0.3, 0.2)


def _draw(random: KeyedRandom, traffic: Traffic) -> Columns:
    rank = random["user"].zipf(traffic.visit, _USERS, 0.6)
    user = current_holder(random["arrival"], rank, _USERS, traffic.hour, lifetime_hours=168)
    in_app = random["in app"].chance(user, 0.36)
    publisher = _publisher(random, traffic, user, in_app)
    return {
        "id": random["id"].key(traffic.row),
        "hour": timestamps(traffic.hour),
        "hour_of_day": traffic.hour % 24,
        "user": user,
        **publisher,
        **_device(random, traffic, user, in_app),
        **_ad(random, traffic, publisher["publisher"]),
    }


def timestamps(hour: Ints) -> Ints:
    """YYMMDDHH for hours in rising order."""
    hours = range(hour[0], hour[-1] + 1)
    return np.array([int(f"{_START + timedelta(hours=h):%y%m%d%H}") for h in hours])[hour - hour[0]]


def _publisher(random: KeyedRandom, traffic: Traffic, user: Ints, in_app: NDArray[np.bool_]) -> Columns:
    """A row is on a site or in an app, never both; most visits are to the user's usual one."""
    habit = np.where(random["usual"].chance(traffic.visit, 0.7), user, traffic.visit)
    site = random["site"].zipf(habit, 4_736, 1.35)
    app = random["app"].zipf(habit, 8_600, 1.25)
    # There are more domains than sites: a few rows of a site come from a second or third.
    mirror = random["mirror"].choice(traffic.visit, (0, 1, 2), (98, 1.9, 0.1))
    named = {
        "site_id": site,
        "site_domain": 3 * site + mirror,
        "site_category": random["site kind"].zipf(site, 25, 1.6),
        "app_id": app,
        "app_domain": random["app maker"].zipf(app, 630, 1.15),
        "app_category": random["app kind"].zipf(app, 35, 1.7),
    }
    columns = {name: random[name].token(codes) for name, codes in named.items()}
    for placeholders, absent in ((_NO_SITE, in_app), (_NO_APP, ~in_app)):
        for name, placeholder in placeholders.items():
            columns[name][absent] = placeholder
    publisher = np.where(in_app, -1 - app, site)
    slot = np.where(random["usual slot"].chance(traffic.row, 0.93), publisher, traffic.row)
    position = random["banner_pos"].choice(
        slot, (0, 1, 7, 2, 4, 5, 3), (56, 43.8, 0.1, 0.04, 0.02, 0.02, 0.01)
    )
    # The largest site and app keep the usual position, so that no seed turns the shares upside down.
    position[(slot == 0) | (slot == -1)] = 0
    return {**columns, "publisher": publisher, "banner_pos": position}


def _device(random: KeyedRandom, traffic: Traffic, user: Ints, in_app: NDArray[np.bool_]) -> Columns:
    """C1 all but determines the device's type. Ids are known mostly in apps. Addresses are shared."""
    on_site = random["C1"].choice(user, (1005, 1002, 1012, 1008), (92, 7.7, 0.28, 0.02))
    on_app = random["C1"].choice(user, (1005, 1010, 1007, 1001), (93, 6.6, 0.3, 0.1))
    c1 = np.where(in_app, on_app, on_site)
    tablet = random["tablet"].choice(user, (4, 5, 2), (86, 13.9, 0.1))
    has_id = (c1 == 1002) | (c1 == 1010) | (in_app & random["has id"].chance(user, 0.3))
    connection = random["connection"].choice(traffic.visit, (0, 2, 3, 5), (86.3, 8.2, 5.4, 0.1))
    on_gateway = (connection > 0) | random["proxy"].chance(user, 0.15)
    address = np.where(on_gateway, -1 - random["gateway"].zipf(user, 200_000, 0.9), user // 4)
    # Variants flatten the head: the commonest phone has about 6% of rows.
    model = random["model"].zipf(user, 920, 1.6) * 9 + random["variant"].zipf(user, 9, 0.2)
    return {
        "C1": c1,
        "device_id": np.where(has_id, random["device_id"].token(user), _NO_DEVICE_ID),
        "device_ip": random["device_ip"].token(address),
        "device_model": random["device_model"].token(model),
        "device_type": np.select([c1 == 1002, c1 == 1010], [0, tablet], 1),
        "device_conn_type": connection,
    }


def _ad(random: KeyedRandom, traffic: Traffic, publisher: Ints) -> Columns:
    """The creative (C14) determines its size (C15, C16) and campaign (C17), and that C18, C19 and C21."""
    row = traffic.row
    booked = random["booked"].key(publisher, random["booking"].zipf(row, 6, 1.2))
    rank = random["campaign"].zipf(np.where(random["direct"].chance(row, 0.5), booked, row), _CAMPAIGNS, 1.1)
    campaign = current_holder(random["launch"], rank, _CAMPAIGNS, traffic.hour, lifetime_hours=96)
    creative = campaign * _CREATIVES + random["creative"].zipf(row, _CREATIVES, 0.7)
    size = random["size"].choice(creative, range(len(_WIDTHS)), _SIZE_SHARES)
    advertiser = random["advertiser"].zipf(campaign, 62, 0.7)
    segment = 100_000 + random["segment"].zipf(random["audience"].key(publisher, advertiser), 171, 1.1)
    return {
        "C14": 15_000 + creative,
        "C15": _WIDTHS[size],
        "C16": _HEIGHTS[size],
        "C17": 1_700 + campaign,
        "C18": random["C18"].choice(advertiser, (0, 3, 2, 1), (42, 34, 17, 7)),
        "C19": 35 + 4 * random["C19"].zipf(campaign, 90, 1.1) ** 2 % 1_804,
        "C20": np.where(random["targeted"].chance(row, 0.53), segment, -1),
        "C21": 1 + (advertiser * 79 + 22) % 255,
    }


_TOKENS = (*_NO_SITE, *_NO_APP, "device_id", "device_ip", "device_model")

AVAZU = Shape(
    formats={
        "id": Format.UNSIGNED,
        **dict.fromkeys(("click", "hour", "C1", "banner_pos"), Format.INTEGER),
        **dict.fromkeys(_TOKENS, Format.HEX),
        **dict.fromkeys(("device_type", "device_conn_type"), Format.INTEGER),
        **{f"C{number}": Format.INTEGER for number in range(14, 22)},
    },
    label="click",
    delimiter=",",
    header=True,
    days=10,
    click_rate=0.1698,
    draw=_draw,
    strengths={
        "main": 0.85,
        "low rank": 0.45,
        "threshold": 0.25,
        "three-way": 0.3,
        "drift": 0.25,
        "user": 0.3,
        "burst": 0.3,
    },
    categories={
        **dict.fromkeys(("site_id", "app_id"), 1.0),
        **dict.fromkeys(("site_category", "app_category", "C16", "C17", "C21"), 0.5),
        **dict.fromkeys(("site_domain", "app_domain", "device_ip", "device_model", "C14", "C18"), 0.35),
        **dict.fromkeys(("C1", "banner_pos", "device_type", "device_conn_type", "C15", "C19", "C20"), 0.2),
        "hour_of_day": 0.1,
    },
    quantities=(),
    low_rank=("site_id", "app_id", "device_model", "C17", "C21"),
    thresholds=(
        {"hour_of_day": 16, "C21": 120},
        {"C19": 100, "banner_pos": 0},
        {"C20": 100_010, "hour_of_day": 7},
        {"C18": 1, "device_conn_type": 0},
    ),
    triples=(
        ("site_category", "C18", "banner_pos"),
        ("app_category", "C21", "device_conn_type"),
        ("publisher", "C18", "device_type"),
    ),
    drifting=("publisher", "C17", "C21"),
)
