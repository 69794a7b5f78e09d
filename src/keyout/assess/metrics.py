"""Single figures."""

import math

import numpy as np

from keyout.arrays import Bools, Floats, Ints, pick, run_sums
from keyout.calibration.posterior import Posterior
from keyout.inputs.taxa.taxonomy import Taxonomy

_MOST_STANDARD_ERRORS = 3.0
"""With two or three groups a t test asks for more, and would call even a fine model guessing."""


def places(taxonomy: Taxonomy, reading: Posterior, truth: Ints) -> Ints:
    """[n, ranks]: how many taxa come before the true one. The best guess always comes first."""
    ahead = np.zeros(truth.shape, np.int64)
    for depth, (bounds, named) in enumerate(zip(taxonomy.bounds, taxonomy.named, strict=True)):
        p = run_sums(reading.probabilities, bounds) * named
        p[np.arange(len(p)), reading.best[:, depth]] = 2
        ahead[:, depth] = np.sum(p >= pick(p, truth[:, depth].clip(0))[:, None], axis=1) - 1
    return ahead


def macro_f1(truth: Ints, guesses: Ints) -> float:
    """The mean F1 of the classes that occur in `truth`."""
    count = max(truth.max(), guesses.max()) + 1
    hits, real, named = (
        np.bincount(a, minlength=count) for a in (truth[truth == guesses], truth, guesses)
    )
    return float(np.mean(2 * hits[real > 0] / (real + named)[real > 0]))


def average_precision(scores: Floats, positive: Bools) -> float:
    """The mean, over positives, of the precision among everything that scores at least as high."""
    every, own = np.sort(-scores), np.sort(-scores[positive])
    return float(np.mean(np.searchsorted(own, own, "right") / np.searchsorted(every, own, "right")))


def mean_average_precision(scores: Floats, labels: Floats) -> float:
    """Over the columns of 0/1 `labels` that have a 1. A NaN in either array is left out."""
    judged = ~np.isnan(scores + labels)
    columns = [
        (s[rows], own[rows] == 1) for s, own, rows in zip(scores.T, labels.T, judged.T, strict=True)
    ]
    return float(np.mean([average_precision(*column) for column in columns if column[1].any()]))


def interval(hits: Bools, groups: Ints) -> tuple[float, float]:
    """Wilson's 95% interval for a share, on the number of rows that their groups are worth."""
    share, count = float(hits.mean()), len(np.unique(groups))
    error, t = _standard_error(hits.astype(float), groups)
    n = min(len(hits), share * (1 - share) / error**2) if error > 1e-9 else count
    z = t if error > 1e-9 else 1.96
    centre, scale = share + z**2 / (2 * n), 1 + z**2 / n
    reach = z * math.sqrt(share * (1 - share) / n + z**2 / (4 * n**2))
    return max(0.0, (centre - reach) / scale), min(1.0, (centre + reach) / scale)


def surely_positive(differences: Floats, groups: Ints) -> bool:
    """Whether a mean of paired differences is above zero beyond chance."""
    error, t = _standard_error(differences, groups)
    return bool(differences.mean() > min(t, _MOST_STANDARD_ERRORS) * error)


def _standard_error(values: Floats, groups: Ints) -> tuple[float, float]:
    """Of a mean of values that are alike within groups, with the multiple that spans 95%."""
    from scipy.special import stdtrit  # slow to import, and identifying measures nothing

    sums = np.bincount(np.unique(groups, return_inverse=True)[1], values - values.mean())
    freedom = max(len(sums) - 1, 1)
    error = math.sqrt(sums @ sums * len(sums) / freedom) / len(values)
    return error, float(stdtrit(freedom, 0.975))
