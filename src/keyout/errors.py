"""The one exception that users are meant to see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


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


@contextmanager
def malformed(name: object, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises into a message about the file."""
    try:
        yield
    except (KeyoutError, KeyboardInterrupt, MemoryError, SystemExit):
        raise
    except BaseException as error:  # each library fails in its own way, those in Rust by a panic
        raise KeyoutError(
            f"{name} is damaged, or is not {kind} ({first_line(error)}). Get or save it again."
        ) from error


def is_full_gpu(error: RuntimeError) -> bool:
    """Apple's GPUs have no exception of their own for running out of memory."""
    return "out of memory" in str(error)


@contextmanager
def gpu_memory(remedy: str) -> Iterator[None]:
    """Turn a full GPU into a message."""
    try:
        yield
    except RuntimeError as error:
        if not is_full_gpu(error):
            raise
        raise KeyoutError(f"The GPU has too little memory for this. {remedy}") from error
