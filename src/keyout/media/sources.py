"""Where a photo can be, and how to get at its bytes."""

import hashlib
import io
import math
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG
from typing import IO

from PIL import Image, UnidentifiedImageError

from keyout.errors import KeyoutError, first_line
from keyout.media.metadata import Capture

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


@dataclass(frozen=True, slots=True)
class Selection:
    """The frames that were chosen of a video, in order of time.

    Attributes:
        digest: Stands for the video's content.
        numbers: Their places among all its frames, as the file stores them.
        seconds: When each is shown.
        liveliest: The place among them of the one in which most moves.
    """

    digest: str
    numbers: tuple[int, ...]
    seconds: tuple[float, ...]
    liveliest: int
    capture: Capture


@dataclass(frozen=True, slots=True)
class Frame:
    """The frame at one `place` of a video's `selection`. It holds no pixels."""

    video: "File"
    selection: Selection
    place: int

    @property
    def number(self) -> int:
        return self.selection.numbers[self.place]

    @property
    def second(self) -> float:
        return self.selection.seconds[self.place]

    @property
    def is_liveliest(self) -> bool:
        return self.place == self.selection.liveliest

    @property
    def name(self) -> str:
        """Stands for its pixels, whatever the video is called."""
        return f"{self.selection.digest} {self.number}"


File = str | bytes | Image.Image | Member | Remote | Deferred | Frame | Absent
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


def stored(source: Source) -> File:
    """The file that holds a source: its photo, or the video that it is a frame of."""
    file = whole(source)
    return file.video if isinstance(file, Frame) else file


def path_of(source: Source) -> str | None:
    """The path by which a table can name this photo, if it has one."""
    file = stored(source)
    return str(file) if isinstance(file, str | Member) and file else None


def folder_of(source: Source) -> str:
    """The folder that holds the photo; empty for one that is in none."""
    file = stored(source)
    return os.path.dirname(str(file)) if isinstance(file, str | Member | Remote) else ""  # noqa: PTH120


def identity(source: Source) -> object:
    """Equal for two mentions of one file, however its path was written; None if it is no file."""
    path = path_of(source)
    return path and (os.path.normcase(os.path.realpath(path)), getattr(source, "box", None))


def stamp(source: Source) -> object:
    """Changes when the photo does, without reading it. None for one that is only in memory."""
    file = stored(source)
    if isinstance(file, bytes | Image.Image | Deferred):
        return None
    if isinstance(file, str | Member):
        with suppress(OSError, ValueError):
            status = Path(file if isinstance(file, str) else file.archive).stat()
            return source, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return source


def read_content(file: File) -> bytes | Image.Image:
    """The file's bytes. Any exception may come of it."""
    if isinstance(file, bytes | Image.Image):
        return file
    with open_stream(file, MAX_FILE_BYTES) as stream:
        return stream.read()


@contextmanager
def open_stream(file: File, limit: float = math.inf) -> Iterator[IO[bytes]]:
    """The file, to be read in pieces, unless it has over `limit` bytes. Any exception may come."""
    stream, size = _stream_and_size(file)
    with stream:
        if size > limit:
            raise UnreadablePhoto(f"the file is over the limit of {limit / 2**20:.0f} MB")
        yield stream


def digest_and_size(stream: IO[bytes]) -> tuple[bytes, int]:
    """The SHA-256 of what is left to read, and its length, in little memory."""
    digest, size = hashlib.sha256(), 0
    while block := stream.read(1 << 20):
        digest.update(block)
        size += len(block)
    return digest.digest(), size


def _stream_and_size(file: File) -> tuple[IO[bytes], int]:
    match file:
        case Absent(problem):
            raise UnreadablePhoto(problem)
        case "":
            raise UnreadablePhoto("no file is named")
        case str():
            status = Path(file).stat()
            if not S_ISREG(status.st_mode):
                raise UnreadablePhoto("not a file")
            return Path(file).open("rb"), status.st_size
        case Member(archive, name):
            opened = open_archive(archive)
            if name not in opened.NameToInfo:
                raise FileNotFoundError(name)
            return opened.open(name), opened.getinfo(name).file_size
        case Remote(address):
            import fsspec

            system, path = fsspec.core.url_to_fs(address)
            stream = system.open(path)
            return stream, stream.size
        case Deferred(read):
            return _stream_and_size(read())
        case bytes():
            return io.BytesIO(file), len(file)
    raise UnreadablePhoto("not a file")


@contextmanager
def explained() -> Iterator[None]:
    """Turn any failure to read a file into an `UnreadablePhoto` that gives the reason."""
    try:
        yield
    except UnreadablePhoto:
        raise
    except FileNotFoundError as error:
        raise UnreadablePhoto("file not found") from error
    except UnidentifiedImageError as error:
        raise UnreadablePhoto("not a photo in a known format") from error
    except Image.DecompressionBombError as error:
        raise UnreadablePhoto(f"too many pixels: {first_line(error)}") from error
    except Exception as error:  # decoders fail on damaged files in every way that there is
        reason = getattr(error, "strerror", None) or f"damaged or cut off: {first_line(error)}"
        raise UnreadablePhoto(reason) from error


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
