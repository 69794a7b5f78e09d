"""Where a photo can be, and how to get at its bytes."""

import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from PIL import Image

from keyout.errors import KeyoutError

MAX_FILE_BYTES = 1 << 30
Box = tuple[float, float, float, float]
"""Left, top, width and height, as shares of the upright photo."""


class UnreadablePhoto(KeyoutError):
    """This photo can't be used. The message is short enough for the `problem` column."""


@dataclass(frozen=True, slots=True)
class Member:
    """A file in a zip. It is read from there, and never unpacked to disk."""

    archive: str
    name: str

    def __str__(self) -> str:
        return f"{self.archive}/{self.name}"


@dataclass(frozen=True, slots=True)
class Remote:
    """A file in a bucket or on another file system of fsspec's, as its listing described it."""

    address: str
    stamp: str

    def __str__(self) -> str:
        return self.address


@dataclass(frozen=True, slots=True)
class Absent:
    """No photo, for a reason that is known without looking."""

    problem: str


@dataclass(frozen=True, slots=True)
class Deferred:
    """A file's content that is read when its turn comes, so that it takes no memory meanwhile."""

    read: Callable[[], bytes]


File = str | bytes | Image.Image | Member | Remote | Deferred | Absent
"""A path, a file's content, pixels already in memory, or one of the above."""


@dataclass(frozen=True, slots=True)
class Crop:
    """A part of a photo. One that Keyout `found` itself stands for the whole photo."""

    photo: File
    box: Box
    found: bool = False


Source = File | Crop


def whole(source: Source) -> File:
    """The photo that a source is, or is cut from."""
    return source.photo if isinstance(source, Crop) else source


def path_of(source: Source) -> str | None:
    """The path by which a table can name this photo, if it has one."""
    file = whole(source)
    return str(file) if isinstance(file, str | Member) and file else None


def folder_of(source: Source) -> str:
    """The folder that holds the photo; empty for one that is in none."""
    file = whole(source)
    return os.path.dirname(str(file)) if isinstance(file, str | Member | Remote) else ""  # noqa: PTH120


def identity(source: Source) -> object:
    """Equal for two mentions of one file, however its path was written; None if it is no file."""
    path = path_of(source)
    return path and (os.path.normcase(os.path.realpath(path)), getattr(source, "box", None))


def stamp(source: Source) -> object:
    """Changes when the photo does, without reading it. None for one that is only in memory."""
    file = whole(source)
    if isinstance(file, bytes | Image.Image | Deferred):
        return None
    if isinstance(file, str | Member):
        with suppress(OSError, ValueError):
            status = Path(file if isinstance(file, str) else file.archive).stat()
            return source, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return source


def read_content(file: File) -> bytes | Image.Image:
    """The file's bytes. Any exception may come of it."""
    match file:
        case Absent(problem):
            raise UnreadablePhoto(problem)
        case "":
            raise UnreadablePhoto("no file is named")
        case str():
            path = Path(file)
            _check_size(path.stat().st_size)
            if not path.is_file():
                raise UnreadablePhoto("not a file")
            return path.read_bytes()
        case Member(archive, name):
            opened = open_archive(archive)
            if name not in opened.NameToInfo:
                raise FileNotFoundError(name)
            _check_size(opened.getinfo(name).file_size)
            return opened.read(name)
        case Deferred(read):
            return read()
        case Remote(address):
            import fsspec

            with fsspec.open(address) as stream:
                content = stream.read(MAX_FILE_BYTES + 1)
            _check_size(len(content))
            return content
    return file


def open_archive(path: str) -> zipfile.ZipFile:
    """A zip that stays open, as reading its index again for each photo would take far longer."""
    status = Path(path).stat()
    return _opened(os.path.realpath(path), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=8)
def _opened(path: str, *_version: int) -> zipfile.ZipFile:
    try:  # macOS and Linux write names in UTF-8, often without saying so
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(path)


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadablePhoto(f"the file is over the limit of {MAX_FILE_BYTES >> 20} MB")
