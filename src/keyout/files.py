"""Write files so that a crash, a full disk or a slip of the hand loses nothing."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from keyout.errors import KeyoutError

StrPath = str | os.PathLike[str]
CAMTRAP_DP, DARWIN_CORE, FETCHED = _DESCRIPTORS = "datapackage.json", "meta.xml", "fetched.csv"
"""The files that make a folder a package. `keyout fetch` leaves the last with its photos."""


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete."""
    target = Path(path)
    draft = _draft_of(target)
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def check_output(path: StrPath, inputs: Iterable[object] = ()) -> None:
    """Fail now, not after the long part, if `path` can't be written or is one of the inputs."""
    target = Path(path)
    with writing(target):
        if target.exists():
            given = (Path(item) for item in inputs if isinstance(item, str | os.PathLike))
            if any(item.exists() and _is_part_of(target, item) for item in given):
                raise KeyoutError(f"{target} is also an input. Choose another name for the output.")
            target.open("ab").close()  # fails on a folder, and on a file that Excel holds open
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = _draft_of(target)
        draft.touch()
        draft.unlink()


def _is_part_of(target: Path, item: Path) -> bool:
    """A package's own tables are inputs too, though the user named only the package."""
    home = item.parent if item.name in _DESCRIPTORS else item
    if target.samefile(item) or not target.resolve().is_relative_to(home.resolve()):
        return target.samefile(item)
    descriptors = (home / name for name in _DESCRIPTORS if (home / name).is_file())
    return any(
        target.samefile(own) or target.name.encode() in own.read_bytes() for own in descriptors
    )


def _draft_of(target: Path) -> Path:
    return target.parent / f".{target.name}.{secrets.token_hex(4)}.part"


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
