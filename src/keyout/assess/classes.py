"""Figures for one question, by rank and by class."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from keyout.arrays import Bools, Floats, Ints, rows_of
from keyout.assess.metrics import interval, macro_f1, surely_positive
from keyout.calibration.decision import UNKNOWN
from keyout.inputs.taxa.taxonomy import BLANK, Taxonomy

TOP_N = (1, 2, 3, 5, 10)


@dataclass(frozen=True)
class ScoredAnswers:
    """Labelled photos or observations, with what the model made of them.

    Attributes:
        truth, best, places, confidence: [n, ranks]
        depth, known_p: [n]
        fair: [n, ranks], whether the model had photos of the true taxon, and so could name it.
        weight: [n], what each counts for in the promise.
        group: [n], equal for those that are not independent.
        row: [n], its first photo.
    """

    truth: Ints
    best: Ints
    places: Ints
    confidence: Floats
    depth: Ints
    known_p: Floats
    fair: Bools
    weight: Floats
    group: Ints
    row: Ints

    @property
    def right(self) -> Bools:
        """[n, ranks]"""
        return self.best == self.truth

    @property
    def unseen(self) -> Bools:
        """[n]: labelled to the deepest rank, with a class that the model had no photo of."""
        return (self.truth[:, -1] != BLANK) & ~self.fair[:, -1]


@dataclass(frozen=True)
class Confusion:
    """Two classes that were taken for each other `count` times, and a photo's row for each."""

    names: tuple[str, str]
    count: int
    of: int
    rows: tuple[int, int | None]


@dataclass(frozen=True)
class Mistake:
    """`count` of the `of` cases that are labelled `truth` had another best `guess`."""

    truth: str
    guess: str
    count: int
    of: int


def rank_figures(taxonomy: Taxonomy, scored: ScoredAnswers) -> dict[str, dict[str, Any]]:
    """For each rank, how good the best guess is, and how often and how well it is the answer.

    Blanks, humans and vehicles are many and easy, so they are no part of these figures.
    """
    counted = without_outside(taxonomy, scored)
    if taxonomy.species.sum() > 1:
        scored = rows_of(scored, ~_is_outside(taxonomy, scored.truth))
    return {
        rank: {
            "taxa": taxonomy.counts[rank],
            **_guesses(scored, depth),
            **answers_at(counted, depth),
        }
        for depth, rank in enumerate(taxonomy.ranks)
    }


def without_outside(taxonomy: Taxonomy, scored: ScoredAnswers) -> ScoredAnswers:
    """The results that the promise counts: all but those answered as blank, human or vehicle."""
    return rows_of(scored, ~_answered_outside(taxonomy, scored))


def outside_figures(taxonomy: Taxonomy, scored: ScoredAnswers) -> dict[str, Any]:
    """How often blank, human and vehicle are the answer, and the share of animals called blank."""
    said, truth, best = _answered_outside(taxonomy, scored), scored.truth[:, -1], scored.best[:, -1]
    animal = (scored.truth != BLANK).any(axis=1) & ~_is_outside(taxonomy, scored.truth)
    each, blank = {}, np.zeros(len(said), bool)
    for tip in np.flatnonzero(taxonomy.outside):
        own, name = said & (best == tip), taxonomy.names[-1][tip]
        each[name] = {
            "answered": _share(own, scored.weight),
            "error": _share(truth[own] != tip, scored.weight[own]),
            "checked": _count(scored, own),
        }
        blank |= own & taxonomy.blank[tip]
    return {
        "each": each,
        "animals_called_blank": _share(blank[animal], scored.weight[animal]),
        "animals": _count(scored, animal),
        "cases": _count(scored),
    }


def answers_at(scored: ScoredAnswers, depth: int) -> dict[str, Any]:
    """The share that is answered at one rank, and the share of that which is wrong.

    `cases`, `checked`, `known` and `unseen` count the cases that the four rates rest on, in turn.
    """
    here = scored.depth == depth
    judged = here & (scored.truth[:, depth] != BLANK)
    named = here & scored.right[:, depth]
    return {
        "answered": _share(here, scored.weight),
        "error": _share(~scored.right[judged, depth], scored.weight[judged]),
        "known_rightly_answered": _share(named[scored.fair[:, -1]]),
        "unseen_rightly_answered": _share(named[scored.unseen]),
        "cases": _count(scored),
        "checked": _count(scored, judged),
        "known": _count(scored, scored.fair[:, -1]),
        "unseen": _count(scored, scored.unseen),
    }


def unknown_share(scored: ScoredAnswers) -> float | None:
    """The share that gets no answer at any rank."""
    return _share(scored.depth == UNKNOWN, scored.weight)


def class_figures(taxonomy: Taxonomy, scored: ScoredAnswers) -> list[dict[str, Any]]:
    """For each class of the deepest rank: its accuracy, and its false and missed answers."""
    count, deepest = len(taxonomy.tips), len(taxonomy.ranks) - 1
    truth, best, right = scored.truth[:, -1], scored.best[:, -1], scored.right[:, -1]
    fair, named = scored.fair[:, -1], (scored.depth == deepest) & (truth != BLANK)
    tested, hits, found = (
        np.bincount(truth[fair & rows], minlength=count) for rows in (fair, right, named & right)
    )
    said, false = (
        np.bincount(best[rows], scored.weight[rows], count) for rows in (named, named & ~right)
    )
    counts = named & (scored.weight > 0)
    given = Counter(tip for tip, _ in set(zip(best[counts], scored.row[counts], strict=True)))
    return [
        {
            "name": name,
            "tested": int(tested[tip]),
            "accuracy": _ratio(hits[tip], tested[tip]),
            "named": given[tip],
            "false_rate": _ratio(false[tip], said[tip]),
            "missed_rate": _ratio(tested[tip] - found[tip], tested[tip]),
        }
        for tip, name in enumerate(taxonomy.names[-1])
        if name
    ]


def mistakes(taxonomy: Taxonomy, scored: ScoredAnswers) -> list[Mistake]:
    """What each class of the deepest rank was taken for, the commonest mistake first."""
    fair, names = scored.fair[:, -1], taxonomy.names[-1]
    truth, best = scored.truth[fair, -1].tolist(), scored.best[fair, -1].tolist()
    tested = Counter(truth)
    return [
        Mistake(names[label], names[guess], count, tested[label])
        for (label, guess), count in Counter(zip(truth, best, strict=True)).most_common()
        if label != guess and names[guess]
    ]


def confusions(taxonomy: Taxonomy, scored: ScoredAnswers, most: int) -> list[Confusion]:
    """The pairs of classes that are mixed up most often, either way round."""
    fair = scored.fair[:, -1] & taxonomy.named[-1][scored.best[:, -1]]
    truth, best, rows = scored.truth[fair, -1], scored.best[fair, -1], scored.row[fair]
    wrong = np.flatnonzero(truth != best)
    pairs = Counter(frozenset((truth[i], best[i])) for i in wrong)
    mistaken = {(truth[i], best[i]): int(rows[i]) for i in wrong}
    example = dict(zip(truth.tolist(), rows.tolist(), strict=True))
    names, tested = taxonomy.names[-1], Counter(truth.tolist())
    found = []
    for pair, count in pairs.most_common(most):
        one, other = sorted(pair, key=lambda tip: ((tip, *pair - {tip}) not in mistaken, tip))
        shown = mistaken[one, other], mistaken.get((other, one), example.get(other))
        found.append(
            Confusion((names[one], names[other]), count, tested[one] + tested[other], shown)
        )
    return found


def _is_outside(taxonomy: Taxonomy, taxa: Ints) -> Bools:
    return (taxa[:, -1] >= 0) & taxonomy.outside[taxa[:, -1].clip(0)]


def _answered_outside(taxonomy: Taxonomy, scored: ScoredAnswers) -> Bools:
    return (scored.depth == len(taxonomy.ranks) - 1) & _is_outside(taxonomy, scored.best)


def _guesses(scored: ScoredAnswers, depth: int) -> dict[str, Any]:
    rows = scored.fair[:, depth] & (scored.truth[:, depth] > BLANK)
    truth, groups = scored.truth[rows, depth], scored.group[rows]
    if not len(truth):
        return {"tested": 0, "accuracy": None}
    right, counts = scored.right[rows, depth], np.bincount(truth)
    guessed = truth == counts.argmax()
    low, high = interval(right, groups)
    ratios = counts.max() / counts[counts > 0]
    rare = counts.max() / counts[truth] > ratios.mean()
    return {
        "tested": len(truth),
        "accuracy": _share(right),
        "interval": [low, high],
        "guessing": _share(guessed),
        "beats_guessing": bool(low > guessed.mean())
        or surely_positive(right.astype(float) - guessed, groups),
        "macro_f1": macro_f1(truth, scored.best[rows, depth]),
        "macro_f1_guessing": macro_f1(truth, np.full_like(truth, counts.argmax())),
        "top": {str(n): _share(scored.places[rows, depth] < n) for n in TOP_N},
        "top_guessing": {str(n): float(np.sort(counts)[-n:].sum() / len(truth)) for n in TOP_N},
        "common_accuracy": _share(right[~rare]),
        "rare_accuracy": _share(right[rare]),
        "rare_tested": int(rare.sum()),
    }


def _count(scored: ScoredAnswers, rows: Bools | bool = True) -> int:
    """Training tests a photo with its species known and again withheld, but it counts once."""
    return len(np.unique(scored.row[rows & (scored.weight > 0)]))


def _share(hits: Bools, weight: Floats | None = None) -> float | None:
    weight = np.ones(len(hits)) if weight is None else weight
    return _ratio(float(weight @ hits), weight.sum())


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
