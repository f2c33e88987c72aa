"""Which columns of the benchmarks' files are quantities. The others are categories, even integers."""

import re

_NAMED = {"hour", "month", "day", "sched_dep_time", "sched_arr_time", "distance"}


def is_numbered_quantity(name: str) -> bool:
    """Criteo's counts, and the numbers of the generated tables."""
    return re.fullmatch(r"[Ix]\d+", name) is not None


def is_quantity(name: str) -> bool:
    return name in _NAMED or is_numbered_quantity(name)
