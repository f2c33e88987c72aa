"""Roles and labels for the commands that learn nothing, and so need neither a label nor a feature."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa

from streamclf.features.labels import MAX_CLASSES, choose_classes, encode_labels, label_token
from streamclf.features.roles import Roles, infer_roles
from streamclf.features.spec import Spec
from streamclf.reading import Batch, Source
from streamclf.reading.names import folded, positions

_STAND_IN_LABEL, _STAND_IN_FEATURE = "(no label)", "(no feature)"


def loose_roles(source: Source, spec: Spec) -> Roles:
    """The roles that training would give. The label is "" if there is none."""
    sample, columns = source.sample(), set(map(folded, source.columns))
    for name, _ in spec.declared():
        if folded(name) not in columns and not (name == spec.label and name in spec.names):
            positions(source.columns, [name], source.name)  # Refuses it, and suggests the near name.
    # A spec that lists a log's columns also fits that log without its label.
    labelled = folded(spec.label or "") in columns
    table = sample.table
    for name in [_STAND_IN_FEATURE] if labelled else [_STAND_IN_FEATURE, _STAND_IN_LABEL]:
        table = table.append_column(name, pa.nulls(table.num_rows))
    spec = spec if labelled else replace(spec, label=_STAND_IN_LABEL)
    roles = infer_roles(replace(sample, table=table), spec, source.name)
    integer = tuple(name for name in roles.integer if name != _STAND_IN_FEATURE)
    return replace(roles, label=roles.label if labelled else "", integer=integer)


def check_few(labels: Collection[str], label: str) -> None:
    """Refuse too many classes without waiting for the rest of the rows. One of the `labels` may be blank."""
    if len(labels) > MAX_CLASSES + 1:
        choose_classes(labels, None, label)


def well_formed(batch: Batch) -> np.ndarray:
    return np.delete(np.arange(batch.table.num_rows), batch.malformed)


def one_class(rows: int) -> tuple[tuple[str, ...], np.ndarray]:
    """The `label_codes` of rows with no label."""
    return ("",), np.zeros(rows, np.int64)


def label_codes(batch: Batch, label: str) -> tuple[tuple[str, ...], np.ndarray]:
    """The batch's labels in order, starting with "" for a blank one, and each row's index among them."""
    if not label:
        return one_class(batch.table.num_rows)
    tokens, names = encode_labels(batch.table.column(label), label, batch.decimal_comma)
    classes = ("", *sorted(names.values()))
    known = np.array([label_token(name) for name in classes], np.uint32)
    order = np.argsort(known)
    return classes, order[np.searchsorted(known[order], tokens)]
