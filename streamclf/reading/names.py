"""Column names: which fields of a file are columns, and which field a name asks for."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from streamclf.errors import StreamclfError, suggestion
from streamclf.reading.options import MAX_COLUMNS

# One name per field of a file. None marks a field that is not a column, such as a saved index.
Fields = tuple[str | None, ...]

_PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__")


def folded(name: str) -> str:
    """The form in which column names are compared."""
    return name.strip().casefold()


def spellings_of(name: str, names: Iterable[str]) -> list[str]:
    """Those of `names` that stand for the column `name`."""
    return [own for own in names if folded(own) == folded(name)]


def field_names(written: Sequence[str], file: str) -> Fields:
    """Trim and check the names of a header."""
    check_width(len(written), file)
    trimmed = (name.strip() for name in written)
    fields = tuple(name if name and not _PANDAS_INDEX.fullmatch(name) else None for name in trimmed)
    counts = Counter(columns_of(fields))
    if not counts:
        raise StreamclfError(f"{file}: no column has a name.")
    name, count = counts.most_common(1)[0]
    if count > 1:
        raise StreamclfError(f"{file}: duplicate column name: {name!r} appears {count} times. Rename them.")
    return fields


def check_width(width: int, file: str) -> None:
    if width > MAX_COLUMNS:
        raise StreamclfError(f"{file}: {width:,} columns; the limit is {MAX_COLUMNS:,}.")


def columns_of(fields: Fields) -> tuple[str, ...]:
    return tuple(name for name in fields if name is not None)


def positions(fields: Fields, columns: Sequence[str], file: str) -> list[int]:
    """The field of each column: the one of that name, or else the only one that differs just in case."""
    exact = {name: position for position, name in enumerate(fields) if name is not None}
    by_folded: dict[str, list[int]] = {}
    for name, position in exact.items():
        by_folded.setdefault(folded(name), []).append(position)
    found = []
    for column in columns:
        matches = [exact[column]] if column in exact else by_folded.get(folded(column), [])
        if len(matches) != 1:
            raise StreamclfError(f"{file}: no column {column!r}.{suggestion(column, exact)}")
        found.append(matches[0])
    return found
