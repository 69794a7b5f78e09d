"""Guess a sample of the unlabelled observations, in a time that does not grow with the set."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from keyout.arrays import NEVER, Bools, Floats, Ints, unit
from keyout.heads.classifier import Classifier, HeadSettings
from keyout.heads.self_training import NO_GUESS, guess_classes
from keyout.inputs.taxa.taxonomy import Taxonomy

OPEN, SET_ASIDE, ABSENT = -1, -2, -3
"""In place of a class: to be labelled; seen, but given no name; and not to be shown at all."""
GUESSES = 9
_MOST_LABELLED, _MOST_OPEN, _MOST_GUESSED = 1200, 1200, 600
"""What one fit works with. It then takes under a second on one core."""
_SEARCHED, _STRANGEST = 10_000, 300
"""In a large set a rare species would seldom be drawn, so the strangest of many join the sample."""
# These were chosen on CIFAR-100, fish eyes and the training rows of reef fish.
_NARROWEST = 64
_SELF_TAUGHT = 0.7
_SURE_MARGIN, _FAMILIAR = 0.25, 0.3
_TOLERATED, _CAUTION, _FEW = 0.05, 3.0, 20
_HINT_WEIGHT = 0.7
"""A model's certainty counts for a little less than being the twin of a labelled photo."""


@dataclass(frozen=True)
class Hints:
    """What an earlier model, or the input's own table, says of each observation.

    Attributes:
        classes, probabilities: [n, any], the likeliest first; `OPEN` and 0 where there are fewer.
        firm: [n], whether the first is to be learnt from until a person says otherwise.
    """

    classes: Ints
    probabilities: Floats
    firm: Bools

    @classmethod
    def none(cls, count: int, width: int = 1) -> "Hints":
        """With room for `width` classes an observation."""
        shape = count, width
        return cls(np.full(shape, OPEN), np.zeros(shape, np.float32), np.zeros(count, bool))


@dataclass(frozen=True)
class LabellingState:
    """All that is known of the observations.

    Attributes:
        points: [n, width], as `Points` makes them.
        labels: [n], a class from 0 up, or one of `OPEN`, `SET_ASIDE` and `ABSENT`.
        refused: The classes that a person has said an observation is not.
    """

    points: Floats
    labels: Ints
    hints: Hints
    refused: Mapping[int, Collection[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class LearnerGuesses:
    """A sample of the open observations, or all of them in a small set.

    Attributes:
        numbers: [m], which they are. The first `drawn` were drawn at random.
        points: [m, any], of length one.
        classes: [m, up to GUESSES], the likeliest first.
        score, margin: [m], of the likeliest class, and its lead over the next.
        familiarity: [m], the cosine to the nearest observation that has been decided on.
        confusable: For each labelled photo, the cosine to the nearest of another class.
        caution: Added to the cosines that groups need. It grows as people take photos out of them,
            which they do where species look alike.
        labels_a_class: How many labels the average class has.
    """

    numbers: Ints
    drawn: int
    points: Floats
    classes: Ints
    score: Floats
    margin: Floats
    familiarity: Floats
    confusable: Floats
    caution: float
    labels_a_class: float

    @property
    def sure(self) -> Bools:
        """[m]: those that are seldom wrong. A new species may lead clearly, but is unfamiliar."""
        return (self.margin >= _SURE_MARGIN) & (self.familiarity >= _FAMILIAR + self.caution)

    def likeliest(self, places: Sequence[int] | Ints) -> list[int]:
        """The classes of these: every first guess, then every second, and so on."""
        by_rank = self.classes[places].T.ravel()
        return list(dict.fromkeys(by_rank[by_rank >= 0].tolist()))

    def where(self, kept: Bools) -> "LearnerGuesses":
        """Only those that are `kept` [m]."""
        each = "numbers", "points", "classes", "score", "margin", "familiarity"
        arrays = {name: getattr(self, name)[kept] for name in each}
        return replace(self, drawn=int(kept[: self.drawn].sum()), **arrays)


def guess(evidence: LabellingState, seed: int = 0, wanted: Ints | None = None) -> LearnerGuesses:
    """Learn from the labels, and then from the surest guesses too. Any `wanted` are guessed."""
    rng, labels, hints = np.random.default_rng(seed), evidence.labels, evidence.hints
    assumed = np.where((labels == OPEN) & hints.firm, hints.classes[:, 0], labels)
    taught = _even_sample(assumed, labels >= 0, rng)
    count = len(np.unique(assumed[taught]))
    points = evidence.points[:, : max(_NARROWEST, count)]
    aside = rng.permutation(np.flatnonzero(labels == SET_ASIDE))[:_MOST_LABELLED]
    known = unit(points[np.concatenate([taught, aside])])

    searched = rng.permutation(np.flatnonzero(labels == OPEN))[:_SEARCHED]
    drawn = min(len(searched), _MOST_OPEN)
    strangest = np.argsort(_nearest(unit(points[searched[drawn:]]), known))[:_STRANGEST]
    numbers = np.append(searched[:drawn], searched[drawn:][strangest])
    if wanted is not None:
        numbers = np.append(numbers, np.setdiff1d(wanted, numbers))
    sample, examples = unit(points[numbers]), known[: len(taught)]

    scores = _scores(evidence, numbers, sample, examples, assumed[taught])
    ranked = np.argsort(-scores, axis=1)[:, :GUESSES]
    best = np.take_along_axis(scores, ranked, axis=1)
    refused_share = len(evidence.refused) / (len(evidence.refused) + np.sum(labels >= 0) + _FEW)
    has_rival = best[:, 1] > NEVER
    return LearnerGuesses(
        numbers=numbers,
        drawn=drawn,
        points=sample,
        classes=np.where(best > NEVER, ranked, OPEN),
        score=best[:, 0],
        margin=np.where(has_rival, best[:, 0] - best[:, 1], 0),
        familiarity=_nearest(sample, known),
        confusable=_nearest_of_another_class(examples, assumed[taught]),
        caution=_CAUTION * max(refused_share - _TOLERATED, 0),
        labels_a_class=len(taught) / max(count, 1),
    )


def _scores(
    evidence: LabellingState, numbers: Ints, sample: Floats, examples: Floats, classes: Ints
) -> Floats:
    """[m, every class]; `NEVER` for a class that nothing speaks for, or that was refused."""
    hinted, hints = evidence.hints.classes[numbers], evidence.hints.probabilities[numbers]
    present, compact = np.unique(classes, return_inverse=True)
    width = max(present.max(initial=1), hinted.max(initial=1)) + 1
    prior = np.full((len(sample), width), NEVER, np.float32)
    prior[:, present] = 0
    rows, places = np.nonzero(hinted >= 0)
    prior[rows, hinted[rows, places]] = _HINT_WEIGHT * hints[rows, places]
    for row, number in enumerate(numbers.tolist()):
        prior[row, [own for own in evidence.refused.get(number, ()) if own < width]] = NEVER
    if len(present) > 1 and len(sample):
        allowed = prior[:, present] > NEVER
        learnt = _self_trained(examples, compact, sample, allowed)
        prior[:, present] += np.where(allowed, learnt, 0)
    return prior


def _self_trained(examples: Floats, classes: Ints, sample: Floats, allowed: Bools) -> Floats:
    """[m, classes], from the head that `train` uses, taught twice by guesses as well as labels."""
    names = Taxonomy.of(["class"], [(f"{own:09}",) for own in range(classes.max() + 1)])

    def scored(places: Ints, guessed: Ints) -> Floats:
        points, labels = np.vstack([examples, sample[places]]), np.append(classes, guessed)
        classifier = Classifier.fit(points, points[:, :0], labels, names, HeadSettings())
        return np.where(allowed, classifier(sample, sample[:, :0])[0], -1)

    some = sample[:_MOST_GUESSED]
    guessed = guess_classes(examples, classes, some)
    taken = np.flatnonzero((guessed != NO_GUESS) & allowed[np.arange(len(some)), guessed])
    scores = scored(taken, guessed[taken])
    runner_up, top = np.sort(scores[: len(some)], axis=1)[:, -2:].T
    surest = np.argsort(runner_up - top)[: int(_SELF_TAUGHT * len(some))]
    return scored(surest, scores[surest].argmax(axis=1))


def _even_sample(classes: Ints, by_person: Bools, rng: np.random.Generator) -> Ints:
    """Rows with a class: one of every class, then a second of each, and so on."""
    rows = rng.permutation(np.flatnonzero(classes >= 0))
    rows = rows[np.lexsort((~by_person[rows], classes[rows]))]
    turn = np.arange(len(rows)) - np.searchsorted(classes[rows], classes[rows])
    return rows[np.argsort(turn, kind="stable")[: max(_MOST_LABELLED, np.sum(turn == 0))]]


def _nearest(points: Floats, known: Floats) -> Floats:
    return (points @ known.T).max(axis=1, initial=0)


def _nearest_of_another_class(examples: Floats, classes: Ints) -> Floats:
    cosines = np.where(classes[:, None] != classes, examples @ examples.T, 0)
    return cosines.max(axis=1, initial=0)
