"""Refuse, before reading it, a table or an archive that is too large."""

import zipfile
from pathlib import Path

from keyout.errors import KeyoutError

MAX_BYTES = 2 << 30
MAX_CELLS = 200_000_000
MAX_EXPANSION = 200
"""How many times its own size an archive may hold. The emptiest of real tables reach about 50."""
_SMALL_ARCHIVE = 64 << 20


def check_size(name: object, size: int) -> None:
    """Refuse a table that is over the limit."""
    if size > MAX_BYTES:
        raise KeyoutError(f"{name} is over the limit of {MAX_BYTES >> 30} GB. Split it.")


def check_archive(path: Path, archive: zipfile.ZipFile) -> None:
    """Refuse, from its index alone, a zip that holds far more than any real one."""
    check_expansion(path, path.stat().st_size, sum(own.file_size for own in archive.infolist()))


def expansion_limit(packed: int) -> int:
    """The most bytes that a compressed file of this size may hold."""
    return max(_SMALL_ARCHIVE, MAX_EXPANSION * packed)


def check_expansion(name: object, packed: int, unpacked: int) -> None:
    """Refuse a compressed file that holds more than that."""
    if unpacked > expansion_limit(packed):
        raise KeyoutError(
            f"{name} expands to over {MAX_EXPANSION} times its size. If you trust it, unpack it."
        )


def check_cells(name: object, count: int) -> None:
    """Refuse a table with too many cells."""
    if count > MAX_CELLS:
        raise KeyoutError(f"{name} is over the limit of {MAX_CELLS:,} cells. Split it.")
