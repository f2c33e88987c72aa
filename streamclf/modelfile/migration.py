"""Turn the contents of a format 1 file into those of today's format. Nothing else knows of format 1.

Each step gives the model the settings under which it predicts what it did when it was saved.
"""

from typing import Any

import numpy as np


def migrate(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Change both in place. Contents that make no sense raise KeyError, TypeError or the like."""
    _migrate_roles(header["roles"])
    header["seen"] = {"files": [], "span": [], **header.get("seen", {}), "gaps": []}
    arrays |= {  # None of its rows is on record.
        "seen/checksums": np.empty(0, np.uint64),
        "seen/keys": np.empty(0, np.uint64),
        "seen/counts": np.empty(0, np.uint8),
        "seen/sizes": np.array([2**64 - 1, 0, header["training"]["rows"]], np.uint64),
        "seen/rates": np.empty((0, 3)),
    }


def _migrate_roles(roles: dict[str, Any]) -> None:
    roles["group"] = None
    roles["notation"] = {"columns": {}, "missing": None, "per_file": True}
    roles["strict"] = roles["numeric"]
    roles.update(dates=[], ages=[], offsets=[], mixed=[], words=[])
