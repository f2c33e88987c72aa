"""How delimited text is cut into cells: all that a scanner or a parser has to know."""

import re
from dataclasses import dataclass, replace

from streamclf.errors import StreamclfError

QUOTE_ADVICE = (
    "If quotes are plain text here, give --quote none; if a backslash escapes them, give --quote '\\\"'."
)


@dataclass(frozen=True)
class Syntax:
    separator: str = ","
    quote: str | None = '"'  # None if no field is quoted.
    backslash: bool = False  # Inside quotes, whether a backslash escapes a quote or a backslash, as in Spark.

    def with_quote(self, option: str) -> "Syntax":
        """`option` is a value of --quote."""
        if option == "none":
            return replace(self, quote=None, backslash=False)
        if not re.fullmatch(r"\\?[!-/:-@\[\]-`{-~]", option) or option[-1] == self.separator:
            raise StreamclfError(
                "--quote must be none or a punctuation mark other than the separator, after a backslash if "
                f"that escapes it, not {option!r}."
            )
        return replace(self, quote=option[-1], backslash=len(option) == 2)
