"""Errors that the user can put right. The command line prints them without a traceback."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# A password may hold a slash, but digits and a slash after the colon are a port.
_USER = re.compile(r"(?<=\w://)(?:[^\s/:@]*:(?!\d*/|:)[^\s?]*|[^\s/?]*)@")
# Outside HTTP, a question mark with no "=" after it is a pattern's. A sentence may go on after the URL.
_QUERY = re.compile(r"(https?://[^\s?]*|\w://[^\s?]*(?=\?[^\s/]*=))\?\S*?(?=[:,.')]*(?:\s|$))", re.I)


def redacted(text: str) -> str:
    """`text` with no user, password or query string in its URLs."""
    return _QUERY.sub(r"\1", _USER.sub("", text))


class StreamclfError(ValueError):
    """A mistake in the data, the settings or a model file. The message gives the cause and the fix."""

    def __init__(self, *sentences: str) -> None:
        super().__init__(*map(redacted, sentences))


class StreamclfWarning(UserWarning):
    """Something in the data or the settings that needs a look, but does not stop the job."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" if one of `known` is near `name`, and otherwise nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    near = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[near[0]]!r}?" if near else ""
