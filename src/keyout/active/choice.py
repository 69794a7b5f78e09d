"""Which observations to put before a person, and which of them together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from typing import Literal

import numpy as np

from keyout.active.learner import OPEN, SET_ASIDE, LabellingState, LearnerGuesses, guess
from keyout.arrays import Floats, Ints

Kind = Literal["alike", "doubtful", "sure"]
LARGEST_BULK = 40
_LARGEST_GROUP, _PLANNED, _A_ROUND = 9, 12, 300
# These were chosen on CIFAR-100, fish eyes and the training rows of reef fish.
_DOUBT_SCALE = 0.15
_EXPLORING = 4.0
_ALIKE, _CONFUSABLE, _NEARER = 0.55, 0.75, 0.15
_SMALLEST_GROUP, _SMALLEST_BULK = 3, 8
_DOUBTS_A_BULK = 2


@dataclass(frozen=True)
class Question:
    """One screen.

    Attributes:
        kind: A group that may be a species with no name yet; one doubtful observation; or many
            that are surely of one class.
        numbers: The observations. In bulk, the least typical is first.
        classes: The likeliest first.
    """

    kind: Kind
    numbers: list[int]
    classes: list[int]


def most_useful(evidence: LabellingState, count: int, seed: int = 0) -> list[int]:
    """The `count` open observations that are most worth labelling, the best first."""
    chosen: list[int] = []
    labels = evidence.labels.copy()
    while len(chosen) < count and np.any(labels == OPEN):
        guesses = guess(replace(evidence, labels=labels), seed + len(chosen))
        places = islice(_by_gain(guesses, _worth(guesses)), min(_A_ROUND, count - len(chosen)))
        chosen += guesses.numbers[list(places)].tolist()
        labels[chosen] = SET_ASIDE
    return chosen


def plan(guesses: LearnerGuesses, turn: int) -> list[Question]:
    """The next few screens: first any new species, then the doubtful and the sure in turns."""
    doubtful = _by_gain(guesses, _worth(guesses))
    singles = [
        _question("doubtful", guesses, np.array([place]))
        for place in islice((own for own in doubtful if not guesses.sure[own]), _PLANNED)
    ]
    bulks = in_bulk(guesses)
    large = [own for own in bulks if len(own.numbers) >= _SMALLEST_BULK]
    in_turns = (singles, large) if turn % (_DOUBTS_A_BULK + 1) else (large, singles)
    alternating = filter(None, chain(*zip_longest(*in_turns)))
    return [*_new_species(guesses), *alternating, *bulks[len(large) :]]


def in_bulk(guesses: LearnerGuesses) -> list[Question]:
    """For each class, observations that are surely of it. The largest lot comes first."""
    best = np.where(guesses.sure, guesses.classes[:, 0], OPEN)
    classes, counts = np.unique(best[best >= 0], return_counts=True)
    questions = []
    for own in classes[np.argsort(-counts, kind="stable")]:
        places = np.flatnonzero(best == own)[:LARGEST_BULK]
        questions.append(_question("sure", guesses, places[np.argsort(guesses.score[places])]))
    return questions


def _new_species(guesses: LearnerGuesses) -> list[Question]:
    """Typical observations, each with those that are far more like it than like any labelled."""
    cosines, free = guesses.points @ guesses.points.T, np.ones(len(guesses.numbers), bool)
    confusable = np.quantile(guesses.confusable, _CONFUSABLE) if len(guesses.confusable) else 0
    alike = max(_ALIKE + guesses.caution, confusable)
    least = np.maximum(alike, guesses.familiarity + _NEARER)
    typical = islice(_by_gain(guesses, np.ones(len(free))), _PLANNED)
    strangest = np.argsort(guesses.familiarity)[:_PLANNED]  # a rare species is typical of little
    groups: list[tuple[float, list[int]]] = []
    for centre in chain(typical, strangest):
        near = np.flatnonzero(free & (cosines[centre] >= least))
        members: list[int] = []
        for place in near[np.argsort(-cosines[centre, near])][:_LARGEST_GROUP]:
            if np.all(cosines[place, members] >= alike):
                members.append(place)
        if len(members) >= _SMALLEST_GROUP:
            free[members] = False
            novelty = np.sum(cosines[centre, members] - guesses.familiarity[members])
            groups.append((novelty, members))
    return [_question("alike", guesses, np.array(own)) for _, own in sorted(groups, reverse=True)]


def _worth(guesses: LearnerGuesses) -> Floats:
    """[m]: its doubt. While classes have few labels, a sure guess may well be a new species."""
    unexplored = _EXPLORING / max(guesses.labels_a_class, 1) ** 4
    return np.exp(-guesses.margin / _DOUBT_SCALE) + unexplored


def _by_gain(guesses: LearnerGuesses, worth: Floats) -> Iterator[int]:
    """Places in the sample, each the one that brings most `worth` [m] nearer to a label.

    This is greedy facility location, so the first are typical and no two are alike.
    """
    likeness = (guesses.points @ guesses.points.T).clip(0) ** 2
    covered, worth = guesses.familiarity**2, worth.astype(np.float32)
    gain = worth @ (likeness - covered[:, None]).clip(0)
    for _ in range(len(gain)):
        yield (place := int(gain.argmax()))
        nearer = np.flatnonzero(likeness[place] > covered)
        before, after = covered[nearer, None], likeness[place, nearer, None]
        gain -= worth[nearer] @ (likeness[nearer].clip(before, after) - before)
        covered[nearer], gain[place] = likeness[place, nearer], -np.inf


def _question(kind: Kind, guesses: LearnerGuesses, places: Ints) -> Question:
    return Question(kind, guesses.numbers[places].tolist(), guesses.likeliest(places))
