"""Decide whether a model should find its subjects, and cut the training photos to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from keyout.arrays import Bools, Floats, Ints, unit
from keyout.encoders.embed import embed
from keyout.encoders.encoder import Encoder
from keyout.encoders.presets import DEFAULT_BACKBONE
from keyout.heads.classifier import Classifier, HeadSettings
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.targets import Labels, Target
from keyout.inputs.presence import PRESENT, stand_alone
from keyout.inputs.splits.folds import plain_folds
from keyout.inputs.splits.groups import Grouping
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.options import DeviceOptions
from keyout.regions.contract import RegionTools
from keyout.regions.finder import Finder
from keyout.regions.stage import clearest
from keyout.regions.store import get_finder

_LOOKED_AT = 24
"""Photos enough to tell wide frames from portraits, in about a second."""
_SMALL, _MANY = 0.15, 0.4
"""Photos are wide frames if this many of their subjects are under that share of the area. Nine in
ten are on a camera trap, two at a fish ladder, and one among portraits of birds."""
_FEWEST = 3
_COMPARED, _FOLDS = 1000, 3
_CLEAR_LOSS = 0.1
"""Whole frames are flattered by their backgrounds, so they must be this much more accurate."""


@dataclass(frozen=True)
class FinderChoice:
    """The finder, if one is to be used, and a sentence that says why."""

    finder: Finder | None = None
    reason: str = ""


def region_tools(
    finder: Finder | None, labels: Labels | None, device: DeviceOptions
) -> RegionTools:
    """What the sources of regions work with in training."""
    targets = labels.targets[:1] if labels else ()
    names = (name for target in targets for name in target.taxonomy.names[-1])
    embedding = partial(embed, device_options=device)
    return RegionTools(finder, embedding, {name.casefold() for name in names})


def choose_finder(
    asked: bool | None,
    dataset: Dataset,
    labels: Labels | None,
    encoders: Sequence[Encoder],
    device: DeviceOptions,
) -> FinderChoice:
    """As the user `asked`, or else by how large the subject is in a few of the photos."""
    if asked is not None:
        return (
            FinderChoice(get_finder(), "Finding the subject, as asked.")
            if asked
            else FinderChoice()
        )
    # Another backbone was chosen for a reason, and finding would need a second one.
    usual = any(own.spec.backbone == DEFAULT_BACKBONE for own in encoders)
    if dataset.cropped or not usual or (labels and not labels.targets):
        return FinderChoice()
    rows = np.flatnonzero(_shows_organism(labels.targets[0])) if labels else np.arange(len(dataset))
    # With no labels most frames may be empty, so more are looked at, and the empty don't count.
    rows = np.random.default_rng(0).permutation(rows)[: _LOOKED_AT * (1 if labels else 2)]
    finder = get_finder()
    some = clearest(dataset.take(rows).each_alone(), region_tools(finder, labels, device))
    areas = np.array([np.prod((own.region.box or (0, 0, 1, 1))[2:]) for own in some.samples])
    areas = areas[some.presence >= PRESENT]
    small = int(np.sum(areas < _SMALL))
    seen = f"{small} of the {len(areas)} subjects in a sample of {len(rows)} photos are small"
    if not len(areas):
        seen = f"no subject stands out in a sample of {len(rows)} photos"
    if small < max(_MANY * len(areas), _FEWEST):
        return FinderChoice(None, f"Using whole photos, as {seen}. Add --find to overrule that.")
    return FinderChoice(finder, f"Finding the subject, as {seen}. Add --no-find to overrule that.")


def check_finder(
    choice: FinderChoice, target: Target, grouping: Grouping, whole: Floats, found: Floats
) -> FinderChoice:
    """Give up a finder whose boxes name far fewer photos than the `whole` ones do.

    That is what happens when it takes something else for the subject, such as a bee on a flower.
    `whole` and `found` are the embeddings [n, width] of each photo and of its clearest region.
    """
    rng = np.random.default_rng(0)
    tips = np.where(_shows_organism(target), target.tips, BLANK)
    tips[rng.permutation(len(tips))[_COMPARED:]] = BLANK
    folds = plain_folds(tips, grouping.groups, _FOLDS, rng)
    if not folds:
        return choice

    def accuracy(vectors: Floats) -> float:
        right, none = [], vectors[:, :0]
        for fold in folds:
            examples = vectors[fold.train], none[fold.train], tips[fold.train]
            classifier = Classifier.fit(*examples, target.taxonomy, HeadSettings())
            scores, _ = classifier(vectors[fold.test], none[fold.test])
            right.append(scores.argmax(axis=1) == tips[fold.test])
        return float(np.concatenate(right).mean())

    with_whole, with_found = accuracy(unit(whole)), accuracy(unit(found))
    if with_whole < with_found + _CLEAR_LOSS:
        return choice
    return FinderChoice(
        None,
        f"Using whole photos after all: {with_whole:.0%} of those are named rightly, and "
        f"{with_found:.0%} of what was found in them. Add --find to overrule that.",
    )


def teaching(located: Dataset, observations: Ints, labels: Labels) -> Bools:
    """[regions]: those that a head may learn from. An empty frame must not teach a species."""
    shown = stand_alone(located.presence, observations)
    if labels.targets:
        shown |= ~_shows_organism(labels.targets[0])
    return shown


def _shows_organism(target: Target) -> Bools:
    return (target.tips != BLANK) & ~target.taxonomy.outside[target.tips]
