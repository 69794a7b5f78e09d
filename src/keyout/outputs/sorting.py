"""Put each photo in a folder named after its answer.

Sorting again takes a photo out of the folder of its earlier answer. That is the only thing that is
ever deleted: a link or copy that Keyout made, of which the same bytes have just been put elsewhere
or, for a photo that is kept out, read from the original.
"""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from PIL import Image

from keyout.errors import KeyoutError, listing
from keyout.files import free_name, locked, remove_drafts, replacing, writing
from keyout.files.ledger import Ledger, digest_of
from keyout.inputs.dataset import Dataset
from keyout.inputs.readers.paths import folded, is_clutter, is_there
from keyout.media.sources import File, digest_and_size, open_stream, stored
from keyout.progress import say

_RESERVED = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")
_LONGEST = 60
"""Characters: at four bytes each, a name of this length fits any file system."""


def check_sorting(folder: Path, inputs: Iterable[object]) -> None:
    """Fail before the long part if the photos can't go there, or would be read again from there."""
    home = folder.resolve()
    with Ledger() as ledger:
        placed = ledger.placed(home).keys()
    sorted_here = placed | {path.parent for path in placed}
    for item in (Path(own) for own in inputs if isinstance(own, str)):
        if item.is_dir() and home.is_relative_to(item.resolve()):
            raise KeyoutError(f"{folder} is inside the input {item}. Sort into another folder.")
        if item.resolve() in sorted_here:
            raise KeyoutError(
                f"{item} was sorted into {folder}, and its photos would lie there twice. "
                "Sort into another folder, or give the original photos."
            )
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for inside in folder.iterdir():
            remove_drafts(inside)


def sort_into(
    folder: Path, answers: Iterable[dict[str, Any]], dataset: Dataset, private: Container[int] = ()
) -> None:
    """`answers` has the one for each row. What the user has moved or edited stays as it is.

    The `private` rows are left out, and taken out if they were sorted there before.
    """
    home = folder.resolve()
    photos = _photos(home, answers, dataset, private)
    with locked(home / "sorting"), writing(folder), Ledger() as ledger:
        elsewhere = map(_SortedFolder(home, ledger, photos).sort, photos.values())
        left = [path.relative_to(home) for path in elsewhere if path]
    if left:
        say(
            f"{len(left):,} photos are not under their answer, as they were moved, edited or put "
            f"there by someone else: {listing(left, 3)}. To sort them all, name a new folder."
        )


def safe_name(text: str) -> str:
    """Text as the name of one folder or file, on any system."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", text)[:_LONGEST].strip(" .") or "_"
    return f"_{name}" if _RESERVED.fullmatch(name) else name


@dataclass(frozen=True, slots=True)
class _PhotoToSort:
    """One content. It has several `places` if it has several names, or boxes of several species."""

    digest: bytes
    size: int
    places: list[tuple[File, Path]] = field(default_factory=list)


def _photos(
    folder: Path, answers: Iterable[dict[str, Any]], dataset: Dataset, private: Container[int]
) -> dict[bytes, _PhotoToSort]:
    photos: dict[bytes, _PhotoToSort] = {}
    previous: File | None = None
    rows = enumerate(zip(answers, dataset.sources, dataset.images, strict=True))
    for row, (answer, source, image) in rows:
        file = stored(source)
        if answer["answer"] is None or not is_there(file) or isinstance(file, Image.Image):
            continue
        if file is not previous:  # a video has a row for each of its frames
            with writing(folder), open_stream(file) as stream:
                digest, size = digest_and_size(stream)
            photo, previous = photos.setdefault(digest, _PhotoToSort(digest, size)), file
        name = PureWindowsPath(image if isinstance(file, bytes) else str(file)).name
        place = file, folder / safe_name(answer["answer"]) / name
        if row not in private and place not in photo.places:
            photo.places.append(place)
    return photos


class _SortedFolder:
    """The folder, and which of its files are the photos of this run."""

    def __init__(self, folder: Path, ledger: Ledger, photos: dict[bytes, _PhotoToSort]) -> None:
        self._folder, self._ledger = folder, ledger
        self._placed, files = ledger.placed(folder), set(_files_under(folder))
        is_new = not self._placed  # or it was moved or copied here
        for gone in self._placed.keys() - files:
            self._forget(gone)
        sizes = {photo.size for photo in photos.values()}
        sources = (file for photo in photos.values() for file, _ in photo.places)
        files -= {Path(file).resolve() for file in sources if isinstance(file, str)}
        self._copies: dict[bytes, list[Path]] = defaultdict(list)
        for path in sorted(own for own in files if own.stat().st_size in sizes):
            self._copies[digest := digest_of(path)].append(path)
            if is_new and ledger.placed_elsewhere(folder, path, digest):
                self._record(path, digest)
        self._once_held = {digest: path for path, digest in self._placed.items() if path in files}

    def sort(self, photo: _PhotoToSort) -> Path | None:
        """Put the photo in its places. If the user has it in another folder, return that file."""
        copies = self._copies.get(photo.digest, [])
        own = {path for path in copies if self._placed.get(path) == photo.digest}
        edited = self._once_held.get(photo.digest)
        if not own and (theirs := copies or ([edited] if edited else [])):
            homes = {wanted.parent for _, wanted in photo.places}
            return None if any(path.parent in homes for path in theirs) else theirs[0]
        kept: set[Path] = set()
        for file, wanted in photo.places:
            there = [path for path in (*copies, *kept) if _is_named_as(path, wanted)]
            kept.add(there[0] if there else self._place(file, wanted, photo.digest))
        for path in own - kept:
            path.unlink()
            self._forget(path)
            with suppress(OSError):
                path.parent.rmdir()  # only if that was the last in it
        return None

    def _place(self, file: File, wanted: Path, digest: bytes) -> Path:
        """A hard link takes no room and needs no rights. Across drives or from a zip, copy."""
        wanted.parent.mkdir(exist_ok=True)
        self._record(target := free_name(wanted), digest)
        if isinstance(file, str):
            with suppress(OSError):
                target.hardlink_to(Path(file).resolve())
                return target
        with open_stream(file) as content, replacing(target) as stream:
            shutil.copyfileobj(content, stream)
        return target

    def _record(self, path: Path, digest: bytes) -> None:
        self._ledger.place(self._folder, path, digest)
        self._placed[path] = digest

    def _forget(self, path: Path) -> None:
        self._ledger.unplace(self._folder, path)
        del self._placed[path]


def _files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not is_clutter(name)]
        paths = (Path(parent, name) for name in names)
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def _is_named_as(path: Path, wanted: Path) -> bool:
    """Whether it is that file, or got a number because another photo had the name."""
    stems = path.stem, re.sub(r" \(\d+\)$", "", path.stem)
    return folded(str(wanted)) in (folded(str(path.with_stem(stem or "_"))) for stem in stems)
