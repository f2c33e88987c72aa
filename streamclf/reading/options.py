"""What a user can tell the readers, and the limits that they keep to."""

import io
from dataclasses import dataclass

from streamclf.errors import StreamclfError
from streamclf.reading.syntax import Syntax

MAX_ROW_BYTES = 16 << 20
MAX_COLUMNS = 20_000


@dataclass(frozen=True)
class ReadOptions:
    names: tuple[str, ...] = ()  # For a file with no header. A file that has one is read by its header.
    optional_name: str | None = None  # The one of `names` that a file with one field fewer lacks.
    encoding: str = "utf-8"
    separator: str | None = None  # Worked out from the file if not given.
    quote: str | None = None  # As `Syntax.with_quote` takes it. Worked out from the file if not given.
    missing: tuple[str, ...] | None = None  # The words for a missing cell, in place of the usual ones.
    skip_bad_rows: bool = False
    temp_dir: str | None = None
    piece_bytes: int = 8 << 20
    verbatim: str | None = None  # A column, such as an id, in which 1,234 stays as written.

    def __post_init__(self) -> None:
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
