"""Put the folds' scores through the decision, and fit its confidence and its thresholds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from keyout.arrays import Bools, Floats, Ints, concatenate, shared_weights
from keyout.assess.metrics import places
from keyout.calibration.candidates import labelled_merits
from keyout.calibration.confidence import Outcomes, fit_confidence
from keyout.calibration.decision import Decision, DecisionParameters
from keyout.calibration.empty_frames import EmptyFrames
from keyout.calibration.mixed import split_mixed
from keyout.calibration.out_of_fold import Cases, Merits, Origin, OutOfFold, Use
from keyout.calibration.posterior import SIGNALS, Evidence, Posterior, PosteriorModel
from keyout.calibration.promise import Promise, fit_thresholds
from keyout.heads.space import OF_THE_FIT
from keyout.inputs.labels.targets import Target
from keyout.inputs.splits.numberings import choose
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.tasks.classification.cross_validation import FoldScores
from keyout.tasks.training_set import TrainingSet


@dataclass(frozen=True)
class LabelledCases(Merits, Cases):
    """Cases with their labels.

    Attributes:
        tips: [n], the true class.
        validated: [n], whether the fold had other photos of that class.
        places: [n, ranks], how many taxa were put ahead of the true one.
        presence: [n], the finder's highest in each; 1 if there is no finder.
    """

    tips: Ints
    validated: Bools
    places: Ints
    presence: Floats


@dataclass(frozen=True)
class Calibration:
    """A fitted decision with its thresholds, and the `cases` and predictions that set them."""

    decision: Decision
    parameters: DecisionParameters
    novelty: str
    cases: LabelledCases
    out_of_fold: OutOfFold


@dataclass(frozen=True)
class Calibrator:
    """Calibrates one target. `withheld` says whether the folds withhold species."""

    training_set: TrainingSet
    target: Target
    folds: Sequence[FoldScores]
    model: PosteriorModel
    floor: float
    withheld: bool

    def __call__(self, promise: Promise) -> Calibration:
        """Calibrate for every use that the model may be put to.

        Whether an observation is split between species depends on the calibration itself. So a
        first one settles that, and the second is of the predictions as `identify` makes them.
        """
        posterior, cases = self._predict(None)
        first = self._fit(posterior, cases, promise)
        if self.target.taxonomy.is_trait or Use.LONE_PHOTOS not in cases.use:
            return first
        split, cases = self._predict(first)
        return first if np.array_equal(split.p, posterior.p) else self._fit(split, cases, promise)

    def _predict(self, splitter: Calibration | None) -> tuple[Posterior, LabelledCases]:
        parts = [_no_cases(len(self.target.taxonomy.ranks), len(self.model.priors))]
        parts += [part for fold in self.folds for part in self._predict_fold(fold, splitter)]
        posteriors, cases = zip(*parts, strict=True)
        return concatenate(posteriors), concatenate(cases)

    def _predict_fold(
        self, fold: FoldScores, splitter: Calibration | None
    ) -> Iterator[tuple[Posterior, LabelledCases]]:
        training_set, target, taxonomy = self.training_set, self.target, self.target.taxonomy
        uses = [Use.USUAL]
        if training_set.observations.max() + 1 < len(training_set.observations):
            uses.append(Use.LONE_PHOTOS)
        if any(self.model.prior_weights) or fold.bare_scores is not fold.scores:
            uses.append(Use.NO_CONTEXT)
        model = replace(self.model, priors=fold.priors)
        for use in uses:
            for evidence, rows in fold.evidence(training_set, use):
                if splitter and use != Use.LONE_PHOTOS:
                    decision = replace(splitter.decision, posterior=model)
                    evidence = _main_species(evidence, decision, splitter.parameters)
                posterior = model(evidence, self.floor)
                tips = (target.tips if use == Use.LONE_PHOTOS else target.shown)[rows]
                cases = LabelledCases(
                    row=rows,
                    group=training_set.grouping.groups[rows],
                    specimen=training_set.grouping.specimens[rows],
                    use=np.full(len(rows), use),
                    origin=np.full(len(rows), Origin.STRANGERS if fold.strangers else Origin.FOLDS),
                    **vars(labelled_merits(taxonomy, posterior, tips)),
                    tips=tips,
                    validated=fold.known[tips],
                    places=places(taxonomy, posterior, taxonomy.truth[tips]),
                    presence=np.ones(len(rows))
                    if evidence.presence is None
                    else evidence.best_presence,
                )
                yield posterior.brief(), cases

    def _empty_frames(self, cases: LabelledCases) -> tuple[EmptyFrames | None, LabelledCases]:
        """The rule for what the finder calls empty, if there is a finder; and the cases under it.

        That rule learns nothing of how an empty frame looks. So each is a test of it, however like
        the others, and whether or not its fold had any.
        """
        if self.training_set.presence is None:
            return None, cases
        taxonomy, usual = self.target.taxonomy, (cases.use == Use.USUAL) & cases.validated
        blank = taxonomy.blank[cases.tips]
        cases = replace(
            cases,
            validated=cases.validated | blank,
            specimen=choose(blank, self.training_set.observations[cases.row], cases.specimen),
        )
        usual |= blank & (cases.use == Use.USUAL)
        return EmptyFrames.fit(taxonomy, cases.presence[usual], blank[usual]), cases

    def _fit(self, posterior: Posterior, cases: LabelledCases, promise: Promise) -> Calibration:
        taxonomy = self.target.taxonomy
        truth = taxonomy.truth[cases.tips]
        empty_frames, cases = self._empty_frames(cases)
        empty = (
            empty_frames.odds(cases.presence) > 0 if empty_frames else np.zeros(len(truth), bool)
        )
        # Where nothing is withheld, a class that its fold never saw is an error like any other.
        known = cases.validated if self.withheld else np.ones(len(truth), bool)
        # With few classes, a signal that describes the nearest of them would merely name it.
        usable = [self.withheld or name not in OF_THE_FIT for name in SIGNALS]
        strangers = cases.origin == Origin.STRANGERS  # these test the thresholds, and teach nothing
        # A specimen counts once, and equally in each use, however many lone photos it has.
        alike = np.ravel_multi_index(
            (cases.specimen, known, strangers, cases.use), (len(self.target.tips), 2, 2, len(Use))
        )
        outcomes = Outcomes(
            p=posterior.p,
            signals=posterior.signals * np.array(usable),
            right=posterior.best == truth,
            judged=(truth != BLANK) & ~(strangers | empty)[:, None],
            known=known,
            weight=shared_weights(alike) / max(len(np.unique(cases.use)), 1),
            cluster=np.where(known, cases.group, -1 - cases.tips),
            half_seen=taxonomy.has_vague_labels,
        )
        confidence, odds, novelty = fit_confidence(outcomes, self.training_set.method.novelty)
        if empty_frames:
            posterior, odds = empty_frames(posterior, odds, cases.presence)
        out_of_fold = OutOfFold.of(cases, posterior, odds, truth, known, cases.tips, cases)
        if not cases.validated.any():  # with nothing to vouch for, no threshold may ever be met
            out_of_fold = replace(out_of_fold, known=cases.validated)
        unscaled = np.array([[1.0], [0.0]]).repeat(len(taxonomy.ranks), axis=1)
        parameters = fit_thresholds(taxonomy, out_of_fold, promise, self.floor, unscaled)
        decision = Decision(self.model, confidence, empty_frames)
        return Calibration(decision, parameters, novelty, cases, out_of_fold)


def _main_species(
    evidence: Evidence, decision: Decision, parameters: DecisionParameters
) -> Evidence:
    """With each mixed observation cut down to the photos that it is answered from."""
    frames = concatenate([decision(own, parameters).brief() for own in evidence.each_photo()])
    members, taxonomy = evidence.members, decision.posterior.taxonomy
    records = split_mixed(taxonomy, members, members.argmax(axis=0), frames)
    return replace(evidence, members=records.members[records.main])


def _no_cases(ranks: int, columns: int) -> tuple[Posterior, LabelledCases]:
    """No predictions, in the right shapes: what is left when the photos can't be split at all."""
    taxa, none = np.zeros((0, ranks), np.int64), np.zeros(0, np.int64)
    widths = 0, ranks, len(SIGNALS), columns
    probabilities, p, signals, fit = (np.zeros((0, width), np.float32) for width in widths)
    real = np.zeros(0, np.float32)
    cases = LabelledCases(none, none, none, none, none, real, real, none, none > 0, taxa, real)
    return Posterior(probabilities, taxa, p, signals, fit), cases
