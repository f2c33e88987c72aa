"""Have glibc keep freed memory for the next block, which would otherwise get freshly cleared pages.

That clearing took up to a fifth of a job. glibc keeps arrays as large as the largest that it has seen freed,
up to 32 MB, and twice that in all. Dask's nanny fixes those limits lower, by MALLOC_TRIM_THRESHOLD_.
"""

import ctypes
import os
import platform
from functools import cache

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's names for them.
_LARGEST_KEPT = 31 << 20


@cache
def raise_limits() -> None:
    """Free one large block, as any program might. Its pages are never touched."""
    bytes(_LARGEST_KEPT)


def give_back() -> None:
    """Return what is kept, before a step whose arrays are too large to reuse it."""
    if _is_glibc():
        ctypes.CDLL(None).malloc_trim(0)


def override_nanny(wanted: bool) -> None:
    """On a worker, set the limits that `raise_limits` gives elsewhere, or put the nanny's back."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if trim.isdecimal() and "MALLOC_MMAP_THRESHOLD_" not in os.environ and _is_glibc():
        libc = ctypes.CDLL(None)
        libc.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_KEPT if wanted else int(trim))
        libc.mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT if wanted else 128 << 10)
        give_back()


def _is_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"
