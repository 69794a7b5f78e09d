"""The one exception that users are meant to see."""

from collections.abc import Iterable


class KeyoutError(Exception):
    """A problem that the user can mend. Its message is one line: the cause, then the remedy."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    every = [str(name) for name in names]
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def first_line(error: BaseException) -> str:
    """Reduce a library's error to something that fits in a one-line message."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
