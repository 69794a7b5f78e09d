"""Say why a model answers less than was hoped, and what would help."""

import numpy as np

from keyout.calibration.decision import DecisionParameters
from keyout.calibration.out_of_fold import OutOfFold
from keyout.calibration.promise import NEVER_NAMED, Promise
from keyout.errors import listing
from keyout.model.bundle import Question


def shortfalls(
    question: Question, promise: Promise, out_of_fold: OutOfFold, parameters: DecisionParameters
) -> list[str]:
    """Where `promise` could only be kept by not answering."""
    if question.caveat:
        return [question.caveat]
    if promise.threshold is not None:
        return ["A fixed threshold is in use, so the answers carry no promise."]
    taxonomy, rank = question.taxonomy, question.taxonomy.ranks[-1]
    specimens, needed = (
        len(np.unique(out_of_fold.specimen[out_of_fold.known])),
        promise.specimens_needed,
    )
    error = f"{100 * promise.max_error:g}%"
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
        f"{which} given as the answer, as the held-out photos could not show an error under "
        f"{error}. Add specimens, or allow a larger --max-error."
    ]
