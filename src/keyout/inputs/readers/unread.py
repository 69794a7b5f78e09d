"""Count the files among the photos that Keyout can't read."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from keyout.errors import listing

RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".gpr", ".iiq", ".nef", ".nrw", ".orf", ".pef"}
    | {".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"}
)


def count_by_kind(files: Iterable[PurePath]) -> str:
    """Such as `2 RAW files (.nef), 1 other file (.txt)`."""
    kinds: dict[str, Counter[str]] = {"RAW file": Counter(), "other file": Counter()}
    for file in files:
        suffix = file.suffix.lower()
        kinds["RAW file" if suffix in RAW_SUFFIXES else "other file"][suffix or "no ending"] += 1
    return ", ".join(
        f"{own.total():,} {kind}{'s' * (own.total() > 1)} ({listing(sorted(own), 4)})"
        for kind, own in kinds.items()
        if own
    )


def note_unread(root: str, photos: Sequence[PurePath], others: Sequence[PurePath]) -> str:
    """What was passed over, and which folders that leaves with no photo. Paths start at `root`."""
    note = f"Passed over in {root}: {count_by_kind(others)}."
    with_photos = {
        above for folder in {p.parent for p in photos} for above in (folder, *folder.parents)
    }
    lost = set()
    for folder in {file.parent for file in others} - with_photos:
        lost.add([own for own in (folder, *folder.parents) if own not in with_photos][-1])
    if lost:
        note += f" That leaves no photo in {listing(sorted(lost))}."
    developed = {photo.with_suffix("") for photo in photos}
    if any(f.suffix.lower() in RAW_SUFFIXES and f.with_suffix("") not in developed for f in others):
        note += " Export RAW files as JPEG to use them."
    return note
