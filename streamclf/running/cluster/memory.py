"""Let a worker reuse freed memory while a job runs.

Dask's nanny sets MALLOC_TRIM_THRESHOLD_, under which glibc gives every freed array back to the system and
has the next one's pages cleared afresh. That took a sixth of a worker's time.
"""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's names for them.


def reuse_memory(wanted: bool) -> None:
    """Set the limits that glibc reaches by itself in any other process, or put the nanny's back."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if trim.isdecimal() and "MALLOC_MMAP_THRESHOLD_" not in os.environ and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_TRIM_THRESHOLD, 64 << 20 if wanted else int(trim))
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20 if wanted else 128 << 10)
        libc.malloc_trim(0)
