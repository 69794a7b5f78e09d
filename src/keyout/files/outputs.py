"""The one rule for the files that a user gets.

A command may replace only what it wrote and no one has changed since, or a model with a model.
Anything else takes `--overwrite`, and an input or a photo is never replaced. The rule is checked
before the work starts, and again when the file is complete.
"""

import mimetypes
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

from keyout.errors import KeyoutError
from keyout.files.drafts import StrPath, drafting, durable, remove_drafts, writing
from keyout.files.ledger import Ledger, digest_of

CAMTRAP_DP, DARWIN_CORE, FETCHED = _DESCRIPTORS = "datapackage.json", "meta.xml", "fetched.csv"
"""The files that make a folder a package. `keyout fetch` leaves the last with its photos."""
_PHOTO_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "BMP", "GIF", "PPM", "JPEG2000")


@dataclass(frozen=True)
class Writer:
    """One run of a command, which claims each of its files before it starts on the work.

    Attributes:
        inputs: Everything that the run reads. Those that are not paths are passed over.
        overwrite: Whether the user has allowed it to replace files that are not its own.
    """

    command: str
    inputs: Sequence[object] = field(default=(), repr=False)
    overwrite: bool = False

    def claim(self, path: StrPath, same_kind: Callable[[Path], bool] | None = None) -> "Output":
        """Fail now, not after the long part, if `path` can't be written or must not be.

        Args:
            path: The file.
            same_kind: For a file, such as a model, that may replace any other of its kind.
        """
        output = Output(Path(path), self, same_kind)
        with writing(output.path):
            if refusal := output.refusal():
                raise KeyoutError(refusal)
            if output.path.exists():
                output.path.open("ab").close()  # fails if it is read-only, or open in Excel
            with drafting(output.path.parent) as draft:
                draft.touch()
            remove_drafts(output.path.parent)
        return output

    def remove_own(self, paths: Iterable[Path]) -> None:
        """Delete those of `paths` that this command wrote, and that no one has changed."""
        read = [item.resolve() for item in self._input_paths]
        for path in paths:
            with writing(path):
                if self.wrote(path) and not any(map(path.resolve().is_relative_to, read)):
                    path.unlink()

    def wrote(self, path: Path) -> bool:
        """Whether the file is just as this command once wrote it."""
        return path.is_file() and self.command in _writers(path)

    def reads(self, path: Path) -> bool:
        """Whether the file is one of the inputs, by whatever name."""
        return any(_is_part_of(path, item) for item in self._input_paths)

    @property
    def _input_paths(self) -> list[Path]:
        given = (item for item in self.inputs if isinstance(item, str | os.PathLike))
        return [Path(item) for item in given if os.path.exists(item)]  # noqa: PTH110 - false for any odd name


@dataclass(frozen=True)
class Output:
    """A file that a `Writer` has claimed."""

    path: Path
    writer: Writer
    same_kind: Callable[[Path], bool] | None = None

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Open a draft, which becomes the file only once it is complete."""
        with writing(self.path), drafting(self.path.parent) as draft:
            with durable(draft) as stream:
                yield stream
            self.take(draft)

    def take(self, draft: Path) -> None:
        """Make a complete draft the file. If that is no longer allowed, both are kept."""
        if self.refusal():
            spare = draft.replace(free_name(self.path))
            raise KeyoutError(
                f"Something else wrote {self.path} while keyout {self.writer.command} ran. It was "
                f"left as it is, and the result is in {spare}."
            )
        if not self.same_kind:
            with Ledger() as ledger:
                ledger.add(self.path.name, digest_of(draft), self.writer.command)
        draft.replace(self.path)

    def refusal(self) -> str:
        """Why the file that is there now must stay; empty if it may go, or if there is none."""
        path, writer = self.path, self.writer
        if not path.exists():
            return ""
        if writer.reads(path):
            return f"{path} is also an input. Choose another name for the output."
        if not path.is_file():
            return f"Can't write {path}, which is a folder or a device. Give the name of a file."
        if self.same_kind(path) if self.same_kind else writer.wrote(path):
            return ""
        if _is_photo(path):
            return f"{path} is a photo, and is never replaced. Move it, or choose another --output."
        if writer.overwrite or not path.stat().st_size:
            return ""
        others = _writers(path)
        origin = (
            f"was written by keyout {others[0]}"
            if others
            else f"was not written by keyout {writer.command}, or has been changed since"
        )
        return (
            f"{path} is there already, and {origin}. Move it, choose another --output, "
            "or add --overwrite to replace it."
        )


@contextmanager
def replacing(target: Path) -> Iterator[BinaryIO]:
    """Open a working file that takes the place of `target` only once it is complete."""
    with writing(target), drafting(target.parent) as draft:
        _remove_drafts_once(target.parent)
        with durable(draft) as stream:
            yield stream
        draft.replace(target)


_remove_drafts_once = cache(remove_drafts)
"""Listing a folder again for each file that goes in it would take quadratic time."""


def is_model(path: Path) -> bool:
    """Whether a file is a Keyout model, of any format."""
    try:
        with zipfile.ZipFile(path) as archive:
            return {"manifest.json", "decision.onnx"} <= set(archive.namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return False


def free_name(path: Path) -> Path:
    """The first that is not taken of `name`, `name (2)`, `name (3)` and so on."""
    numbered = (path.with_stem(f"{path.stem} ({number})") for number in count(2))
    return next(own for own in chain([path], numbered) if not os.path.lexists(own))


def _writers(path: Path) -> list[str]:
    with Ledger() as ledger:
        return ledger.writers(path.name, digest_of(path))


def _is_part_of(target: Path, item: Path) -> bool:
    """A package's own tables are inputs too, though the user named only the package."""
    home = item.parent if item.name in _DESCRIPTORS else item
    if target.samefile(item) or not target.resolve().is_relative_to(home.resolve()):
        return target.samefile(item)
    descriptors = (home / name for name in _DESCRIPTORS if (home / name).is_file())
    return any(
        target.samefile(own) or target.name.encode() in own.read_bytes() for own in descriptors
    )


def _is_photo(path: Path) -> bool:
    """By its name or its content, since a table may list a photo under any name."""
    from PIL import Image

    if (mimetypes.guess_type(path.name)[0] or "").startswith(("image/", "video/")):
        return True
    try:
        Image.open(path, formats=_PHOTO_FORMATS).close()
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False
    return True
