"""Roles for work that learns nothing, and so needs neither a label nor a feature."""

from dataclasses import replace

import pyarrow as pa

from streamclf.features.roles import Roles, infer_roles
from streamclf.features.spec import Spec
from streamclf.reading import Batch, Source
from streamclf.reading.names import folded, positions

_STAND_IN_LABEL, _STAND_IN_FEATURE = "(no label)", "(no feature)"


def loose_roles(
    source: Source, spec: Spec, sample: Batch | None = None, missing: tuple[str, ...] | None = None
) -> Roles:
    """The roles that training would give from `sample`, by default the first rows. The label may be ""."""
    sample, columns = sample or source.sample(), set(map(folded, source.columns))
    given = replace(spec, time=None) if spec.turns_time_off(source.columns) else spec
    for name, _ in given.declared():
        if folded(name) not in columns and not (name == spec.label and name in spec.names):
            positions(source.columns, [name], source.name)  # Refuses it, and suggests the near name.
    # A spec that lists a log's columns also fits that log without its label.
    labelled = folded(spec.label or "") in columns
    table = sample.table
    for name in [_STAND_IN_FEATURE] if labelled else [_STAND_IN_FEATURE, _STAND_IN_LABEL]:
        table = table.append_column(name, pa.nulls(table.num_rows))
    spec = spec if labelled else replace(spec, label=_STAND_IN_LABEL)
    roles = infer_roles(replace(sample, table=table), spec, source.name, missing)
    integer = tuple(name for name in roles.integer if name != _STAND_IN_FEATURE)
    return replace(roles, label=roles.label if labelled else "", integer=integer)
