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
    size = sum(member.file_size for member in archive.infolist())
    if size > max(_SMALL_ARCHIVE, MAX_EXPANSION * path.stat().st_size):
        raise KeyoutError(
            f"{path} expands to over {MAX_EXPANSION} times its size. If you trust it, unpack it."
        )


def check_cells(name: object, count: int) -> None:
    """Refuse a table with too many cells."""
    if count > MAX_CELLS:
        raise KeyoutError(f"{name} is over the limit of {MAX_CELLS:,} cells. Split it.")
