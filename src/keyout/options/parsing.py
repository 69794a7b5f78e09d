"""From what the user gave to checked settings."""

import dataclasses
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from keyout.errors import KeyoutError, listing

Names = tuple[str, ...]
"""Given as a list, or as one text with commas between the names."""
Texts = Annotated[tuple[str, ...], "commas and all"]
"""Given as a list, or as one text."""


def field_names(kind: type) -> set[str]:
    """The names of one kind's settings."""
    return {field.name for field in dataclasses.fields(kind)}


def take_all(given: Mapping[str, Any], *kinds: type) -> tuple[Any, ...]:
    """Sort the `given` settings into one checked object of each kind. None means the default."""
    from pydantic import TypeAdapter, ValidationError

    known = {field.name: (kind, field.type) for kind in kinds for field in dataclasses.fields(kind)}
    if strange := sorted(set(given) - set(known)):
        raise KeyoutError(
            f"There is no setting {listing(strange)}. There are: {listing(known, 40)}."
        )
    values: dict[type, dict[str, Any]] = {kind: {} for kind in kinds}
    for name, value in given.items():
        if value is not None:
            kind, form = known[name]
            lone = form == Texts and isinstance(value, str)
            values[kind][name] = (
                split_names(value) if form == Names else (value,) if lone else value
            )
    try:
        return tuple(TypeAdapter(kind).validate_python(values[kind]) for kind in kinds)
    except ValidationError as error:
        first = error.errors()[0]
        raise KeyoutError(f"{first['loc'][0]} is {first['input']!r}. {first['msg']}.") from None


def with_config(given: Mapping[str, Any]) -> dict[str, Any]:
    """Lay the settings that were `given` over those of the config file that they name."""
    settings = {name: value for name, value in given.items() if value is not None}
    if "config" not in settings:
        return settings
    path = Path(settings["config"])
    try:
        stored = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise KeyoutError(f"Can't read the config file {path}: {error}") from error
    return {name.replace("-", "_"): value for name, value in stored.items()} | settings


def split_names(value: Any) -> Names:
    """Names from a list, or from one text with commas between them."""
    parts = value if isinstance(value, list | tuple) else [value]
    return tuple(name.strip() for part in parts for name in str(part).split(",") if name.strip())


def check_shares(max_error: float | None, unseen: float | None) -> None:
    """Refuse a promise that makes no sense."""
    check_range("max_error", max_error, 0.001, 0.5)
    check_range("unseen", unseen, 0, 0.9)


def check_range(name: str, value: float | None, low: float, high: float) -> None:
    """Refuse a value that is given and out of range."""
    if value is not None and not low <= value <= high:
        raise KeyoutError(f"{name} is {value}, but must lie between {low} and {high}.")
