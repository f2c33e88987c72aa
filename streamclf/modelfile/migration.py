"""Turn the contents of a format 1 file into those of today's format. Nothing else knows of format 1.

Each step gives the model the settings under which it predicts what it did when it was saved.
"""

from typing import Any

import numpy as np


def migrate(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Change both in place. Contents that make no sense raise KeyError, TypeError or the like."""
    _migrate_roles(header["roles"])
    training = header["training"]
    for name in ("column_order", "spellings", "label_values"):
        header[name] = training.pop(name, [])
    header["weighting"], header["baselines"] = training.pop("weighting", {}), header.get("looks", {})
    counts = {name: training[name] for name in ("rows", "positives", "blank_labels", "bad_rows")}
    losses = {row["model"]: row["log_loss"] for row in training.get("holdout", {}).get("table", [])}
    header["seen"] = (
        {"files": [], "span": []}
        | header.get("seen", {})
        | {
            "gaps": [],
            "counts": counts | {"trainings": 1 + training.get("updates", 0)},
            "skill": 1 - losses[header["kind"]] / losses["constant"] if losses.get("constant") else 0,
        }
    )
    for name in [name for name in arrays if name.endswith("/fm/paired")]:
        arrays[name.replace("paired", "unweighted")] = np.empty(0, np.int64)
    arrays |= {  # None of its rows is on record.
        "seen/checksums": np.empty(0, np.uint64),
        "seen/keys": np.empty(0, np.uint64),
        "seen/counts": np.empty(0, np.uint8),
        "seen/sizes": np.array([2**64 - 1, 0, counts["rows"]], np.uint64),
        "seen/rates": np.empty((0, 3)),
    }


def _migrate_roles(roles: dict[str, Any]) -> None:
    roles["group"] = roles["trials"] = None
    roles["notation"] = {"columns": {}, "missing": None, "per_file": True}
    roles["strict"] = roles["numeric"]
    roles.update(dates=[], ages=[], offsets=[], mixed=[], words=[])
    roles.update(text=[], lists=[], separators=[], vectors=[], paths=[], items_per_row=0)
