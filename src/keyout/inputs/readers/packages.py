"""A folder or a zip whose files name each other. No name leads out of it."""

import gzip
import io
import posixpath
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from keyout.errors import KeyoutError, malformed
from keyout.inputs.readers.paths import is_clutter, is_there
from keyout.inputs.tables.limits import (
    MAX_BYTES,
    check_archive,
    check_expansion,
    check_size,
    expansion_limit,
)
from keyout.inputs.tables.sheet_files import read_bytes
from keyout.media.sources import Absent, File, Member, open_archive


@dataclass(frozen=True)
class Package:
    """`path` is the folder or the zip. In a zip, everything lies under `top`."""

    path: Path
    top: str = ""

    @classmethod
    def open(cls, path: Path) -> "Package":
        """Zipping a folder puts its name before every file's, which is passed over."""
        if path.is_dir():
            return cls(path)
        with malformed(path, "a zip file"):
            check_archive(path, open_archive(str(path)))
        names = cls(path).names()
        top = names[0].partition("/")[0] + "/" if names else ""
        return cls(path, top if all(name.startswith(top) for name in names) else "")

    @property
    def is_zip(self) -> bool:
        return not self.path.is_dir()

    def names(self, folder: str = "") -> list[str]:
        """The files of a zip, or those in one `folder` of either kind of package."""
        if not self.is_zip:
            found = [f"{folder}/{p.name}" for p in (self.path / folder).glob("*") if p.is_file()]
        else:
            start = self.top + (folder and f"{folder}/")
            every = open_archive(str(self.path)).namelist()
            found = [n.removeprefix(self.top) for n in every if n.startswith(start)]
        return sorted(
            name
            for name in found
            if name and not name.endswith("/") and not any(map(is_clutter, name.split("/")))
        )

    def has(self, name: str) -> bool:
        """Whether there is such a file."""
        return is_there(self.photo(name))

    def photo(self, name: str) -> File:
        """Where a file would be."""
        inner = posixpath.normpath(name.replace("\\", "/"))
        if PureWindowsPath(inner).anchor or inner.split("/")[0] == ".." or "\0" in inner:
            return Absent("the path leads out of the package")
        if not self.is_zip:
            return str(self.path / inner)
        stored = self.top + name in open_archive(str(self.path)).NameToInfo
        return Member(str(self.path), self.top + (name if stored else inner))

    def read(self, name: str) -> bytes:
        """The content of a table or a description, unpacked if its name ends in `.gz`."""
        content = self._stored(name)
        if not name.lower().endswith(".gz"):
            return content
        with malformed(f"{self.path}/{name}", "a gzip file"):
            most = min(expansion_limit(len(content)), MAX_BYTES)
            unpacked = gzip.GzipFile(fileobj=io.BytesIO(content)).read(most + 1)
        check_expansion(f"{self.path}/{name}", len(content), len(unpacked))
        check_size(f"{self.path}/{name}", len(unpacked))
        return unpacked

    def _stored(self, name: str) -> bytes:
        file = self.photo(name)
        if not self.has(name):
            raise KeyoutError(f"{self.path} should hold {name!r}, but does not. Get it again.")
        if not isinstance(file, Member):
            return read_bytes(Path(str(file)))
        archive = open_archive(file.archive)
        check_size(file, archive.getinfo(file.name).file_size)
        with malformed(self.path, "a zip file"):
            return archive.read(file.name)
