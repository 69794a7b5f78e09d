"""Find the photos that are not independent of each other, so that folds can keep them together.

From the finest to the coarsest: copies, specimens (an observation or a burst), visits (a video, or
a camera's day) and places (a site, or a scene). Each photo takes each from its own best source.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from keyout.arrays import Bools, Ints
from keyout.errors import listing
from keyout.inputs.dataset import Dataset, number
from keyout.inputs.splits.bursts import numbered_bursts, timed_bursts
from keyout.inputs.splits.likeness import Likeness, Looks, Scale, find_copies, find_likeness
from keyout.inputs.splits.numberings import choose, count, cross, join, sizes, variety
from keyout.inputs.tables.sheets import heading
from keyout.inputs.taxa.names import is_outside
from keyout.media.photos import Capture

_ENDING = r"(id|name|code|no|nr|number|\d)?"
_SPECIMEN = re.compile(
    f"(individual|specimen|sequence|burst|encounter|voucher){_ENDING}"
    "|(organism|animal|ind|seq|fish|bird|plant|tree|tag|ring|catalog|catalogue)(id|no|nr|number)"
)
_SITE = re.compile(
    "(site|station|(camera|trap)(site|station|location|trap)?|cam|location|locality|deployment"
    f"|plot|transect){_ENDING}"
)
_VISIT = re.compile(f"(video|clip|day|dive|subfolder){_ENDING}")
"""The usual headings, as `heading` spells them."""
_NOT_KNOWN = ("unknown", "unidentified", "unmarked", "none", "null", "na", "n/a", "#n/a", "?", "-")
_FEWEST_PLACES = 5
"""With fewer, a fold loses too much of the training set, and too few vouch for a new place."""
_MOST_AT_ONE_PLACE = 0.75
_MOST_COPIES = 4
"""More near-duplicates than this, with several labels or days, are a fixed camera's frames."""
_WORTH_A_COLUMN = 0.2
"""The share of photos that must have stopped counting as specimens before the user is warned."""
OCCASION_KINDS = 3
_UNGROUPED = "Nothing groups the photos, so each counts as a specimen of its own."


@dataclass(frozen=True)
class Grouping:
    """Which photos belong together. None of it changes what an observation is.

    Attributes:
        copies: [n], equal for a photo and its near-duplicates.
        specimens: [n], equal within an observation or a burst, and its copies. The promise counts
            each as one independent test.
        groups: [n], equal within an occasion too. A fold holds whole groups.
        description: What was kept together, in a sentence or two.
        occasion: What the occasions are, if they were used.
        warnings: What the figures don't cover, and which column would help.
    """

    copies: Ints
    specimens: Ints
    groups: Ints
    description: str
    occasion: str
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Source:
    """One kind of thing that photos share: its `name`, and each photo's, or "" for none."""

    name: str
    values: pl.Series

    @property
    def given(self) -> Bools:
        return (self.values != "").to_numpy()

    @property
    def numbers(self) -> Ints:
        """[n]: a photo with none stands alone."""
        return number(self.values)

    @property
    def blocks(self) -> Ints:
        """[n]: the photos with none share a number."""
        return number("=" + self.values)

    def only(self, rows: Bools) -> "_Source":
        """With nothing for the other rows."""
        values = pl.select(pl.when(pl.Series(rows)).then(self.values).otherwise(pl.lit("")))
        return _Source(self.name, values.to_series())


@dataclass(frozen=True)
class _Stated:
    """What the input and the cameras say of each photo.

    Attributes:
        classes: [n], equal for one label.
        outside: [n], whether the label is blank, human or vehicle.
        typical: [n], whether the label names an organism; or all, if none does.
        named: [n], whether the input says which specimen the photo shows.
        individuals: The columns with a usual name for a specimen.
        visits: The input's occasion, where that is no site.
        days: Of the photos that have no visit; with no date, a site's own videos or the like.
    """

    labels: pl.Series
    classes: Ints
    outside: Bools
    typical: Bools
    named: Bools
    individuals: list[_Source]
    sites: _Source
    visits: _Source
    days: _Source

    @classmethod
    def of(
        cls, dataset: Dataset, captures: Sequence[Capture], ignored: Collection[str]
    ) -> "_Stated":
        labels = pl.repeat("", len(dataset), eager=True)
        for rank in dataset.labels:
            labels = rank.zip_with(rank != "", labels)
        outside = labels.is_in([name for name in labels.unique() if is_outside(name)]).to_numpy()
        typical = (labels != "").to_numpy() & ~outside
        taken = {heading(name) for name in (*ignored, *dataset.ranks, dataset.occasion)}
        observations = _Source(
            "observation", pl.Series([own.observation for own in dataset.samples])
        )
        individuals = _columns(dataset, _SPECIMEN, taken)
        visits = _Source(dataset.occasion, pl.Series([own.occasion for own in dataset.samples]))
        if all(_SITE.fullmatch(heading(name)) for name in dataset.occasion.split(", ")):
            sites, visits = [visits], visits.only(np.zeros(len(dataset), bool))
        else:
            sites = []
        sites += sorted(_columns(dataset, _SITE, taken), key=_coarsest_with_enough)
        site = _first_of(sites, len(dataset)).only(~visits.given)
        days = _days(captures, site, _columns(dataset, _VISIT, taken))
        return cls(
            labels=labels,
            classes=number("=" + labels.str.to_lowercase().str.replace_all("_", " ")),
            outside=outside,
            typical=typical if typical.any() else ~typical,
            named=np.any([observations.given, *(own.given for own in individuals)], axis=0),
            individuals=individuals,
            sites=site,
            visits=visits,
            days=days.only(~visits.given),
        )

    @cached_property
    def comparable(self) -> Ints:
        """[n]: the classes, but that an event's empty frames stand alone, as all look alike."""
        return choose(self.named & ~self.typical, np.arange(len(self.named)), self.classes)

    @cached_property
    def blocks(self) -> Ints:
        """[n]: equal for photos that may be of one burst, for all that the input says."""
        occasions = cross(self.classes, self.sites.blocks, self.visits.blocks, self.days.blocks)
        return choose(self.named, np.arange(len(self.named)), occasions)

    @property
    def individual_numbers(self) -> list[Ints]:
        """Every class may have an individual 1, and every site a sequence 1."""
        return [
            cross(own.numbers, self.classes, self.sites.blocks)
            if heading(own.name).startswith(("seq", "burst"))
            else cross(own.numbers, self.classes)
            for own in self.individuals
        ]

    def occasion(self, local: Bools) -> str:
        """What folds hold whole, if they part the sites of the `local` photos [n]."""
        days = self.days.only(local | ~self.sites.given)
        used = self.sites.only(~local), self.visits, days
        return listing(source.name for source in used if source.given.any())


def group_photos(
    dataset: Dataset,
    captures: Sequence[Capture],
    looks: Looks | None,
    ignored: Collection[str] = (),
) -> Grouping:
    """Group by everything that shows photos not to be independent.

    Args:
        dataset: The photos, with their labels and the input's columns.
        captures: When each was taken, from `captures_of`.
        looks: What they look like; None if they were not looked at.
        ignored: Columns that are learnt or learnt from, and so must not group.
    """
    stated = _Stated.of(dataset, captures, ignored)
    copies: Ints = np.arange(len(dataset))
    timed = timed_bursts(captures, stated.blocks)
    found = Likeness(timed, timed, np.zeros(len(dataset), bool))
    if looks is not None:
        scale = Scale.of(looks, stated.classes, np.flatnonzero(stated.typical))
        copies = _copies(dataset, stated, looks, scale)
        found = _seen_bursts(dataset, stated, looks, scale, timed)
    known = join(same_specimen(dataset, copies), *stated.individual_numbers)
    specimens = join(known, found.bursts)
    visits = join(specimens, stated.visits.numbers, stated.days.numbers)
    sites = join(visits, stated.sites.numbers)
    unplaced = ~stated.sites.given & ~stated.visits.given
    places = join(sites, choose(unplaced, found.scenes, specimens))
    groups, local = _usable_groups(stated, places, visits, specimens)

    occasion, remark = stated.occasion(local), ""
    if occasion and count(groups) == 1:
        remark = f" All photos share one {occasion}, so the figures hold for that one alone."
        groups, occasion = specimens, ""
    elif local.any() or _has_few_cameras(stated, captures):
        remark = " The promise covers these cameras and sites, and may not hold at new ones."
    kept = [f"each {occasion}"] if occasion else []
    kept += ["each observation"] if dataset.has_observations else []
    kept += [f"each {own.name}" for own in stated.individuals]
    if bursts := count(specimens[variety(specimens, known) > 1]):
        kept.append(f"{bursts:,} bursts of like photos")
    if (variety(groups, sites) > 1).any():
        kept.append("photos of one scene")
    if repeats := len(copies) - count(copies):
        kept.append(f"{repeats:,} near-duplicate photos with their originals")
    description = f"For a fair test, Keyout keeps together {listing(kept)}." if kept else _UNGROUPED
    guessed = found.in_bursts & unplaced & ~stated.named & ~stated.days.given
    warnings = *_local_warning(stated, local), *_burst_warning(specimens, guessed)
    return Grouping(copies, specimens, groups, description + remark, occasion, warnings)


def same_specimen(dataset: Dataset, copies: Ints) -> Ints:
    """[n]: equal for the photos that show one specimen beyond doubt."""
    return join(dataset.observations, copies, number(own.event for own in dataset.samples))


def stated_occasions(
    dataset: Dataset, captures: Sequence[Capture], ignored: Collection[str] = ()
) -> Ints:
    """[kinds, n]: equal for the photos that are said to share something; -1 where nothing is said.

    The last `OCCASION_KINDS` are the visit, day and site. An observation goes by its name alone, as
    two inputs may each have some of its photos.
    """
    stated = _Stated.of(dataset, captures, ignored)
    names = _Source("observation", pl.Series([own.observation for own in dataset.samples]))
    sources = names, *stated.individuals, stated.visits, stated.days, stated.sites
    return np.array([np.where(own.given, own.numbers, -1) for own in sources])


def _columns(dataset: Dataset, usual: re.Pattern[str], taken: set[str]) -> list[_Source]:
    """The input's columns with a `usual` heading that say more than the observations do."""
    found = []
    for column in dataset.cells:
        if usual.fullmatch(heading(column.name)) and heading(column.name) not in taken:
            unknown = column.str.to_lowercase().is_in(_NOT_KNOWN).to_numpy()
            source = _Source(column.name, column).only(~unknown)
            joins = variety(source.numbers, dataset.observations).max() > 1
            if joins or (source.given.any() and not dataset.has_observations):
                found.append(source)
    return found


def _days(captures: Sequence[Capture], sites: _Source, visits: Sequence[_Source]) -> _Source:
    """Each photo's camera and day at its site, or else the first of the `visits` to that site."""
    name = "camera and day" if any(capture.camera for capture in captures) else "day"
    dated = [f"{capture.camera} {capture.day}" if capture.day else "" for capture in captures]
    sources = [_Source(name, pl.Series(dated, dtype=pl.String))]
    days = _first_of(sources + [own.only(sites.given) for own in visits], len(captures))
    return _Source(days.name, sites.values + " " + days.values).only(days.given)


def _coarsest_with_enough(source: _Source) -> tuple[bool, int]:
    """A sort key. Two regions that are called sites must not hide their twenty cameras."""
    places = source.values.n_unique()
    return (False, places) if places >= _FEWEST_PLACES else (True, -places)


def _first_of(sources: Sequence[_Source], rows: int) -> _Source:
    """For each photo, the first of these that it has."""
    values, names = pl.repeat("", rows, eager=True), []
    for source in sources:
        if (gaps := (values == "") & (source.values != "")).any():
            values = (source.name + " " + source.values).zip_with(gaps, values)
            names.append(source.name)
    return _Source(listing(names), values)


def _copies(dataset: Dataset, stated: _Stated, looks: Looks, scale: Scale) -> Ints:
    """[n]: near-duplicates, but for a fixed camera's frames, which would chain all its events."""
    copies = find_copies(looks.vectors, looks.sketches)
    mixed = variety(copies, cross(stated.classes, stated.days.blocks)) > 1
    empty = np.bincount(copies, stated.outside)[copies] > 0
    still = (mixed | empty | scale.is_one_scene) & (sizes(copies) > _MOST_COPIES)
    identical = cross(copies, *looks.vectors[:, :8].astype(np.float32).view(np.int32).T)
    in_event = stated.outside & (sizes(dataset.observations) > 1)
    return join(choose(in_event, np.arange(len(copies)), choose(still, identical, copies)))


def _seen_bursts(
    dataset: Dataset, stated: _Stated, looks: Looks, scale: Scale, timed: Ints
) -> Likeness:
    """The `timed` bursts [n], with those that likeness and file numbers show."""
    classes, blocks = stated.comparable, stated.blocks
    alike = find_likeness(looks, scale, classes, blocks, stated.typical)
    numbered = numbered_bursts(pl.Series(dataset.images), looks, classes, blocks)
    in_bursts = alike.in_bursts | (sizes(numbered) > 1)
    return Likeness(join(timed, numbered, alike.bursts), alike.scenes, in_bursts)


def _usable_groups(
    stated: _Stated, places: Ints, visits: Ints, specimens: Ints
) -> tuple[Ints, Bools]:
    """[n]: whole places where a new one can be tested, else visits or specimens.

    Also [n], whether a photo is then tested at a place that the model has learnt from.
    """
    photos = np.unique(places[stated.typical], return_counts=True)[1]
    few = len(photos) < _FEWEST_PLACES or photos.max() > _MOST_AT_ONE_PLACE * photos.sum()
    groups = visits if few else choose(variety(stated.classes, places) == 1, visits, places)
    at_one_site = stated.sites.given & (variety(stated.classes, groups) == 1)
    groups = join(choose(at_one_site, specimens, groups), specimens)
    parted = variety(cross(stated.classes, places), groups) > 1
    return groups, parted | (few and parted.any())


def _has_few_cameras(stated: _Stated, captures: Sequence[Capture]) -> bool:
    """Whether days are all that groups the photos, and EXIF names only a few cameras."""
    cameras = {capture.camera for capture in captures}
    by_day = stated.days.given.all() and not stated.sites.given.any()
    return bool(by_day) and "" not in cameras and len(cameras) < _FEWEST_PLACES


def _local_warning(stated: _Stated, local: Bools) -> list[str]:
    if not local.any():
        return []
    advice = "Before using the model elsewhere, run keyout calibrate on photos from there."
    lone = stated.labels.filter(local & (stated.labels != "").to_numpy()).unique().sort()
    if 0 < 2 * len(lone) <= count(stated.classes):
        return [
            f"Tested only at the cameras or sites that it was learnt from: {listing(lone, 5)}. "
            f"For these the promise covers those cameras alone. {advice}"
        ]
    return [
        "The photos come from too few cameras or sites to test the model on a new one, so it was "
        f"tested on other days or bursts. The promise covers those cameras alone. {advice}"
    ]


def _burst_warning(specimens: Ints, guessed: Bools) -> list[str]:
    photos, bursts = int(guessed.sum()), count(specimens[guessed])
    if photos - bursts < _WORTH_A_COLUMN * len(specimens):
        return []
    return [
        f"{photos:,} photos look like frames of about {bursts:,} bursts, and "
        "nothing says which belong together. Each burst counts as one specimen, so the figures "
        "are cautious. A column called observation, with one value for each animal or sequence, "
        "may let the model answer more; add video or site too if you have them."
    ]
