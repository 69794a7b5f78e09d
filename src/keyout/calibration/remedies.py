"""What would make a model answer more, worked out from its out-of-fold predictions.

Another promise is simply tried on them. Other data can't be, so the predictions are changed as that
data would change them, and the figure is called extrapolated.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from keyout.arrays import Bools, Floats, Ints, concatenate, logit, rows_of, sigmoid
from keyout.calibration.decision import DecisionParameters
from keyout.calibration.out_of_fold import OutOfFold
from keyout.calibration.promise import Promise, fit_thresholds, replay
from keyout.errors import listing
from keyout.inputs.taxa.taxonomy import Taxonomy

_ENOUGH = 0.8
"""A model that names this share of the known specimens needs no remedy."""
_WORTH_SAYING = 0.02
_SHOWN = 2
_LARGER_ERRORS = (0.05, 0.1, 0.2, 0.3)
_ERRORS_LEFT = 2**-0.5
"""With twice the specimens. Learning curves commonly fall as the square root of their number."""
_FEWEST_MIX_UPS = 2
"""One mix-up may be chance, and doesn't make two species look-alikes."""
_LARGEST_GROUP = 4


@dataclass(frozen=True)
class Remedy:
    """A `sentence`, and the share of the known specimens that would be `answered`."""

    answered: float
    sentence: str


def best_remedies(
    taxonomy: Taxonomy, out_of_fold: OutOfFold, promise: Promise, parameters: DecisionParameters
) -> list[Remedy]:
    """The best two, best first; none if the model names most specimens already."""
    trials = _Trials(taxonomy, out_of_fold, promise, parameters)
    if promise.threshold is not None or not trials.counted.any() or trials.now >= _ENOUGH:
        return []
    remedies = [*trials.other_promises(), *trials.more_specimens(), *trials.a_taxonomy()]
    useful = [own for own in remedies if own.answered >= trials.now + _WORTH_SAYING]
    return sorted(useful, key=lambda own: -own.answered)[:_SHOWN]


@dataclass(frozen=True)
class _Trials:
    taxonomy: Taxonomy
    cases: OutOfFold
    promise: Promise
    parameters: DecisionParameters

    @property
    def counted(self) -> Bools:
        """[n]: the cases of known species, used as the training photos were."""
        truth = self.cases.truth[:, -1]
        return self.cases.usual() & self.cases.known & (truth >= 0) & self.taxonomy.species[truth]

    @property
    def now(self) -> float:
        return float(self._named(self.parameters, self.cases).mean())

    def other_promises(self) -> Iterator[Remedy]:
        if self.promise.unseen:
            share = self._share(replace(self.promise, unseen=0.0), self.cases)
            condition = "If every species that it will meet is among those trained on"
            yield Remedy(share, f"{condition}, --unseen 0 would name {self._against(share)}.")
        for error in (own for own in _LARGER_ERRORS if own > self.promise.max_error):
            share = self._share(replace(self.promise, max_error=error), self.cases)
            if share >= self.now + _WORTH_SAYING:
                yield Remedy(share, f"--max-error {error:g} would name {self._against(share)}.")
                break

    def more_specimens(self) -> Iterator[Remedy]:
        """Twice as many of each species that is named no more often than the average."""
        cases, names = self.cases, self.taxonomy.names[-1]
        truth, named = cases.truth[self.counted, -1], self._named(self.parameters, cases)
        tested = np.bincount(truth, minlength=len(names))
        lost = np.bincount(truth, ~named, minlength=len(names))
        weak = (tested > 0) & (lost * tested.sum() >= tested * lost.sum())
        helped = cases.known & (cases.truth[:, -1] >= 0) & weak[cases.truth[:, -1]]

        wrong = np.flatnonzero(helped & (cases.best[:, -1] != cases.truth[:, -1]))
        mended = np.zeros(len(helped), bool)
        mended[wrong] = np.diff(np.floor((1 - _ERRORS_LEFT) * np.arange(len(wrong) + 1))) > 0
        better = _with_fewer_errors(cases, mended, np.where(helped, _ERRORS_LEFT, 1.0))
        added = rows_of(better, helped)
        added = replace(
            added,
            cluster=added.cluster + cases.cluster.max() + 1,
            specimen=added.specimen + cases.specimen.max() + 1,
        )
        share = self._share(self.promise, concatenate([better, added]))
        worst = [names[tip] for tip in np.argsort(-lost, kind="stable") if weak[tip]]
        which = "each" if weak.sum() == np.count_nonzero(tested) else listing(worst, 5)
        figure = f"about {self._against(share)}"
        yield Remedy(share, f"Twice the specimens of {which} would name {figure} (extrapolated).")

    def a_taxonomy(self) -> Iterator[Remedy]:
        """As if the species that are taken for each other shared a genus, and none else did."""
        if len(self.taxonomy.ranks) > 1:
            return
        cases, names = self.cases, self.taxonomy.names[-1]
        truth, best = cases.truth[:, -1], cases.best[:, -1]
        wrong = cases.known & (truth >= 0) & (truth != best)
        mixed_up = self.counted & wrong & self.taxonomy.species[best]
        pairs = Counter(map(frozenset, zip(truth[mixed_up], best[mixed_up], strict=True)))
        common = [sorted(pair) for pair, count in pairs.most_common() if count >= _FEWEST_MIX_UPS]
        if not common:
            return
        group = _groups(common, len(names))
        mended = wrong & (group[truth] == group[best])
        # One error more is counted in each group, as these very errors chose the groups.
        errors, left = (
            np.bincount(group[best[rows]], minlength=len(names)) + 1
            for rows in (wrong, wrong & ~mended)
        )
        better = _with_fewer_errors(cases, mended, (left / errors)[group[best]])
        share, (one, other) = self._share(self.promise, better), common[0]
        yield Remedy(
            share,
            f"If look-alikes such as {names[one]} and {names[other]} share a genus or family, "
            f"--taxonomy would answer for about {self._against(share)}, some at that rank "
            "(extrapolated).",
        )

    def _named(self, parameters: DecisionParameters, cases: OutOfFold) -> Bools:
        """For each counted case. Any that `cases` has after the model's own are left out."""
        depth = replay(self.taxonomy, cases, parameters)[2][: len(self.counted)]
        named: Bools = depth[self.counted] == len(self.taxonomy.ranks) - 1
        return named

    def _share(self, promise: Promise, cases: OutOfFold) -> float:
        floor, platt = self.parameters.floor[0], self.parameters.platt
        parameters = fit_thresholds(self.taxonomy, cases, promise, floor, platt)
        return float(self._named(parameters, cases).mean())

    def _against(self, share: float) -> str:
        return f"{share:.0%} of the specimens instead of {self.now:.0%}"


def _groups(pairs: list[list[int]], count: int) -> Ints:
    """[count]: a group for each tip, joining the `pairs` in turn while the groups stay small."""
    group = np.arange(count)
    for pair in pairs:
        joined = np.isin(group, group[pair])
        if joined.sum() <= min(_LARGEST_GROUP, math.ceil(count / 2)):
            group[joined] = group[pair[0]]
    return group


def _with_fewer_errors(cases: OutOfFold, mended: Bools, doubt_left: Floats) -> OutOfFold:
    """With the `mended` cases [n] right, and each one's chance of an error times `doubt_left`."""
    doubt = sigmoid(-cases.odds_if_known) * doubt_left[:, None]
    return replace(
        cases,
        truth=np.where(mended[:, None], cases.best, cases.truth),
        odds_if_known=np.where(doubt_left[:, None] < 1, -logit(doubt), cases.odds_if_known),
    )
