"""Each observation's probabilities under the survey's own mix of species.

A model is calibrated on its training photos' mix. Where trout outnumber chub fifty to one, a fish
that looks like either is a trout. The mix is fitted by expectation-maximisation, as in Saerens and
others (2002). Every array of classes here has the tips and then one more, for unseen species.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from keyout.arrays import Floats, Ints, rows_of
from keyout.counting.survey import Guesses, HeldOut, Survey
from keyout.inputs.taxa.taxonomy import BLANK

# These were chosen on simulated surveys with other seeds than the benchmark's.
_SOFTEN = 0.5
"""The power of the runners-up's probabilities, which the head makes too unequal."""
_ANY_OTHER = 0.1
"""The share of a wrong guess's probability that any species may have, however unlikely it looks."""
_CONFUSION = 0.1
"""What one held-out confusion adds to a runner-up's share of that probability."""
_PRIOR = 0.5
"""Observations of each species that the mix starts with."""
_UNSEEN_PRIOR = 10.0
"""What the expected share of unseen species is worth, in observations."""
_GROUP_PRIOR = 10.0
"""What the whole survey's mix is worth to a site's or a week's, in observations."""
_SPREAD = np.array([0.3, 0.7, 0.3, 0.7])
"""How far a sample is expected to move the slope and the offset of each of the two log-odds."""
_ROUNDS = 15
_MOST_FITTED = 20_000
"""Checked observations to recalibrate on. Four numbers need no more."""


@dataclass(frozen=True)
class Likelihoods:
    """How well each class explains each observation's photos.

    Attributes:
        classes: [n, few + 1], the guesses and then the class of unseen species.
        values: [n, few + 1], for those.
        flat: [n], what every known species gets on top of that.
    """

    classes: Ints
    values: Floats
    flat: Floats


@dataclass(frozen=True)
class Probabilities:
    """Observation i's probabilities are `guessed[i] + anything[i] * mix[group of i]`.

    Attributes:
        guessed: [n, classes], sparse; `best` and `unseen` [n] are two of its entries.
        anything: [n], the probability of a known species that the photos don't point to.
        mix: [groups, classes], how that is shared out. Its last column is zero.
        shares: [groups, classes], each group's mix with the unseen species in it.
    """

    guessed: csr_array
    best: Floats
    unseen: Floats
    anything: Floats
    mix: Floats
    shares: Floats


@dataclass(frozen=True)
class MixModel:
    """The model's likelihoods, fitted to one survey.

    Attributes:
        mix: [classes], the whole survey's shares.
    """

    survey: Survey
    likelihoods: Likelihoods
    mix: Floats

    @classmethod
    def fit(cls, survey: Survey) -> "MixModel":
        """Fit the mix, and recalibrate the model on the random sample if there is one."""
        guesses, held_out, tips = survey.guesses, survey.held_out, len(survey.taxonomy.tips)
        prior = np.append(np.full(tips, _PRIOR), _PRIOR + _UNSEEN_PRIOR * held_out.unseen)
        everything, runners_up = np.zeros(len(survey), np.int64), _runners_up(guesses, held_out)
        likelihoods = _likelihoods(guesses, runners_up, held_out, np.zeros(4))
        totals = _fit_totals(_labelled(likelihoods, survey), everything, prior)[0]
        mix = totals / totals.sum()
        checked = np.flatnonzero(survey.sampled & (survey.truth[:, -1] != BLANK))[:_MOST_FITTED]
        if len(checked):
            change = _recalibration(survey, checked, runners_up[checked], mix)
            likelihoods = _likelihoods(guesses, runners_up, held_out, change)
        return cls(survey, likelihoods, mix)

    def unlabelled(self) -> Probabilities:
        """The probabilities that each observation would have without its label."""
        everything = np.zeros(len(self.survey), np.int64)
        return _probabilities(self.likelihoods, everything, self.mix[None])

    def by_group(self, groups: Ints) -> Probabilities:
        """The probabilities when each of the `groups` [n] has its own mix, near the whole's."""
        likelihoods, totals = _labelled(self.likelihoods, self.survey), self.mix[None]
        if groups.any():
            totals = _fit_totals(likelihoods, groups, _GROUP_PRIOR * self.mix)
        return _probabilities(likelihoods, groups, totals)


def _fit_totals(likelihoods: Likelihoods, groups: Ints, prior: Floats) -> Floats:
    """[groups, classes]: the observations of each class, with `prior` [classes] more."""
    shape, flat = (groups.max() + 1, len(prior)), likelihoods.flat
    columns = likelihoods.classes + groups[:, None] * len(prior)
    looks = _sparse(likelihoods.values, columns, shape[0] * shape[1])
    is_known, totals = np.arange(len(prior)) < len(prior) - 1, np.broadcast_to(prior, shape)
    for _ in range(_ROUNDS):
        weight = 1 / (looks @ totals.ravel() + flat * (totals @ is_known)[groups])
        anything = np.outer(np.bincount(groups, weight * flat), is_known)
        totals = prior + totals * ((weight @ looks).reshape(shape) + anything)
    return totals


def _probabilities(likelihoods: Likelihoods, groups: Ints, totals: Floats) -> Probabilities:
    known = totals * (np.arange(totals.shape[1]) < totals.shape[1] - 1)
    guessed = likelihoods.values * totals[groups[:, None], likelihoods.classes]
    anything = likelihoods.flat * known.sum(axis=1)[groups]
    every = guessed.sum(axis=1) + anything
    guessed /= every[:, None]
    return Probabilities(
        _sparse(guessed, likelihoods.classes, totals.shape[1]),
        guessed[:, 0],
        guessed[:, -1],
        anything / every,
        known / known.sum(axis=1, keepdims=True),
        totals / totals.sum(axis=1, keepdims=True),
    )


def _sparse(values: Floats, columns: Ints, width: int) -> csr_array:
    starts = np.arange(len(values) + 1) * values.shape[1]
    return csr_array((values.flatten(), columns.flatten(), starts), (len(values), width))


def _runners_up(guesses: Guesses, held_out: HeldOut) -> Floats:
    """[n, few - 1]: how likely each is if the best guess is wrong, with the held-out confusions."""
    tips, others = len(held_out.shares), guesses.tips[:, 1:]
    if not others.size:
        return np.zeros(others.shape)
    own = (guesses.p[:, 1:].astype(float) + 1e-30) ** _SOFTEN
    times = csr_array((held_out.times, held_out.confused.T), (tips, tips))
    confused = times[guesses.tips[:, 0].repeat(others.shape[1]), others.ravel()]
    shares = own / own.sum(axis=1, keepdims=True) + _CONFUSION * confused.reshape(others.shape)
    return shares / shares.sum(axis=1, keepdims=True)


def _likelihoods(
    guesses: Guesses, runners_up: Floats, held_out: HeldOut, change: Floats
) -> Likelihoods:
    """`change` [4] is added to the slope and the offset of `right`, and to those of `known`."""
    right = expit(guesses.right.clip(-8, 8) * (1 + change[0]) + change[1])
    known = expit(guesses.known.astype(float) * (1 + change[2]) + change[3])
    wrong = known * (1 - right)
    named = np.column_stack([known * right, (1 - _ANY_OTHER) * wrong[:, None] * runners_up])
    return Likelihoods(
        np.column_stack([guesses.tips, np.full(len(known), len(held_out.shares))]),
        np.column_stack([named / held_out.shares[guesses.tips], 1 - known + 1e-12]),
        _ANY_OTHER * wrong,
    )


def _labelled(likelihoods: Likelihoods, survey: Survey) -> Likelihoods:
    """A sampled label settles its observation, and one that stops at a genus narrows it down."""
    classes, values, flat = (own.copy() for own in vars(likelihoods).values())
    truth = survey.truth
    vague = np.flatnonzero((truth[:, -1] == BLANK) & (truth != BLANK).any(axis=1))
    lineages = survey.taxonomy.taxa[classes[vague, :-1]]
    values[vague, :-1] *= ((lineages == truth[vague, None]) | (truth[vague, None] == BLANK)).all(2)
    settled = survey.sampled & (truth[:, -1] != BLANK)
    classes[settled, 0] = survey.columns(-1)[settled]
    values[settled] = np.arange(values.shape[1]) == 0
    flat[vague], flat[settled] = 0, 0
    return Likelihoods(classes, values, flat)


def _recalibration(survey: Survey, checked: Ints, runners_up: Floats, mix: Floats) -> Floats:
    """The change [4] that best predicts the sample's labels, held near none."""
    guesses, truth = rows_of(survey.guesses, checked), survey.columns(-1)[checked]
    is_known = truth < len(mix) - 1

    def loss(change: Floats) -> float:
        own = _likelihoods(guesses, runners_up, survey.held_out, change)
        joint = own.values * mix[own.classes]
        true = (joint * (own.classes == truth[:, None])).sum(1) + own.flat * mix[truth] * is_known
        every = joint.sum(axis=1) + own.flat * mix[:-1].sum()
        return float(0.5 * np.sum((change / _SPREAD) ** 2) - np.log(true / every + 1e-4).sum())

    return np.asarray(minimize(loss, np.zeros(4), method="L-BFGS-B", tol=1e-5).x)
