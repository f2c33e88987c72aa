"""How a learner declares its parameters. `-p`, the estimators and the model file all derive from this."""

import dataclasses
import math
import numbers
import typing
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from streamclf.errors import StreamclfError, suggestion


def parameter(
    default: Any, meaning: str, low: float = -math.inf, high: float = math.inf, choices: tuple[str, ...] = ()
) -> Any:
    """Declare a field of `Parameters`. A default of None means that training chooses."""
    metadata = {"meaning": meaning, "low": low, "high": high, "choices": choices}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Parameters:
    """A field is a `parameter`, or a group of them. Users name the parameters of every group directly."""

    groups_offered: ClassVar[tuple[str, ...]] = ()  # Any other group keeps its defaults.

    @classmethod
    def fields(cls) -> dict[str, dataclasses.Field[Any]]:
        own = {field.name: field for field in dataclasses.fields(cls) if field.metadata}
        return own | {
            name: field for group in cls._groups().values() for name, field in group.fields().items()
        }

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Check and convert values, which may be text from the command line."""
        fields = cls.fields()
        for name in values:
            if name not in fields:
                raise StreamclfError(
                    f"This model has no parameter {name!r}.{suggestion(name, fields)} "
                    f"It has: {', '.join(fields)}."
                )
        rest = dict(values)
        groups = {
            name: group.of({key: rest.pop(key) for key in group.fields() if key in rest})
            for name, group in cls._groups().items()
        }
        return cls(**groups, **{name: _convert(fields[name], value) for name, value in rest.items()})

    def to_json(self) -> dict[str, Any]:
        values = vars(self).copy()
        for group in self.groups_offered:
            values |= getattr(self, group).to_json()
        return {name: values[name] for name in self.fields()}

    @classmethod
    def _groups(cls) -> dict[str, Any]:
        return {
            field.name: field.type for field in dataclasses.fields(cls) if field.name in cls.groups_offered
        }


def _convert(field: dataclasses.Field[Any], value: Any) -> Any:
    kind, *optional = typing.get_args(field.type) or (field.type,)
    if optional and (value is None or value == "auto"):
        return None
    low, high, choices = (field.metadata[key] for key in ("low", "high", "choices"))
    if kind is str:
        if isinstance(value, list | tuple):
            value = ",".join(map(str, value))
        if not choices or value in choices:
            return str(value)
        raise StreamclfError(f"Parameter {field.name} is {value!r}; it must be one of {', '.join(choices)}.")
    try:
        number = float(value) if isinstance(value, str | numbers.Real) else math.nan
    except ValueError:
        number = math.nan
    if math.isfinite(number) and low <= number <= high and (kind is float or number.is_integer()):
        return kind(number)
    wanted = "a whole number" if kind is int else "a number"
    span = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
    raise StreamclfError(f"Parameter {field.name} is {value!r}; it must be {wanted} {span}.")
