"""What a user can tell the readers, and the limits that they keep to."""

import io
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from streamclf.errors import StreamclfError
from streamclf.reading.syntax import Syntax

MAX_ROW_BYTES = 16 << 20
MAX_COLUMNS = 20_000


class TrainedColumn(NamedTuple):
    """A column of the model that the input is read for."""

    path: tuple[str, ...]  # Longer than one for a field of a record.
    is_feature: bool
    has_items: bool

    @property
    def name(self) -> str:
        return ".".join(self.path)


@dataclass(frozen=True)
class Reading:
    """How the input is read, and which of its rows are used."""

    encoding: str = "utf-8"
    separator: str | None = None
    skip_bad_rows: bool = False
    sample: int | None = None  # This many rows, drawn from all over the input.
    since: str | None = None  # Rows at or after this time.
    until: str | None = None  # Rows before this time.
    quote: str | None = None  # A character, or "none". By default it is worked out from the file.
    missing: tuple[str, ...] | None = None  # The words for a missing cell, in place of the usual ones.
    _: KW_ONLY  # The rest are filled in from the job's spec and its `Running`.
    names: tuple[str, ...] = ()  # For a file with no header. A file that has one is read by its header.
    optional_name: str | None = None  # The one of `names` that a file with one field fewer lacks.
    trained: tuple[TrainedColumn, ...] = ()  # For formats in which a file need not show every column.
    temp_dir: str | None = None
    piece_bytes: int = 8 << 20

    def __post_init__(self) -> None:
        if self.sample is not None and self.sample < 1:
            raise StreamclfError(f"--sample is {self.sample}; it must be at least 1.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise StreamclfError(
                f"Unknown --encoding {self.encoding!r}. Examples: utf-8, utf-16, cp1252, latin-1."
            ) from None
        separator = self.separator
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n\0'):
            raise StreamclfError(
                f"The separator must be one ASCII character, no quote or line end, not {separator!r}."
            )
        if self.quote is not None:
            Syntax(separator or ",").with_quote(self.quote)

    @property
    def selects(self) -> bool:
        return (self.sample, self.since, self.until) != (None, None, None)

    @property
    def why_none(self) -> str:
        """Words for the end of a message that there are no rows."""
        return " in the span that --since and --until give" if self.since or self.until else ""
