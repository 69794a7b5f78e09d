"""The settings for reading, splitting and downloading photos."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from keyout.errors import KeyoutError, listing
from keyout.options.parsing import Names, Texts, check_range


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """How the input is laid out.

    Attributes:
        image: The column of file names. Found by itself if it is called image, file or path.
        ranks: The label columns, highest first, or the names of the folder levels.
        observation: The column that says which photos show one specimen or event.
        group: A column, such as video or day, whose photos are too alike to test each other.
        photos: The folder that file names are relative to. By default, the table's own.
        dates: How to read a date such as 03/04/2024, where the column leaves that open.
        where: Keep the rows that meet a condition, such as lifeStage=adult,larva or length>10.
        taxonomy: A table or Darwin Core checklist that gives higher ranks and accepted names.
        crop: Look only inside the boxes that the input, or a MegaDetector file with it, gives.
        events: Join a camera's photos that are at most this many seconds apart; 0 joins none.
            By default, the photos of a camera trap's burst are joined.
    """

    image: str | None = None
    ranks: Names = ()
    observation: str | None = None
    group: str | None = None
    photos: Path | None = None
    dates: Literal["day-first", "month-first"] | None = None
    where: Texts = ()
    taxonomy: Path | None = None
    crop: bool | Path | None = None
    events: float | None = None

    @property
    def files(self) -> tuple[object, ...]:
        """The files that these options name."""
        return self.taxonomy, self.crop

    def __post_init__(self) -> None:
        check_range("events", self.events, 0, 86400)
        if len(set(self.ranks)) < len(self.ranks):
            raise KeyoutError(f"ranks is {listing(self.ranks)}. Name each rank once.")


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    """How `split` divides the photos.

    Attributes:
        shares: Of training, validation and test; by default 70,15,15.
        stratify: The rank to stratify by; by default genus. Rows with no label there are dropped.
        fewest: Drop a taxon of that rank with fewer independent specimens; by default 3.
        traits: Columns to stratify by too; "all" takes every column with no other job.
        quick: Don't look at the photos, and so don't find near-duplicates.
        seed: The same data and seed give the same split.
    """

    shares: Names = ("70", "15", "15")
    stratify: str | None = None
    fewest: int = 3
    traits: Names = ()
    quick: bool = False
    seed: int = 0

    @property
    def fractions(self) -> list[float]:
        """The shares, adding up to one."""
        return [float(share) / sum(map(float, self.shares)) for share in self.shares]

    def __post_init__(self) -> None:
        check_range("seed", self.seed, 0, 2**32 - 1)
        numbers = all(share.replace(".", "", 1).isdecimal() for share in self.shares)
        if len(self.shares) != 3 or not numbers or not float(self.shares[0]):
            raise KeyoutError(
                f"shares is {listing(self.shares)}. Give three numbers, like 70,15,15."
            )


@dataclass(frozen=True, kw_only=True)
class FetchOptions:
    """How `fetch` downloads.

    Attributes:
        rate: Requests a second to each host; by default 1.
        retries: Further tries after a failure that may pass; by default 3.
        max_mb: The largest file to accept; by default 50.
        timeout: The seconds that one download may take; by default 60.
        max_side: Shrink photos so that the longer side has this many pixels.
        private: Allow addresses on this machine or its own network.
    """

    rate: float = 1.0
    retries: int = 3
    max_mb: float = 50.0
    timeout: float = 60.0
    max_side: int | None = None
    private: bool = False

    def __post_init__(self) -> None:
        check_range("rate", self.rate, 0.001, 10_000)
        check_range("retries", self.retries, 0, 10)
        check_range("max_mb", self.max_mb, 0.001, 1000)
        check_range("timeout", self.timeout, 0.1, 3600)
        check_range("max_side", self.max_side, 32, 20_000)
