"""Find the file that a table names, though the table was written on another system."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile

from keyout.errors import KeyoutError
from keyout.media.photos import SUFFIXES
from keyout.media.sources import Absent, File, Member, Source, open_archive, whole

_CLUTTER = frozenset(
    {"__macosx", "@eadir", "thumbs.db", "desktop.ini", "__pycache__", "$recycle.bin"}
    | {"#recycle", "system volume information"}
)
_IN_ZIP = re.compile(r"(.+?\.zip)[/\\](.+)", re.IGNORECASE)


class PhotoLocator:
    """Looks for files under one root, listing each folder once at most.

    Attributes:
        found: Whether any photo has been there so far.
    """

    def __init__(self, root: Path, downloads: Path, local: Callable[[str], File] | None) -> None:
        self.root, self.found = root, False
        self._downloads, self._local = downloads, local
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._claims: dict[Path, PureWindowsPath] = {}

    def __call__(self, written: str, folder: str = "") -> File:
        """The photo that a cell names, or where it should have been. FishNet gives its `folder`."""
        if not written:
            return ""
        if is_link(written):
            usual: File = str(self._downloads / download_name(written))
        else:
            usual = self._local(written) if self._local else self._find(written)
        if folder and not is_there(usual):
            filed = self._find(f"{folder}/{written.rpartition('/')[2]}")
            usual = filed if is_there(filed) or not is_link(written) else usual
        if is_link(written) and not is_there(usual):
            return Absent("not downloaded: run keyout fetch")
        self.found = self.found or is_there(usual)
        return usual

    def _find(self, written: str) -> File:
        plain = os.path.join(self.root, written)  # noqa: PTH118 - five times faster than Path
        if is_there(plain):
            return plain
        if (zipped := _IN_ZIP.fullmatch(plain)) and is_there(zipped[1]):
            return Member(zipped[1], zipped[2])
        foreign = PureWindowsPath(written)
        parts = foreign.parts[1:] if foreign.anchor else foreign.parts
        # An absolute path from another computer ends in the part that was copied to this one.
        copied = foreign.anchor and not os.path.exists(foreign.parent.as_posix())  # noqa: PTH110
        for start in range(len(parts) if copied else 1):
            if found := self._walk(parts[start:]):
                if start and self._claims.setdefault(found, foreign) != foreign:
                    raise KeyoutError(
                        f"{found} could be {self._claims[found]} or {foreign}. "
                        "Write the paths relative to the table, or to --photos."
                    )
                return str(found)
        return plain

    def _walk(self, parts: tuple[str, ...]) -> Path | None:
        path = self.root
        for part in parts:
            alike = [part] if part == ".." else self._listing(path).get(folded(part), [])
            if part not in alike and len(alike) != 1:
                return None
            path /= part if part in alike else alike[0]
        return path if path.is_file() else None

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for entry in folder.iterdir() if folder.is_dir() else ():
                listing.setdefault(folded(entry.name), []).append(entry.name)
        return self._listings[folder]


def is_there(source: Source) -> bool:
    """Whether there is a file to read."""
    file = whole(source)
    if isinstance(file, Member):
        with suppress(OSError, BadZipFile):
            return file.name in open_archive(file.archive).NameToInfo
        return False
    if isinstance(file, str):
        return os.path.isfile(file)  # noqa: PTH113 - false, not an error, for an overlong name
    return not isinstance(file, Absent)


def is_clutter(name: str) -> bool:
    """Whether a system or a program left this file or folder among the photos."""
    return name.startswith(".") or name.casefold() in _CLUTTER


def is_link(written: str) -> bool:
    """Whether a cell holds a web address."""
    return written[:8].lower().startswith(("http://", "https://"))


def downloads_for(table: Path) -> Path:
    """Where the photos that a table or a package links to are kept, unless the user says."""
    path = table.absolute()
    return path.parent / f"{path.stem}-photos"


def download_name(link: str) -> str:
    """A link's file in the folder of downloads. Nothing of the link but a known ending gets in."""
    digest = hashlib.sha256(link.encode(errors="replace")).hexdigest()
    suffix = "." + re.split("[?#]", link)[0].rpartition(".")[2].lower()
    return f"{digest[:2]}/{digest[:24]}{suffix if suffix in SUFFIXES else '.jpg'}"


def printable(path: str) -> str:
    """A file's name as valid text, which old disks don't always give."""
    return os.fsencode(path).decode(errors="replace")


def folded(name: str) -> str:
    """macOS stores accents apart from their letters, and neither it nor Windows minds case."""
    return unicodedata.normalize("NFC", name).casefold()
