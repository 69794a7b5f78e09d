"""Hidden drafts, which become the real file once complete, and which no crash leaves for good."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from keyout.errors import KeyoutError

StrPath = str | os.PathLike[str]
_PREFIX = ".keyout-"


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Turn a failure to write into a message."""
    try:
        yield
    except OSError as error:
        raise KeyoutError(
            f"Can't write {target}: {error.strerror or error}. "
            "Close any program that has it open, free some space, or choose another place."
        ) from error


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """A free, hidden name in `folder`. The file or folder that is left under it is deleted."""
    folder.mkdir(parents=True, exist_ok=True)
    with _holding(folder / f"{_PREFIX}{secrets.token_hex(6)}.part") as draft:
        yield draft


@contextmanager
def durable(path: Path) -> Iterator[BinaryIO]:
    """Open a file whose content is on the disk when the block ends."""
    with path.open("wb") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


def remove_drafts(folder: Path) -> None:
    """Delete the drafts that killed runs left in `folder`, but none of a run that is still going.

    A draft is locked while it is in use, and the system frees the locks of a process that dies.
    """
    for lock in list(folder.glob(f"{_PREFIX}*.lock")):
        with suppress(OSError), _holding(lock.with_suffix(".part"), wait=False):
            pass


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs from the file at `path`, for as long as it takes to read and rewrite it."""
    with writing(path), _lock(path.with_name(f"{_PREFIX}{path.name}.lock")):
        yield


@contextmanager
def _holding(draft: Path, *, wait: bool = True) -> Iterator[Path]:
    with _lock(draft.with_suffix(".lock"), wait=wait):
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            draft.unlink(missing_ok=True)


@contextmanager
def _lock(path: Path, *, wait: bool = True) -> Iterator[None]:
    from filelock import FileLock

    with FileLock(path, blocking=wait):
        try:
            yield
        finally:
            # On Unix filelock leaves its file. A run that is waiting sees it go, and makes another.
            with suppress(OSError):
                path.unlink()
