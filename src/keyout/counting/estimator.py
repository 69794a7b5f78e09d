"""Counts with 95% intervals.

Labelled observations count for themselves. The rest are put in strata, by the model's best guess
and how sure it is. What a stratum holds is estimated from the model's probabilities and from the
checked sample in it, with the model worth a fixed number of checks: a Dirichlet prior. With few
checks that is the model's own estimate. With many it is the tally corrected by the sample's errors,
as in stratified prediction-powered inference, whatever the model's faults.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.special import expit, gammaln, softmax
from scipy.stats import nbinom

from keyout.arrays import Bools, Floats, Ints
from keyout.counting.mix import MixModel, Probabilities
from keyout.counting.survey import Survey
from keyout.inputs.taxa.taxonomy import BLANK

_TAIL = 0.025
# These were chosen on simulated surveys with other seeds than the benchmark's.
_BANDS = np.array([0.8])
"""The probabilities of the best guess at which one stratum ends and the next begins."""
_WORTH = 5.0
"""How many checks of a stratum the model's probabilities are expected to be worth."""
_WORTH_SPREAD, _STRATUM_SPREAD = 0.7, 1.5
"""The standard deviations of its logarithm, between surveys and between the strata of one."""
_MODEL_DOUBT = {0: 1.0, 50: 0.5}
"""By the checks made: the relative standard error of a taxon's expected losses and gains."""
_UNNOTICED = 0.3
"""Errors among a stratum's checks that the limits allow for, beyond those found or expected."""
_NOTABLE = 0.05
"""A taxon with this share of the observations is one that the precision is planned for."""


@dataclass(frozen=True)
class Counts:
    """One rank's counts, [groups, taxa + 1] each. The last column is of taxa that the model lacks.

    Attributes:
        seen: Those that a person labelled.
    """

    count: Floats
    low: Ints
    high: Ints
    seen: Ints


@dataclass(frozen=True)
class _Cells:
    """The unlabelled observations at one rank, by group and stratum: [cells] each.

    Attributes:
        guessed, anything: The means of their `Probabilities`, corrected by the sample.
        worth, checks: How many checks the model is worth there, and with the sample's added.
        stratum_size: The unlabelled observations of the stratum, in all groups.
    """

    group: Ints
    size: Ints
    guessed: csr_array
    anything: Floats
    worth: Floats
    checks: Floats
    stratum_size: Ints


class Estimator:
    """Counts one survey, in all or by any groups."""

    def __init__(self, survey: Survey) -> None:
        self._survey, self._everything = survey, np.zeros(len(survey), np.int64)
        self._model = MixModel.fit(survey)
        self._whole, unchecked = self._model.by_group(self._everything), self._model.unlabelled()
        band = _BANDS.searchsorted(unchecked.best)
        self._strata = survey.guesses.tips[:, 0] * (len(_BANDS) + 1) + band
        checked = survey.sampled & (survey.truth[:, -1] != BLANK)
        truth = self._survey.columns(-1)[checked]
        self._worth = _worth(unchecked, checked, self._strata, truth)
        self._doubt = np.interp(checked.sum(), list(_MODEL_DOUBT), list(_MODEL_DOUBT.values()))

    def counts(self, groups: Ints | None = None) -> list[Counts]:
        """For each rank. `groups` [n] are numbered from zero with no gaps."""
        ranks = range(len(self._survey.taxonomy.ranks))
        whole = [self._counts(self._whole, self._everything, depth) for depth in ranks]
        if groups is None or not groups.any():
            return whole
        own = self._model.by_group(groups)
        return [_adding_up(self._counts(own, groups, depth), whole[depth]) for depth in ranks]

    def more_to_check(self, precision: float) -> int:
        """How many more random checks bring the common species within `precision` of their counts.

        That supposes that the checks find about what is now expected.
        """
        depth = len(self._survey.taxonomy.ranks) - 1
        cells = self._cells(self._whole, self._everything, depth)
        count = self._counts(self._whole, self._everything, depth).count[0, :-1]
        named = count * self._survey.taxonomy.species
        common = (named > 0) & (named >= min(_NOTABLE * named.sum(), named.max()))
        fewest, most = 0, int(cells.size.sum())
        while fewest < most:
            more = (fewest + most) // 2
            _, below, above = self._unlabelled(cells, self._whole, depth, more / cells.size.sum())
            enough = ((below + above)[0, :-1] / 2 <= precision * count)[common].all()
            fewest, most = (fewest, more) if enough else (more + 1, most)
        return most

    def _counts(self, probabilities: Probabilities, groups: Ints, depth: int) -> Counts:
        labelled = self._survey.truth[:, depth] != BLANK
        shape = groups.max() + 1, self._lineage(depth).shape[1]
        seen = _tally(groups[labelled], self._survey.columns(depth)[labelled], shape).toarray()
        seen = seen.astype(np.int64)
        cells = self._cells(probabilities, groups, depth)
        mean, below, above = self._unlabelled(cells, probabilities, depth)
        most = np.bincount(groups[~labelled], minlength=shape[0])[:, None]
        low = np.minimum(np.rint(mean - below), np.floor(mean + 0.05)).clip(0)
        high = np.maximum(np.rint(mean + above), np.ceil(mean - 0.05)).clip(0, most)
        count = seen + mean.clip(low, high)
        return Counts(count, seen + low.astype(np.int64), seen + high.astype(np.int64), seen)

    def _cells(self, probabilities: Probabilities, groups: Ints, depth: int) -> _Cells:
        survey, strata = self._survey, self._strata
        labelled = survey.truth[:, depth] != BLANK
        # A label that stops higher up says more than the stratum's sample does.
        strata = np.where(
            (survey.truth != BLANK).any(axis=1) & ~labelled, len(self._worth) - 1, strata
        )
        rest, checked = np.flatnonzero(~labelled), labelled & survey.sampled
        lineage = self._lineage(depth)
        stratum_count, taxa = len(self._worth), lineage.shape[1]
        found = _tally(strata[checked], self._survey.columns(depth)[checked], (stratum_count, taxa))
        keys, cell, size = np.unique(
            groups[rest] * stratum_count + strata[rest], return_inverse=True, return_counts=True
        )
        group, stratum = np.divmod(keys, stratum_count)
        worth, made = self._worth[stratum], found.sum(axis=1)[stratum]
        checks = worth + made
        # What the sample found elsewhere says less of a site that has little of that taxon.
        local = (probabilities.shares @ lineage) / (self._whole.shares @ lineage)
        own = found[stratum].tocoo()
        weighed = own.data * local[group[own.row], own.col]
        weighed *= made[own.row] / np.bincount(own.row, weighed)[own.row]
        members = csr_array((1 / size[cell], (cell, rest)), (len(keys), len(survey)))
        guessed = diags_array(worth) @ members @ self._at_rank(probabilities, depth)
        guessed += csr_array((weighed, (own.row, own.col)), own.shape)
        return _Cells(
            group,
            size,
            csr_array(diags_array(1 / checks) @ guessed),
            worth / checks * (members @ probabilities.anything),
            worth,
            checks,
            np.bincount(strata[rest], minlength=stratum_count)[stratum],
        )

    def _unlabelled(
        self, cells: _Cells, probabilities: Probabilities, depth: int, planned: float = 0
    ) -> tuple[Floats, Floats, Floats]:
        """The expected counts [groups, taxa + 1], and how far below and above the truth may lie.

        A count is what is probably the taxon, less what is lost from that, plus what is gained
        from the rest. Those two are skewed, so each has its own limits, which are then added in
        quadrature. `planned` is the share of these observations that will be checked too.
        """
        mix, own = probabilities.mix @ self._lineage(depth), cells.guessed.tocoo()
        p, places = own.data.clip(0, 1), (cells.group[own.row], own.col)
        probable = p > 0.5

        def total(weights: Floats, values: Floats | Bools) -> Floats:
            return csr_array((weights[own.row] * values, places), mix.shape).toarray()

        def by_group(weights: Floats) -> Floats:
            return np.bincount(cells.group, weights, len(mix))[:, None].astype(float)

        def changes(weights: Floats, values: Floats | int = 1) -> Floats:
            """[2, groups, taxa + 1]: the weighted losses and gains."""
            gains = (
                total(weights, values * p * ~probable) + by_group(weights * cells.anything) * mix
            )
            return np.array([total(weights, values * (1 - p) * probable), gains])

        size, checks = cells.size * (1 - planned), cells.checks + planned * cells.stratum_size
        expected = changes(size)
        mean = total(size, probable) - expected[0] + expected[1]
        # The errors of a stratum go together, the more so the less of it was checked.
        together = 1 + (size - 1).clip(0) / (checks + 1)
        variance = changes(size * together, np.maximum(p, 1 - p))
        # Where the model's word is taken, it may be off in every stratum at once.
        variance += (self._doubt * changes(size * cells.worth / checks)) ** 2

        shares = mean + mean.mean(axis=1, keepdims=True) + 1e-9
        shares /= shares.sum(axis=1, keepdims=True)

        def unnoticed(weights: Floats) -> Floats:
            """The same for a kind of error that neither the model nor the sample has shown."""
            losses = total(weights, probable)
            return np.array([losses, (by_group(weights) - losses) * shares])

        rare = _UNNOTICED * (together - 1)
        least = _quantile(_TAIL, expected, variance)
        most = _quantile(
            1 - _TAIL, expected + unnoticed(rare), variance + unnoticed(rare * together)
        )
        fewer, more = (expected - least).clip(0), (most - expected).clip(0)
        return mean, np.hypot(more[0], fewer[1]), np.hypot(fewer[0], more[1])

    def _at_rank(self, probabilities: Probabilities, depth: int) -> csr_array:
        """[n, taxa + 1]. An unseen species may well be of the genus that was guessed."""
        guesses, lineage = self._survey.guesses, self._lineage(depth)
        guessed = probabilities.guessed @ lineage
        if depth == guesses.if_unseen.shape[1] - 1:
            return guessed
        unseen = probabilities.unseen
        moved, rows = unseen * expit(guesses.if_unseen[:, depth]), np.arange(len(unseen))
        best = self._survey.taxonomy.taxa[guesses.tips[:, 0], depth]
        lacked = np.full(len(rows), lineage.shape[1] - 1)
        gained, lost = (csr_array((moved, (rows, own)), guessed.shape) for own in (best, lacked))
        return guessed + gained - lost

    def _lineage(self, depth: int) -> csr_array:
        """[tips + 1, taxa + 1]: the taxon of each class."""
        taxa = self._survey.taxonomy.taxa[:, depth]
        taxa = np.append(taxa, taxa[-1] + 1)
        return _tally(np.arange(len(taxa)), taxa, (len(taxa), taxa[-1] + 1))


def _tally(rows: Ints, columns: Ints, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows)), (rows, columns)), shape)


def _worth(unchecked: Probabilities, checked: Bools, strata: Ints, truth: Ints) -> Floats:
    """[strata + 1]: how many checks the model is worth. Less, where the sample has proved it wrong.

    All the strata together say what is usual for this survey, and each may then depart from that.
    """
    rows, count = np.flatnonzero(checked), strata.max() + 2
    if not len(rows):
        return np.full(count, _WORTH)
    stratum = strata[rows]
    sizes = np.bincount(stratum, minlength=count)
    members = csr_array((1 / sizes[stratum], (stratum, rows)), (count, len(checked)))
    found = _tally(stratum, truth, (count, unchecked.guessed.shape[1])).tocoo()
    expected = (members @ unchecked.guessed)[found.row, found.col] + 1e-9
    expected += (members @ unchecked.anything)[found.row] * unchecked.mix[0, found.col]
    steps = np.linspace(-4, 4, 41)[:, None]
    worth = _WORTH * np.exp(steps)
    # [steps, strata]: the Dirichlet-multinomial log-likelihood of each worth.
    terms = gammaln(worth * expected + found.data) - gammaln(worth * expected)
    fit = terms @ _tally(np.arange(found.nnz), found.row, (found.nnz, count))
    fit -= gammaln(worth + sizes) - gammaln(worth)
    usual = softmax(fit.sum(axis=1) - (steps[:, 0] / _WORTH_SPREAD) ** 2 / 2) @ steps
    belief = softmax(fit - ((steps - usual) / _STRATUM_SPREAD) ** 2 / 2, axis=0)
    return np.asarray(1 / (belief / (worth + 1)).sum(axis=0) - 1)


def _quantile(level: float, mean: Floats, variance: Floats) -> Floats:
    """Of a negative binomial count."""
    found, possible = np.zeros(mean.shape), mean > _TAIL  # the rest are zero often enough
    p = mean[possible] / np.maximum(variance, 1.001 * mean)[possible]
    found[possible] = nbinom.ppf(level, mean[possible] * p / (1 - p), p)
    return found


def _adding_up(groups: Counts, whole: Counts) -> Counts:
    """With the groups' counts scaled to add up to the whole survey's, and to their own sizes."""
    guessed = groups.count - groups.seen
    sizes, totals = guessed.sum(axis=1, keepdims=True), whole.count - whole.seen
    for _ in range(20):
        guessed *= totals / guessed.sum(axis=0).clip(1e-12)
        guessed *= sizes / guessed.sum(axis=1, keepdims=True).clip(1e-12)
    count = groups.seen + guessed
    low = np.minimum(groups.low, np.floor(count + 0.05).astype(np.int64))
    high = np.maximum(groups.high, np.ceil(count - 0.05).astype(np.int64))
    return Counts(count.clip(low, high), low, high, groups.seen)
