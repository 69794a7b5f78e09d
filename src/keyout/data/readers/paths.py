"""Find the file that a table names, though the table was written on another system."""

import os
import unicodedata
from pathlib import Path, PureWindowsPath

from keyout.errors import KeyoutError


class Finder:
    """Looks for files under one root, listing each folder once at most."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._claims: dict[Path, PureWindowsPath] = {}

    def __call__(self, written: str) -> tuple[str, bool]:
        """The path of the file, and whether it is there."""
        if not written:
            return "", False
        plain = os.path.join(self.root, written)  # noqa: PTH118 - five times faster than Path
        if os.path.isfile(plain):  # noqa: PTH113 - and false, not an error, for an overlong name
            return plain, True
        foreign = PureWindowsPath(written)
        parts = foreign.parts[1:] if foreign.anchor else foreign.parts
        # An absolute path from another computer ends in the part that was copied to this one.
        copied = foreign.anchor and not Path(foreign.parent.as_posix()).exists()
        for start in range(len(parts) if copied else 1):
            if found := self._walk(parts[start:]):
                if start and self._claims.setdefault(found, foreign) != foreign:
                    raise KeyoutError(
                        f"{found} could be {self._claims[found]} or {foreign}. "
                        "Write the paths relative to the table, or to --photos."
                    )
                return str(found), True
        return plain, False

    def _walk(self, parts: tuple[str, ...]) -> Path | None:
        path = self.root
        for part in parts:
            alike = [part] if part == ".." else self._listing(path).get(_folded(part), [])
            if part not in alike and len(alike) != 1:
                return None
            path /= part if part in alike else alike[0]
        return path if path.is_file() else None

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for entry in folder.iterdir() if folder.is_dir() else ():
                listing.setdefault(_folded(entry.name), []).append(entry.name)
        return self._listings[folder]


def printable(path: str) -> str:
    """A file's name as valid text, which old disks don't always give."""
    return os.fsencode(path).decode(errors="replace")


def _folded(name: str) -> str:
    """macOS stores accents apart from their letters, and neither it nor Windows minds case."""
    return unicodedata.normalize("NFC", name).casefold()
