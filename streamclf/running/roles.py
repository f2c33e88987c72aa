"""Settle the roles of an input's columns."""

from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from streamclf.features.roles import Roles, infer_roles, without_structs
from streamclf.features.spec import Spec
from streamclf.reading import Batch, Source
from streamclf.reading.names import folded, positions
from streamclf.reading.options import TrainedColumn
from streamclf.running.allocator import give_back
from streamclf.running.job import Observer

if TYPE_CHECKING:
    from streamclf.running.inputs import Input

_STAND_IN_LABEL, _STAND_IN_FEATURE = "(no label)", "(no feature)"
_NOT_FEATURES = ("label", "id", "weight", "trials", "ignored")


def roles_of(data: "Input", spec: Spec, observer: Observer = Observer(), has_classes: bool = False) -> Roles:
    """From rows all over the input. With `has_classes` the caller has named them, so any label will do."""
    spec = with_own_roles(data.source, data.with_constants_dropped(spec))
    data.inflate()  # Finding the sample takes a pass, and the job then makes its own.
    sample, name = data.spread, data.source.name
    # A wide sample leaves hundreds of megabytes behind, in sizes and in a pool that learning does not reuse.
    pa.default_memory_pool().release_unused()
    roles = infer_roles(sample, spec, name, data.reading.missing, check_label=not has_classes)
    give_back()
    for note in roles.notes():
        observer.note(note)
    return roles


def with_own_roles(source: Source, spec: Spec) -> Spec:
    """`spec`, on top of the roles that the source's format gives, as libsvm gives the label."""
    parser = source.texts[0].layout.parser if source.texts else None
    return Spec(**parser.roles).overridden_by(spec) if parser else spec


def trained_columns(roles: Roles | None) -> tuple[TrainedColumn, ...]:
    if roles is None:
        return ()
    paths = {".".join(path): path for path in roles.paths}
    return tuple(
        TrainedColumn(paths.get(name, (name,)), role not in _NOT_FEATURES, role == "list")
        for name, role, _ in roles.describe()
    )


def loose_roles(
    source: Source, spec: Spec, sample: Batch | None = None, missing: tuple[str, ...] | None = None
) -> Roles:
    """For work that learns nothing, and so needs neither a feature nor a label, which may be "".

    They are those that training would give from `sample`, by default the first rows.
    """
    spec = with_own_roles(source, spec)
    sample, columns = sample or source.sample(), set(map(folded, source.columns))
    columns.update(map(folded, without_structs(sample, spec)[1]))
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
