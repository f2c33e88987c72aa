"""Files as a Dask DataFrame whose columns can be computed with."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.features.cells import whole
from streamclf.features.spec import Spec, load_spec
from streamclf.features.survey import Survey, column_rules
from streamclf.reading import Batch, Reading, Source, open_source
from streamclf.reading.grammar import COMMA_GROUPS, COMMA_UNCLEAR
from streamclf.reading.names import folded, positions
from streamclf.running.inputs import Data, paths_of, reading_for
from streamclf.running.roles import loose_roles

if TYPE_CHECKING:
    import dask.dataframe as dd

_TYPES = {"str": pa.string(), "string": pa.string(), "int": pa.int64(), "int64": pa.int64()}
_TYPES |= {"float": pa.float64(), "float64": pa.float64()}


def read(
    paths: Data,
    *,
    spec: Spec | str | Path | None = None,
    names: Sequence[str] = (),
    dtype: type | str | Mapping[str, type | str] | None = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    quote: str | None = None,
    missing: Sequence[str] | None = None,
    skip_bad_rows: bool = False,
    temp_dir: str | None = None,
) -> "dd.DataFrame":
    """Open whatever the command line reads as a lazy, Arrow-backed Dask DataFrame.

    A column of text becomes int64 or float64 if that holds each of its first 20,000 cells as written.
    `dtype` is `str`, `int` or `float`, for all columns or by name. `spec` or `names` name the columns
    of a file with no header.
    """
    from streamclf.reading.frame import number_type, to_dask

    spec = spec_of(spec).overridden_by(Spec(names=tuple(names)))
    words = None if missing is None else tuple(missing)
    reading = Reading(encoding, separator, skip_bad_rows, quote=quote, missing=words)
    source = open_source(paths_of(paths), reading_for(spec, reading, temp_dir))
    sample, columns, identifier = source.sample(), source.columns, folded(_id_column(source, spec) or "")
    types = {name: number_type(sample, name) for name in columns if folded(name) != identifier}
    types |= dict.fromkeys(_in_doubt(sample, types), pa.string())
    declared = dtype if isinstance(dtype, Mapping) else dict.fromkeys(columns, dtype) if dtype else {}
    for position, kind in zip(
        positions(columns, list(declared), source.name), declared.values(), strict=True
    ):
        if (word := getattr(kind, "__name__", kind)) not in _TYPES:
            raise StreamclfError(f"dtype is {kind!r}; it must be str, int or float.")
        types[columns[position]] = _TYPES[str(word)]
    frame = to_dask(source, types, temp_dir)
    frame._streamclf_origin = (frame._name, source)
    return frame


def _id_column(source: Source, spec: Spec) -> str | None:
    """The spec's, or the one that a command would find if it has cells such as 1 234. It stays text."""
    sample = source.sample()
    formatted = dict(sample.style.formatted)
    if spec.id or not formatted:
        return spec.id
    found = loose_roles(source, Spec(), missing=sample.style.missing).id
    return found if folded(found or "") in formatted else None


def _in_doubt(sample: Batch, types: Mapping[str, pa.DataType]) -> list[str]:
    """Columns whose 1,234 the file's style takes for a fraction, and a model would not. They stay text."""
    if not sample.style.decimal_comma:
        return []
    surveys = {
        name: Survey.of(whole(sample.table.column(name))) for name in types if types[name] == pa.float64()
    }
    rules = column_rules(surveys, sample.style.separator, None)
    return [
        name for name, each in surveys.items() if each.shows(COMMA_UNCLEAR) and rules[name] & COMMA_GROUPS
    ]


def spec_of(spec: Spec | str | Path | None) -> Spec:
    return Spec() if spec is None else spec if isinstance(spec, Spec) else load_spec(spec)
