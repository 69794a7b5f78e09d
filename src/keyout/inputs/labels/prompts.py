"""Read descriptions of classes, trait by trait, from a TOML or CSV file."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keyout.errors import KeyoutError, malformed
from keyout.inputs.tables.sheet_files import read_sheet, read_text

_WHOLE = "appearance"
_NOTES = ("column", "author")
_MOST = 20_000


@dataclass(frozen=True)
class Description:
    """How one trait looks in one class. A `species` narrows it, as for wild or farmed."""

    label: str
    trait: str
    text: str
    species: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", " ".join(self.text.split()))

    @property
    def name(self) -> str:
        """How options and pages refer to it."""
        return ":".join(filter(None, (self.species, self.label, self.trait)))


@dataclass(frozen=True)
class Prompts:
    """The descriptions, and the `column` whose classes they describe, if the file names it."""

    descriptions: tuple[Description, ...]
    column: str


def read_prompts(path: Path) -> Prompts:
    """docs/descriptions.md has both forms."""
    if path.suffix.lower() == ".toml":
        with malformed(path, "TOML"):
            tables = tomllib.loads(read_text(path))
        column = str(tables.get("column", ""))
        found = [
            d
            for name, own in tables.items()
            if name not in _NOTES
            for d in _nested(path, [name], own)
        ]
    else:
        found, column = _from_table(path)
    if len({own.label for own in found}) < 2 or len(found) > _MOST:
        raise KeyoutError(f"{path} must describe two or more classes, in up to {_MOST:,} texts.")
    for own in found:
        if not (own.label and own.text.strip()):
            raise KeyoutError(f"{path}: {own.name!r} lacks its class or its text. Fill it in.")
    return Prompts(tuple(dict.fromkeys(found)), column)


def _nested(path: Path, keys: list[str], value: Any) -> Iterator[Description]:
    if isinstance(value, dict) and len(keys) < 3:
        for name, own in value.items():
            yield from _nested(path, [*keys, name], own)
        return
    *species, label, trait = keys if len(keys) > 1 else (*keys, _WHOLE)
    for text in value if isinstance(value, list) else [value]:
        if not isinstance(text, str):
            raise KeyoutError(f"{path}: {'.'.join(keys)} must be a text in quotes.")
        yield Description(label.strip(), trait.strip(), text, *species)


def _from_table(path: Path) -> tuple[list[Description], str]:
    sheet = read_sheet(path, ["description", "text", "prompt"])
    label, text = (
        sheet.find(["class", "label", "species"]),
        sheet.find(["description", "text", "prompt"]),
    )
    if not (label and text):
        raise KeyoutError(
            f"{path} needs the columns class and description, and may have trait and species."
        )
    trait, species, column = (sheet.find([name]) or "" for name in ("trait", "species", "column"))
    rows = [row | {"": ""} for row in sheet.cells.iter_rows(named=True)]
    found = [
        Description(
            row[label], row[trait] or _WHOLE, row[text], row[species] if species != label else ""
        )
        for row in rows
    ]
    return found, next((row[column] for row in rows if row[column]), "")
