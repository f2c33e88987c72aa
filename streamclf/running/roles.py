"""Settle the roles of an input's columns."""

from streamclf.features.roles import Roles, infer_roles
from streamclf.features.spec import Spec
from streamclf.running.inputs import Input


def roles_of(data: Input, spec: Spec) -> Roles:
    return infer_roles(data.source.sample(), spec, data.source.name)
