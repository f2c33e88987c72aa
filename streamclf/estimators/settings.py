"""An estimator's constructor: the settings that all share, and the parameters that its model declares."""

import dataclasses
import inspect
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from streamclf.errors import suggestion
from streamclf.estimators.read import spec_of
from streamclf.features.spec import Spec
from streamclf.models.kinds import KINDS
from streamclf.running.job import Reading, Running

Columns = str | Sequence[str] | None


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class _Shared:
    """Each means what the command line's option of that name means; `random_state` is `--seed`.

    With `verbose`, fitting draws a progress bar.
    """

    spec: Spec | str | Path | None = None
    label: str | None = None
    positive: Any = None
    id: str | None = None
    time: str | None = None
    time_format: str | None = None
    weight: str | None = None
    trials: str | None = None
    group: str | None = None
    drop: Columns = None
    categorical: Columns = None
    numeric: Columns = None
    text: Columns = None
    list: Columns = None
    names: Columns = None
    user: str | None = None
    user_fallback: Columns = None
    user_placeholder: str | None = None
    confounders: Columns = None
    stabilise: bool = False
    truncate: float | None = None
    file_encoding: str = "utf-8"  # Not `encoding`, which is how a model encodes categories.
    separator: str | None = None
    quote: str | None = None
    missing: Sequence[str] | None = None
    skip_bad_rows: bool = False
    random_state: Any = 0
    threads: int | None = None
    chunk_rows: int | None = None
    shards: int | None = None
    temp_dir: str | None = None
    checkpoint: str | None = None
    verbose: bool = False


class Settings(_Shared, BaseEstimator):
    """A subclass that names its `kind` gets a keyword for each of that model's parameters."""

    kind: ClassVar[str]

    def __init__(self, **settings: Any) -> None:
        defaults = {field.name: field.default for field in self._fields()}
        for name in settings.keys() - defaults.keys():
            raise TypeError(f"{type(self).__name__} has no parameter {name!r}.{suggestion(name, defaults)}")
        self.__dict__.update(defaults | settings)

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        if kind is not None:
            cls.kind = kind

            def __init__(self: Settings, **settings: Any) -> None:
                Settings.__init__(self, **settings)

            P = inspect.Parameter
            keywords = [
                P(f.name, P.KEYWORD_ONLY, default=f.default, annotation=f.type) for f in cls._fields()
            ]
            vars(__init__)["__signature__"] = inspect.Signature(
                [P("self", P.POSITIONAL_OR_KEYWORD), *keywords]
            )
            cls.__init__ = __init__  # type: ignore[method-assign]
            meanings = [f"{f.name}\n    {f.metadata['meaning']}" for f in KINDS[kind].fields().values()]
            rest = f"{', '.join(f.name for f in dataclasses.fields(_Shared))}\n    {_Shared.__doc__}"
            cls.__doc__ = "\n".join([cls.__doc__ or "", "", "Parameters", "----------", *meanings, rest])
        super().__init_subclass__(**options)

    @classmethod
    def _fields(cls) -> tuple[dataclasses.Field[Any], ...]:
        return (*KINDS[cls.kind].fields().values(), *dataclasses.fields(_Shared))

    def _parameters(self) -> dict[str, Any]:
        """Those that are not at their default."""
        fields = KINDS[self.kind].fields().values()
        return {f.name: getattr(self, f.name) for f in fields if getattr(self, f.name) != f.default}

    def _spec(self) -> Spec:
        own = {field.name: getattr(self, field.name) for field in dataclasses.fields(Spec)}
        for name, value in own.items():
            if name == "positive" and value is not None:
                own[name] = str(value)
            elif hasattr(value, "tolist"):
                own[name] = value.tolist()
        return spec_of(self.spec).overridden_by(Spec(**own))

    def _reading(self) -> Reading:
        missing = None if self.missing is None else tuple(self.missing)
        return Reading(
            self.file_encoding, self.separator, self.skip_bad_rows, quote=self.quote, missing=missing
        )

    def _running(self, training: bool) -> Running:
        if not training:
            return Running(threads=self.threads, temp_dir=self.temp_dir)
        seed = self.random_state
        return Running(
            seed=int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)),
            threads=self.threads,
            chunk_rows=self.chunk_rows,
            temp_dir=self.temp_dir,
            shards=self.shards,
            checkpoint=self.checkpoint,
        )
