"""Put the held-out scores through the decision, to see how each would have turned out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from keyout.arrays import Bools, Ints, concatenate, shared_weights
from keyout.assess.metrics import places
from keyout.calibration.confidence import Confidence, Outcomes, fit_confidence
from keyout.calibration.out_of_fold import (
    LONE_PHOTOS,
    NO_CONTEXT,
    STRANGERS,
    USUAL,
    OutOfFold,
    PredictionGroups,
)
from keyout.calibration.posterior import SIGNALS, Posterior, PosteriorModel
from keyout.heads.space import OF_THE_FIT
from keyout.inputs.labels.targets import Target
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.tasks.classification.cross_validation import FoldScores
from keyout.tasks.training_set import TrainingSet


@dataclass(frozen=True)
class Calibration:
    """The trials, and the confidence fitted to them.

    Attributes:
        validated: [trials], whether the fold had other photos of the trial's class.
        places: [trials, ranks], how many taxa were put ahead of the true one.
    """

    out_of_fold: OutOfFold
    witnesses: PredictionGroups
    validated: Bools
    places: Ints
    confidence: Confidence
    novelty: str


@dataclass(frozen=True)
class _Notes:
    validated: Bools
    places: Ints


def run_trials(
    training_set: TrainingSet,
    target: Target,
    held: Sequence[FoldScores],
    reader: PosteriorModel,
    floor: float,
    withheld: bool,
) -> Calibration:
    """Try every setting that the model may be used in. `withheld` says if species were."""
    taxonomy = target.taxonomy
    parts = [_nothing(len(taxonomy.ranks), len(reader.priors))]
    parts += [
        part for fold in held for part in _read_fold(training_set, target, fold, reader, floor)
    ]
    reading, witnesses, notes = (concatenate(records) for records in zip(*parts, strict=True))

    truth = taxonomy.truth[witnesses.label]
    # Where nothing is withheld, a class that its fold never saw is an error like any other.
    known = notes.validated if withheld else np.ones(len(truth), bool)
    # Where known and unseen trials come from different fits, a signal that describes the fit would
    # give away which is which, and be taken for a sign of novelty.
    same_fits = withheld and all(0 < np.mean(f.known[target.tips[f.rows]]) < 1 for f in held)
    usable = [same_fits or name not in OF_THE_FIT for name in SIGNALS]
    extra = witnesses.setting >= STRANGERS  # these test the thresholds, and teach nothing
    outcomes = Outcomes(
        p=reading.p,
        signals=reading.signals * np.array(usable),
        right=reading.best == truth,
        judged=(truth != BLANK) & ~extra[:, None],
        known=known,
        weight=shared_weights(3 * witnesses.specimen + known + 2 * extra),
        cluster=witnesses.label if withheld else witnesses.group,
        half_seen=not taxonomy.named[-1][~taxonomy.outside].all(),
    )
    confidence, odds, novelty = fit_confidence(outcomes, training_set.method.novelty)
    out_of_fold = OutOfFold.of(reading, odds, truth, known, witnesses)
    if not notes.validated.any():  # with nothing to vouch for, no threshold may ever be met
        out_of_fold = replace(out_of_fold, known=notes.validated)
    return Calibration(out_of_fold, witnesses, notes.validated, notes.places, confidence, novelty)


def _read_fold(
    training_set: TrainingSet,
    target: Target,
    fold: FoldScores,
    reader: PosteriorModel,
    floor: float,
) -> Iterator[tuple[Posterior, PredictionGroups, _Notes]]:
    settings = [USUAL]
    if training_set.observations.max() + 1 < len(training_set.observations):
        settings.append(LONE_PHOTOS)
    if any(reader.prior_weights) or fold.bare_scores is not fold.scores:
        settings.append(NO_CONTEXT)
    reader = replace(reader, priors=fold.priors)
    groups, specimens = training_set.grouping.groups, training_set.grouping.specimens
    for setting in settings:
        for evidence, rows in fold.evidence(training_set, setting):
            reading = reader(evidence, floor)
            tips = (target.tips if setting == LONE_PHOTOS else target.shown)[rows]
            ahead = places(target.taxonomy, reading, target.taxonomy.truth[tips])
            uses = np.full(len(rows), setting + STRANGERS * fold.strangers)
            witnesses = PredictionGroups(rows, tips, groups[rows], specimens[rows], uses)
            yield reading.brief(), witnesses, _Notes(fold.known[tips], ahead)


def _nothing(ranks: int, columns: int) -> tuple[Posterior, PredictionGroups, _Notes]:
    """No trials, in the right shapes: what is left when the photos can't be split at all."""
    taxa, none = np.zeros((0, ranks), np.int64), np.zeros(0, np.int64)
    widths = 0, ranks, len(SIGNALS), columns
    probabilities, p, signals, fit = (np.zeros((0, width), np.float32) for width in widths)
    return (
        Posterior(probabilities, taxa, p, signals, fit),
        PredictionGroups(*[none] * 5),
        _Notes(none > 0, taxa),
    )
