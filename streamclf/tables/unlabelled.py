"""Labels for the commands that learn nothing, and so may have none."""

from collections.abc import Collection

import numpy as np

from streamclf.features.labels import MAX_CLASSES, choose_classes, encode_labels, label_token
from streamclf.features.notation import Notation
from streamclf.reading import Batch


def check_few(labels: Collection[str], label: str) -> None:
    """Refuse too many classes without waiting for the rest of the rows. One of the `labels` may be blank."""
    if len(labels) > MAX_CLASSES + 1:
        choose_classes(labels, None, label)


def well_formed(batch: Batch) -> np.ndarray:
    return np.delete(np.arange(batch.table.num_rows), batch.malformed)


def one_class(rows: int) -> tuple[tuple[str, ...], np.ndarray]:
    """The `label_codes` of rows with no label."""
    return ("",), np.zeros(rows, np.int64)


def label_codes(batch: Batch, label: str, notation: Notation) -> tuple[tuple[str, ...], np.ndarray]:
    """The batch's labels in order, starting with "" for a blank one, and each row's index among them."""
    if not label:
        return one_class(batch.table.num_rows)
    cells = notation.prepared(batch, [label]).table.column(label)
    tokens, names = encode_labels(cells, label, notation.token_rules(label, batch.style))
    classes = ("", *sorted(names.values()))
    known = np.array([label_token(name) for name in classes], np.uint32)
    order = np.argsort(known)
    return classes, order[np.searchsorted(known[order], tokens)]
