"""Put each photo in a folder named after its answer. Nothing is ever moved or overwritten."""

import filecmp
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any

from PIL import Image

from keyout.data.dataset import Dataset
from keyout.data.readers.paths import is_there
from keyout.data.sources import File, read_content, whole
from keyout.errors import KeyoutError
from keyout.files import replacing, writing

_RESERVED = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")
_LONGEST = 60
"""Characters: at four bytes each, a name of this length fits any file system."""


def check_sorting(folder: Path, inputs: Iterable[object]) -> None:
    """Fail before the long part if the photos can't go there, or would be read again from there."""
    for item in inputs:
        if (
            isinstance(item, str)
            and Path(item).is_dir()
            and folder.resolve().is_relative_to(Path(item).resolve())
        ):
            raise KeyoutError(f"{folder} is inside the input {item}. Sort into another folder.")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)


def sort_into(folder: Path, answers: Iterable[dict[str, Any]], dataset: Dataset) -> None:
    """`answers` has the one for each row. A rerun finds its photos there, and adds nothing."""
    for answer, source, image in zip(answers, dataset.sources, dataset.index["image"], strict=True):
        file = whole(source)
        if answer["answer"] is not None and is_there(file) and not isinstance(file, Image.Image):
            name = PureWindowsPath(image if isinstance(file, bytes) else str(file)).name
            with writing(home := folder / safe_name(answer["answer"])):
                home.mkdir(exist_ok=True)
                _place(file, home / name)


def safe_name(text: str) -> str:
    """Text as the name of one folder or file, on any system."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", text)[:_LONGEST].strip(" .") or "_"
    return f"_{name}" if _RESERVED.fullmatch(name) else name


def _place(file: File, wanted: Path) -> None:
    """A hard link takes no room and needs no rights. Across drives or from a zip, copy."""
    for number in count(1):
        target = wanted.with_stem(f"{wanted.stem} ({number})") if number > 1 else wanted
        if not os.path.lexists(target):
            break
        if target.is_file() and _same(file, target):
            return
    if isinstance(file, str):
        with suppress(OSError):
            target.hardlink_to(Path(file).resolve())
            return
    content = read_content(file)
    assert isinstance(content, bytes)
    with replacing(target) as stream:
        stream.write(content)


def _same(file: File, target: Path) -> bool:
    if isinstance(file, str):
        return target.samefile(file) or filecmp.cmp(file, target, shallow=False)
    return read_content(file) == target.read_bytes()
