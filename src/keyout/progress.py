"""Tell the user what is going on. Everything goes to stderr, so stdout holds results alone."""

import logging
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

T = TypeVar("T")


def say(message: str) -> None:
    """Print one line as plain text."""
    if not _silenced():
        Console(stderr=True).print(message, markup=False, highlight=False, soft_wrap=True)


def track(items: Iterable[T], task: str, total: int) -> Iterator[T]:
    """Yield `items` under a progress bar with the time left."""
    console = Console(stderr=True)
    with Progress(
        TextColumn(task, markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=_silenced() or not (console.is_terminal or console.is_jupyter),
    ) as bar:
        yield from bar.track(items, total=total)


def _silenced() -> bool:
    """Scripts turn the output off with `logging.getLogger("keyout").setLevel("WARNING")`."""
    return logging.getLogger("keyout").level > logging.INFO
