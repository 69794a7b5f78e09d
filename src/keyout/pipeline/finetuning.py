"""Fine-tuning's place in training: which photos it may see, so that the rest can calibrate."""

from dataclasses import replace
from typing import Any

import numpy as np

from keyout.arrays import Bools, Ints
from keyout.finetune.tuner import TuningResult, TuningSet, tune
from keyout.inputs.splits.assignment import deal_shares
from keyout.inputs.splits.folds import FEWEST_TO_WITHHOLD
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.pipeline.preparation import TrainingInput, TrainSettings

# A share of the photos, and the number beyond which more would hardly steady the figures.
_CALIBRATING, _STOPPING = (0.2, 5000), (0.12, 2000)
_FEW_WITNESSES, _MOST_CALIBRATING = 150, 0.35
_WITHHELD_SPECIES = 0.12, 2, 300
"""The share of the species that tuning never sees, and their least and greatest number."""


def fine_tune(
    training_input: TrainingInput, settings: TrainSettings
) -> tuple[TrainingInput, dict[str, Any]]:
    """The photos through the tuned encoders, unless the frozen ones won; and the figures.

    A network is far surer of the photos and species that it was tuned on than of new ones, so only
    those that it never saw may calibrate.
    """
    training_set = training_input.training_set
    every = np.ones(len(training_set.vectors), bool)
    fitted = every & training_set.eligible.fitted
    # A small set gives more of itself, as few witnesses could vouch for hardly any answer.
    share = np.clip(_FEW_WITNESSES / fitted.sum(), _CALIBRATING[0], _MOST_CALIBRATING)
    calibrating = _share(training_input, fitted, (float(share), _CALIBRATING[1]))
    withheld = _withheld(training_input)
    shown = ~withheld & training_set.eligible.shows_subject
    tuned = tune_on(training_input, settings, shown & fitted & ~calibrating, shown & ~fitted)
    if not tuned.encoders:
        return training_input, tuned.figures
    training_input = training_input.seen_through(tuned.encoders, settings.device_options)
    fair = training_set.eligible.withheld
    description = (
        f"The figures are for the {np.sum(calibrating & fair):,} photos that fine-tuning never saw."
    )
    training_set = replace(
        training_input.training_set,
        grouping=replace(training_set.grouping, description=description),
        eligible=replace(
            training_set.eligible, tested=calibrating & fair, withheld=withheld & fair
        ),
        folds=(),
    )
    return replace(training_input, training_set=training_set), tuned.figures


def tune_on(
    training_input: TrainingInput, settings: TrainSettings, rows: Bools, validation: Bools
) -> TuningResult:
    """Tune on `rows` [n]. If `validation` [n] marks none, a share of them serves for it."""
    labels = training_input.labels
    labelled = labels.labelled
    if not (validation & labelled).any():
        validation = _share(training_input, rows, _STOPPING)
    taught, held = (np.flatnonzero(own & labelled) for own in (rows & ~validation, validation))
    work = TuningSet(training_input.dataset.sources, training_input.digests, labels, taught, held)
    requests, seed = settings.requests(labels), settings.training.seed
    return tune(requests, work, settings.tuning, settings.method, seed)


def _share(training_input: TrainingInput, among: Bools, size: tuple[float, int]) -> Bools:
    """[n]: whole groups of the rows `among`, with every label in step."""
    rows, training_set = np.flatnonzero(among), training_input.training_set
    share, chosen = min(size[0], size[1] / max(len(rows), 1)), np.zeros(len(among), bool)
    if len(rows):
        groups = training_set.grouping.groups[rows]
        dealt = deal_shares(
            *training_input.labels.strata(rows), groups, (1 - share, share), training_set.rng()
        )
        chosen[rows] = dealt == 1
    return chosen


def _withheld(training_input: TrainingInput) -> Bools:
    """[n]: the photos of the species that will stand for unseen ones."""
    targets, training_set = training_input.labels.targets, training_input.training_set
    if not targets or targets[0].taxonomy.is_trait:
        return np.zeros(len(training_set.vectors), bool)
    tips: Ints = targets[0].tips
    species = np.flatnonzero(targets[0].taxonomy.species)
    share, least, most = _WITHHELD_SPECIES
    count = np.clip(round(share * len(species)), least, most) * (len(species) >= FEWEST_TO_WITHHOLD)
    return np.isin(tips, training_set.rng().choice(species, count, replace=False)) & (tips != BLANK)
