"""Set the thresholds that keep the promise, from out-of-fold predictions.

docs/promise.md explains how.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from keyout.arrays import Floats, Ints, rows_of
from keyout.calibration.decision import UNKNOWN, DecisionParameters, choose_depth, confidences
from keyout.calibration.error_curve import Caution, WeightedCases
from keyout.calibration.out_of_fold import Origin, OutOfFold
from keyout.errors import listing
from keyout.inputs.taxa.taxonomy import BLANK, Taxonomy

NEVER_NAMED = 2.0
"""A threshold that no confidence reaches."""
_EVEN_ODDS = 0.5
"""No answer is given that is likelier wrong than right, however much error is left to spend."""
_STEPS = 200
# These were chosen together, on draws from training rows and from synthetic species, with 7 to 284
# species, errors of 2% to 10%, and unseen shares of 0 to 40%.
_CAUTION_DEEPEST = Caution(trust=20, known=0.2, unseen=0.4)
_CAUTION_HALF_SEEN = Caution(trust=2, known=0.3, unseen=0.7)
"""Where vague labels leave photos of a withheld species in training, the prediction fits badly."""
_CAUTION_ABOVE = Caution(trust=5, known=1.0, unseen=1.5)
"""Chance flatters most where few cases decide, and few are left for the higher ranks."""
_UNSEEN_HARDER = 1.2
"""The final model has a ninth more classes, or photos, for an unseen species to be taken for."""
_LOOK_ALIKE = 1.5
_FEWEST_ANSWERED = 0.6
"""The errors that the specimens answered must at least have room for: 12 specimens at 5%."""
_GIVEN_UP = 0.003, 0.05
"""The least and the most of the genuine photos that are given up to refuse unrelated ones."""
_FENCE = 3.0
"""Tukey's fence for far outliers, in interquartile ranges."""


@dataclass(frozen=True)
class Promise:
    """Of the answers at each rank, at most `max_error` are wrong.

    Attributes:
        unseen: It holds while up to this share of photos shows species never trained on.
        per_class: It holds for the answers that name each class.
        threshold: If set, there is no promise: the softmax output must merely reach this.
    """

    max_error: float
    unseen: float
    per_class: bool = False
    threshold: float | None = None

    @property
    def specimens_needed(self) -> int:
        """How many right answers in a row show the error to be this low, with 95% confidence."""
        return math.ceil(math.log(0.05) / math.log(1 - self.max_error))


def similarity_floor(similarity: Floats) -> float:
    """The similarity under which a photo is taken to show something else entirely."""
    if not len(similarity):
        return 0.0
    # A few junk photos among the training photos must not drag it down to where anything passes.
    limits = np.quantile(similarity, _GIVEN_UP, method="lower")
    return float(np.clip(outlier_fence(similarity), *limits))


def outlier_fence(values: Floats) -> float:
    """The value under which one is a far outlier."""
    low, high = np.quantile(values, [0.25, 0.75])
    return float(low - _FENCE * (high - low))


def fit_thresholds(
    taxonomy: Taxonomy, out_of_fold: OutOfFold, promise: Promise, floor: float, platt: Floats
) -> DecisionParameters:
    """Thresholds, deepest rank first: each rank is judged on the cases that it would be left."""
    parameters = DecisionParameters(
        thresholds=np.full(taxonomy.offsets[-1], NEVER_NAMED, np.float32),
        floor=np.array([floor], np.float32),
        unseen=np.array([promise.unseen], np.float32),
        platt=platt.astype(np.float32),
        fixed=np.array([promise.threshold is not None]),
    )
    if promise.threshold is not None:
        named = np.concatenate(taxonomy.named)
        return replace(
            parameters, thresholds=np.where(named, promise.threshold, parameters.thresholds)
        )
    confidence, _ = confidences(out_of_fold.odds, out_of_fold.similarity, parameters)
    allowed = promise.max_error * min(1, out_of_fold.specimens / promise.specimens_needed)
    every_scenario = list(_scenarios(out_of_fold, parameters))
    waiting = np.ones(len(confidence), bool)
    for depth in reversed(range(len(taxonomy.ranks))):
        own = parameters.thresholds[taxonomy.offsets[depth] : taxonomy.offsets[depth + 1]]
        best, sure = out_of_fold.best[:, depth], confidence[:, depth]
        # Calling an empty frame empty is easy, and must not make room for naming animals wrongly.
        apart = taxonomy.outside[taxonomy.bounds[depth][:-1]] | promise.per_class
        pool = np.where(apart, np.arange(len(own)), -1)
        judged = waiting & taxonomy.named[depth][best] & (out_of_fold.truth[:, depth] != BLANK)
        judged &= sure >= _EVEN_ODDS
        caution, scenarios = _CAUTION_ABOVE, every_scenario
        if not taxonomy.ranks[depth + 1 :]:  # here a relative is the harder test than a stranger
            caution = _CAUTION_HALF_SEEN if taxonomy.has_vague_labels else _CAUTION_DEEPEST
            scenarios = [scenario for scenario in scenarios if not scenario.strangers]
            judged &= out_of_fold.origin != Origin.STRANGERS
        search = _RankSearch(out_of_fold, scenarios, depth, sure, allowed, caution)
        names, sizes = np.unique(pool[best[judged]], return_counts=True)
        for name in names[sizes * allowed >= 1]:
            lowest = search.lowest_threshold(np.flatnonzero(judged & (pool[best] == name)))
            own[taxonomy.named[depth] & (pool == name)] = lowest
        waiting &= sure < own[best]
    return parameters


def replay(
    taxonomy: Taxonomy, out_of_fold: OutOfFold, parameters: DecisionParameters
) -> tuple[Floats, Floats, Ints]:
    """What each case would be told: confidence [n, ranks], known_p [n] and depth [n]."""
    confidence, known_p = confidences(out_of_fold.odds, out_of_fold.similarity, parameters)
    if not len(known_p):
        return confidence, known_p, np.full(0, UNKNOWN)
    taxa = out_of_fold.best + taxonomy.offsets[:-1]
    return confidence, known_p, choose_depth(confidence, out_of_fold.p, taxa, parameters)


@dataclass(frozen=True)
class _Scenario:
    """One use of the model, with one share of unseen species. The promise holds in each.

    Attributes:
        weight: [n], zero for the cases that are no part of it.
        doubt: [n, ranks], the probability of an error with that share.
        cases_per_specimen: More than one where specimens have several photos or observations.
        one_species: The weight of one more unseen species, as a share of the known cases.
        strangers: Whether its unseen species were withheld with their whole genus or family.
        fullest: Whether it has as many unseen species as are allowed for.
    """

    weight: Floats
    doubt: Floats
    cases_per_specimen: float
    one_species: float
    strangers: bool
    fullest: bool

    def reserve(self, allowed: float) -> float:
        """The error that is kept back for an unseen species that looks just like a known one.

        Few species have such a look-alike, so those withheld may by luck include none. That
        matters as far as one species could use up the error allowed.
        """
        return self.one_species * min(1, _LOOK_ALIKE * self.one_species / allowed)


def _scenarios(out_of_fold: OutOfFold, parameters: DecisionParameters) -> Iterator[_Scenario]:
    """Each setting with no unseen species, and with as many as are allowed for."""
    withheld = out_of_fold.usual() & ~out_of_fold.known
    species = len(np.unique(out_of_fold.cluster[withheld]))
    for fullest in (False, True):
        expecting = replace(parameters, unseen=parameters.unseen * fullest)
        doubt = 1 - confidences(out_of_fold.odds, out_of_fold.similarity, expecting)[0]
        unseen = float(expecting.unseen[0])
        for rows in out_of_fold.settings():
            own, weight = rows_of(out_of_fold, rows), np.zeros(len(rows))
            weight[rows] = own.weights(unseen) * np.where(own.known, 1, _UNSEEN_HARDER)
            yield _Scenario(
                weight=weight,
                doubt=doubt,
                cases_per_specimen=max(own.known.sum(), 1) / max(own.specimens, 1),
                one_species=unseen / (1 - unseen) / (species + 1) if species else 0.0,
                strangers=Origin.STRANGERS in own.origin,
                fullest=fullest,
            )


@dataclass(frozen=True)
class _RankSearch:
    """Finds thresholds on the `confidence` [n] at one rank."""

    out_of_fold: OutOfFold
    scenarios: list[_Scenario]
    depth: int
    confidence: Floats
    allowed: float
    caution: Caution

    def lowest_threshold(self, rows: Ints) -> float:
        """The lowest confidence at which these cases' error is allowed in every scenario."""
        cases, confidence = rows_of(self.out_of_fold, rows), self.confidence[rows]
        steps = np.unique(np.quantile(confidence, np.linspace(0, 1, _STEPS), method="lower"))
        step = np.searchsorted(steps, confidence, side="right") - 1
        wrong = cases.best[:, self.depth] != cases.truth[:, self.depth]
        passes = np.ones(len(steps), bool)
        for scenario in self.scenarios:
            doubt, weight = scenario.doubt[rows, self.depth], scenario.weight[rows]
            own = WeightedCases(step, doubt, wrong, cases.cluster, cases.specimen, weight)
            own = rows_of(own, weight > 0)
            error = own.error(len(steps), self.caution, scenario.cases_per_specimen)
            passes &= error + scenario.reserve(self.allowed) <= self.allowed
            # Unseen relatives help to show a rank safe, at their weight. Strangers ought to be
            # refused, so it is no fault that few of them are answered.
            if scenario.fullest and not scenario.strangers:
                passes &= own.specimens(len(steps)) * self.allowed >= _FEWEST_ANSWERED
        return float(steps[passes][0]) if passes.any() else NEVER_NAMED


def shortfalls(
    taxonomy: Taxonomy, promise: Promise, out_of_fold: OutOfFold, parameters: DecisionParameters
) -> list[str]:
    """Where `promise` could only be kept by not answering, and what would help."""
    if promise.threshold is not None:
        return ["A fixed threshold is in use, so the answers carry no promise."]
    rank, error = taxonomy.ranks[-1], f"{100 * promise.max_error:g}%"
    specimens, needed = out_of_fold.specimens, promise.specimens_needed
    if specimens < needed:
        return [
            f"An error of {error} takes about {needed} independent specimens to show, and the "
            f"{rank} was tested on {specimens}, so the model answers less. "
            f"Add {needed - specimens} or more, or allow a larger --max-error."
        ]
    silent = taxonomy.named[-1] & (parameters.thresholds[taxonomy.offsets[-2] :] >= NEVER_NAMED)
    if not silent.any():
        return []
    names = listing((taxonomy.names[-1][tip] for tip in np.flatnonzero(silent)), 5)
    which = f"No {rank} is ever" if silent.sum() == taxonomy.named[-1].sum() else f"{names}: never"
    return [
        f"{which} given as the answer, as testing could not show an error under "
        f"{error}. Add specimens, or allow a larger --max-error."
    ]
