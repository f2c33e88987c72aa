"""What the user declared about the columns, by flags or in a TOML file."""

import builtins
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Any

from streamclf.errors import StreamclfError, suggestion
from streamclf.reading.names import folded

ONE_COLUMN = ("label", "id", "time", "weight", "trials")
MANY_COLUMNS = ("drop", "categorical", "numeric", "text", "list")
NO_TIME_COLUMN = "none"  # As `time`, unless a column has that name.

_LISTS = (*MANY_COLUMNS, "names", "user_fallback", "confounders")
_PACKAGED = Path(__file__).parent / "specs"
_MAX_BYTES = 2**24


@dataclass(frozen=True)
class Spec:
    """Every setting is optional; what is not declared is inferred. A column has at most one role."""

    label: str | None = None
    positive: str | None = None
    id: str | None = None
    time: str | None = None
    time_format: str | None = None
    weight: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # The columns of a file with no header.
    user: str | None = None
    user_fallback: tuple[str, ...] = ()  # Together they stand for a user whose key is unknown.
    user_placeholder: str | None = None  # The key of an unknown user, besides a missing one.
    confounders: tuple[str, ...] = ()  # Not features. Each row is weighted by 1 / P(its class | these).
    stabilise: bool = False  # Those weights are multiplied by the class's share.
    truncate: float | None = None  # Probabilities below this percentile are raised to it.
    group: str | None = None  # Rows that share its value are held out together. It keeps its own role too.
    text: tuple[str, ...] = ()
    list: tuple[str, ...] = ()
    trials: str | None = None  # With it, a row stands for so many, of which the label counts the positives.

    def __post_init__(self) -> None:
        for setting in _LISTS:
            value = getattr(self, setting) or ()
            names = (
                [name.strip() for name in value.split(",") if name.strip()]
                if isinstance(value, str)
                else value
            )
            object.__setattr__(self, setting, tuple(names))
        if bool(self.user) != bool(self.user_fallback) or (self.user_placeholder and not self.user):
            raise StreamclfError(
                "A user key needs both user and user_fallback (--user, --user-fallback). A key that is "
                "always known needs neither: it is learned as any other column is."
            )
        roles: dict[str, str] = {}
        for name, role in self.declared():
            if (earlier := roles.setdefault(folded(name), role)) != role:
                raise StreamclfError(
                    f"Column {name!r} is given as both --{earlier} and --{role}. Choose one."
                )
        for name in self.confounders:  # It may be declared categorical or numeric too.
            if (role := roles.get(folded(name), "")) in ONE_COLUMN:
                raise StreamclfError(
                    f"Column {name!r} is given as both --{role} and --confounders. Choose one."
                )
        if self.trials and self.confounders:
            raise StreamclfError("--confounders needs a row for each outcome, so it cannot go with --trials.")
        if self.truncate is not None and not (isinstance(self.truncate, Real) and 0 <= self.truncate <= 50):
            raise StreamclfError(f"--truncate is {self.truncate!r}; it must be a percentile from 0 to 50.")

    def declared(self) -> builtins.list[tuple[str, str]]:
        """(column, setting) for every column that is given a role."""
        single = [(getattr(self, role), role) for role in ONE_COLUMN if getattr(self, role) is not None]
        listed = [(name, role) for role in MANY_COLUMNS for name in getattr(self, role)]
        label = (folded(self.label or ""), "categorical")
        return single + [(name, role) for name, role in listed if (folded(name), role) != label]

    @property
    def declares_classes(self) -> bool:
        """A label that is also listed as categorical holds classes, whatever its values look like."""
        return folded(self.label or "") in map(folded, self.categorical)

    def turns_time_off(self, columns: Iterable[str]) -> bool:
        return folded(self.time or "") == NO_TIME_COLUMN and NO_TIME_COLUMN not in map(folded, columns)

    def user_columns(self) -> tuple[str, ...]:
        return (self.user, *self.user_fallback) if self.user else ()

    def overridden_by(self, other: "Spec") -> "Spec":
        """These settings with `other` on top. Lists add up, and a column's new role displaces its old one."""
        moved = {folded(name) for name, _ in other.declared()}
        if other.label is None and folded(self.label or "") in map(folded, other.categorical):
            moved.remove(folded(self.label or ""))
        merged: dict[str, Any] = {"names": other.names or self.names}
        merged["confounders"] = tuple(dict.fromkeys(self.confounders + other.confounders))
        merged["stabilise"] = self.stabilise or other.stabilise
        merged["truncate"] = self.truncate if other.truncate is None else other.truncate
        merged["group"] = other.group or self.group
        for setting in ("user", "user_fallback", "user_placeholder"):
            merged[setting] = getattr(other if other.user else self, setting)
        for role in ONE_COLUMN:
            old, new = getattr(self, role), getattr(other, role)
            merged[role] = old if new is None and old is not None and folded(old) not in moved else new
        for role in MANY_COLUMNS:
            kept = tuple(name for name in getattr(self, role) if folded(name) not in moved)
            merged[role] = kept + getattr(other, role)
        for detail, role in (("positive", "label"), ("time_format", "time")):
            column, new = getattr(self, role), getattr(other, detail)
            still_applies = column is None or folded(column) == folded(merged[role] or "")
            merged[detail] = getattr(self, detail) if new is None and still_applies else new
        return Spec(**merged)


def packaged_specs() -> list[str]:
    return sorted(path.stem for path in _PACKAGED.glob("*.toml"))


def load_spec(name_or_path: str | Path) -> Spec:
    """Load a spec that ships with the package, by name, or a TOML file."""
    name = str(name_or_path)
    path = _PACKAGED / f"{name.casefold()}.toml" if name.casefold() in packaged_specs() else Path(name)
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except FileNotFoundError:
        raise StreamclfError(
            f"{name}: no such spec. Give {', '.join(packaged_specs())} or the path of a TOML file."
            + suggestion(name, packaged_specs())
        ) from None
    except OSError as error:
        raise StreamclfError(f"{name}: cannot read this spec: {error.strerror}.") from None
    try:
        return Spec(**_settings(content))
    except StreamclfError as error:
        raise StreamclfError(f"{name}: {error}") from None


def _settings(content: bytes) -> dict[str, Any]:
    if len(content) > _MAX_BYTES:
        raise StreamclfError(f"too large for a spec (over {_MAX_BYTES >> 20} MB). Is it the data file?")
    try:
        text = content.decode("utf-8-sig")
        document = tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except UnicodeDecodeError:
        raise StreamclfError("a spec must be a TOML file saved as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise StreamclfError(f"not valid TOML: {error}.") from None
    known = [field.name for field in fields(Spec)]
    settings = {}
    for key, value in document.items():
        setting = key.replace("-", "_")
        if setting not in known:
            hint = suggestion(key, known) or f" The settings are {', '.join(known)}."
            raise StreamclfError(f"unknown setting {key!r}.{hint}")
        if setting in ("positive", "user_placeholder") and isinstance(value, int | float):
            value = str(value)
        if setting in _LISTS:
            if not isinstance(value, str | list) or not all(isinstance(name, str) for name in value):
                raise StreamclfError(f'{key} must be a list of quoted names, such as ["a", "b"].')
        elif setting == "stabilise":
            if not isinstance(value, bool):
                raise StreamclfError(f"{key} must be true or false.")
        elif setting != "truncate" and not isinstance(value, str):
            raise StreamclfError(f"{key} must be one piece of text in quotes.")
        settings[setting] = value
    return settings
