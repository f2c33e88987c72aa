"""Turn the contents of a format 1 file into those of today's format. Nothing else knows of format 1.

Each step gives the model the settings under which it predicts what it did when it was saved.
"""

from typing import Any

import numpy as np


def migrate(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Change both in place. Contents that make no sense raise KeyError, TypeError or the like."""
    _migrate_roles(header["roles"])


def _migrate_roles(roles: dict[str, Any]) -> None:
    roles["group"] = None
    roles["notation"] = {"columns": {}, "missing": None, "per_file": True}
    roles["strict"] = roles["numeric"]
    roles.update(dates=[], ages=[], offsets=[], mixed=[], words=[])
