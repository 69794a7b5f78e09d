"""Split photos for cross-validation, withholding whole taxa to stand for unseen ones."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from keyout.arrays import Bools, Floats, Ints
from keyout.inputs.taxa.taxonomy import BLANK, Taxonomy

FEWEST_TO_WITHHOLD = 5
"""With fewer classes, those left say nothing about how an unseen one would look."""
_SHARED_FOLDS = 50
"""From this many classes, withholding a tenth hardly eases the task, so one pass does both jobs."""
_WITHHELD_WHOLE = {2: 0.05, 3: 0.03}
"""The shares of species that are withheld with their whole genus (2nd rank up) or family (3rd)."""


@dataclass(frozen=True)
class Fold:
    """The rows to fit on, and the rows to score.

    Attributes:
        vectors: The embeddings of all rows, if an encoder was tuned for this fold.
        strangers: Whether the rows to score are an extra: one whole genus or family.
    """

    train: Ints
    test: Ints
    vectors: Floats | None = None
    strangers: bool = False

    @property
    def usable(self) -> bool:
        return bool(len(self.train) and len(self.test))


def plain_folds(classes: Ints, groups: Ints, count: int, rng: np.random.Generator) -> list[Fold]:
    """Folds of whole groups, each class spread over them. Rows whose class is `BLANK` sit out."""
    rows = np.flatnonzero(classes != BLANK)
    count = min(count, len(np.unique(groups[rows])))
    fold = _deal(classes[rows], groups[rows], count, rng, np.full(len(rows), -1))
    return _usable([Fold(rows[fold != k], rows[fold == k]) for k in range(count)])


def open_folds(
    taxonomy: Taxonomy, tips: Ints, groups: Ints, count: int, rng: np.random.Generator
) -> list[Fold]:
    """Folds in which a photo is scored once with its species known, and once with it withheld."""
    species = int(taxonomy.species.sum())
    rows = np.flatnonzero(tips != BLANK)
    if species < _SHARED_FOLDS or len(np.unique(groups[rows])) < species:
        apart = withholding_folds(taxonomy, tips, count, rng)
        return plain_folds(tips, groups, count, rng) + apart
    withheld = _withhold(taxonomy, min(count, species), rng)[tips[rows]]
    fold = _deal(tips[rows], groups[rows], count, rng, withheld)
    tests = [(fold == k) | (withheld == k) for k in range(count)]
    return _usable([Fold(rows[~test], rows[test]) for test in tests])


def withholding_folds(
    taxonomy: Taxonomy, tips: Ints, count: int, rng: np.random.Generator
) -> list[Fold]:
    """Folds that score withheld species alone."""
    rows = np.flatnonzero(tips != BLANK)
    withheld = _withhold(taxonomy, min(count, int(taxonomy.species.sum())), rng)[tips[rows]]
    folds = [Fold(rows[withheld != k], rows[withheld == k]) for k in range(count)]
    if taxonomy.species.sum() < _SHARED_FOLDS:
        tests = (own[tips[rows]] for own in _whole_taxa(taxonomy, count, *rng.spawn(1)))
        folds += [Fold(rows[~test], rows[test], strangers=True) for test in tests]
    return _usable(folds)


def _whole_taxa(taxonomy: Taxonomy, count: int, rng: np.random.Generator) -> Iterator[Bools]:
    """The [tips] of some genera and families. In a small set, a shared fold has no room for one."""
    for level in _WITHHELD_WHOLE:
        if level <= len(taxonomy.ranks):
            taxa, parts = taxonomy.taxa[:, -level], taxonomy.bounds[1 - level][:-1]
            sizes = np.bincount(taxa, taxonomy.species)
            suitable = (np.bincount(taxa[parts]) > 1) & (sizes > 1) & (sizes <= sizes.sum() / 2)
            yield from (taxa == own for own in rng.permutation(np.flatnonzero(suitable))[:count])


def _usable(folds: list[Fold]) -> list[Fold]:
    return [fold for fold in folds if fold.usable]


def _deal(classes: Ints, groups: Ints, count: int, rng: np.random.Generator, avoid: Ints) -> Ints:
    """[n]: a fold for each row. Each group goes where its rarest class is scarcest so far."""
    groups = np.unique(groups, return_inverse=True)[1]
    frequency = np.bincount(classes)
    order = np.lexsort((classes, frequency[classes], groups))
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    rarity = [frequency[classes[rows[0]]] for rows in members]
    held, sizes = np.zeros((len(frequency), count)), np.zeros(count)
    fold = np.empty(len(classes), np.int64)
    for group in np.lexsort((rng.random(len(members)), rarity)):
        rows = members[group]
        load = held[classes[rows[0]]] + sizes / (len(classes) + 1)
        if avoid[rows[0]] >= 0:
            load[avoid[rows[0]]] = np.inf
        fold[rows] = chosen = load.argmin()
        np.add.at(held[:, chosen], classes[rows], 1)
        sizes[chosen] += len(rows)
    return fold


def _withhold(taxonomy: Taxonomy, count: int, rng: np.random.Generator) -> Ints:
    """[tips]: the fold in which each is withheld; -1 for a tip that is no species."""
    species = taxonomy.species
    fold, turn = np.full(len(species), -1), 0
    for level, share in sorted({**_WITHHELD_WHOLE, 1: 1.0}.items(), reverse=True):
        if level > len(taxonomy.ranks):
            continue
        bounds, room = taxonomy.bounds[-level], share * species.sum()
        order = rng.permutation(len(bounds) - 1)
        if level == 1 and len(taxonomy.ranks) > 1:
            # Relatives go to different folds, so that each still has the others to be taken for.
            order = order[np.argsort(taxonomy.taxa[order, -2], kind="stable")]
        for taxon in order:
            tips = slice(bounds[taxon], bounds[taxon + 1])
            size = species[tips].sum()
            if 0 < size <= min(room, species.sum() / count) and (fold[tips] < 0).all():
                fold[tips] = turn % count
                turn += 1
                room -= size
    return fold
