"""Settle the roles of an input's columns."""

from streamclf.features.roles import Roles, infer_roles
from streamclf.features.spec import Spec
from streamclf.running.inputs import Input
from streamclf.running.job import Observer


def roles_of(data: Input, spec: Spec, observer: Observer = Observer(), has_classes: bool = False) -> Roles:
    """From rows all over the input. With `has_classes` the caller has named them, so any label will do."""
    spec = data.with_constants_dropped(spec)
    sample, name = data.spread, data.source.name
    roles = infer_roles(sample, spec, name, data.reading.missing, check_label=not has_classes)
    for note in roles.notes():
        observer.note(note)
    return roles
