"""Errors that the user can put right. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class StreamclfError(ValueError):
    """A mistake in the data, the settings or a model file. The message gives the cause and the fix."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" if one of `known` is near `name`, and otherwise nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    near = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[near[0]]!r}?" if near else ""
