"""Notice when a batch is not what the promise was made for."""

import math

import numpy as np

from keyout.arrays import Floats
from keyout.calibration.out_of_fold import OutOfFold
from keyout.calibration.promise import Promise

_FEWEST = 10
_STANDARD_ERRORS = 3.0
_LOW_QUANTILE, _TOO_MANY_LOW = 0.1, 0.3
"""A batch is unlike the training photos if 30% of it is as remote as their remotest tenth."""


def batch_warnings(
    out_of_fold: OutOfFold, promise: Promise, similarity: Floats, odds: Floats
) -> list[str]:
    """Compare a batch's `similarity` [n] and `Odds.known` [n] with those of the held-out photos.

    Known species at a new place look just as unseen species do, and only labels tell which it is.
    So a warning names both causes, with the remedy for each.
    """
    usual = out_of_fold.usual()
    known, unseen = usual & out_of_fold.known, usual & ~out_of_fold.known
    if len(similarity) < _FEWEST or known.sum() < _FEWEST:
        return []
    noise = _STANDARD_ERRORS * math.sqrt(1 / len(similarity) + 1 / known.sum())
    low = float(np.mean(similarity < np.quantile(out_of_fold.similarity[known], _LOW_QUANTILE)))
    warning = (
        "Many of these photos look unlike the training photos, so the promise may not hold. If "
        "the place, camera or season is new, label some of them and run keyout calibrate."
    )
    if unseen.sum() >= _FEWEST:
        # The share of a mixture follows from how often it, and each of its parts, looks novel.
        novel = [
            np.mean(values < 0)
            for values in (odds, out_of_fold.odds_known[known], out_of_fold.odds_known[unseen])
        ]
        gap = max(float(novel[2] - novel[1]), 1e-3)
        share = (novel[0] - novel[1]) / gap
        if share - noise * math.sqrt(max(novel[1] * (1 - novel[1]), 0.05)) / gap > promise.unseen:
            return [
                f"{warning} If none of those is new, the cause may be species that the model never "
                f"saw: identify them again with --unseen {min(math.ceil(share * 10) / 10, 0.9)}."
            ]
    return [warning] if low > max(_TOO_MANY_LOW, _LOW_QUANTILE + noise * 0.3) else []
