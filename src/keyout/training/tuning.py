"""Fine-tuning's place in training: which photos it may see, so that the rest can calibrate."""

from dataclasses import replace
from typing import Any

import numpy as np

from keyout.arrays import Bools, Ints
from keyout.data.folds import FEWEST_TO_WITHHOLD
from keyout.data.splits import deal_shares
from keyout.data.taxonomy import BLANK
from keyout.finetune.tuner import TuningResult, TuningSet, tune
from keyout.training.material import Roles
from keyout.training.preparation import Prepared, Settings

# A share of the photos, and the number beyond which more would hardly steady the figures.
_CALIBRATING, _STOPPING = (0.2, 5000), (0.12, 2000)
_FEW_WITNESSES, _MOST_CALIBRATING = 150, 0.35
_WITHHELD_SPECIES = 0.12, 2, 300
"""The share of the species that tuning never sees, and their least and greatest number."""


def fine_tune(prepared: Prepared, settings: Settings) -> tuple[Prepared, dict[str, Any]]:
    """The photos through the tuned encoders, unless the frozen ones won; and the figures.

    A network is far surer of the photos and species that it was tuned on than of new ones, so only
    those that it never saw may calibrate.
    """
    material = prepared.material
    every = np.ones(len(material.vectors), bool)
    fitted = every & material.roles.fitted
    # A small set gives more of itself, as few witnesses could vouch for hardly any answer.
    share = np.clip(_FEW_WITNESSES / fitted.sum(), _CALIBRATING[0], _MOST_CALIBRATING)
    calibrating = _share(prepared, fitted, (float(share), _CALIBRATING[1]))
    withheld = _withheld(prepared)
    tuned = tune_on(prepared, settings, fitted & ~calibrating & ~withheld, ~fitted & ~withheld)
    if not tuned.encoders:
        return prepared, tuned.figures
    prepared = prepared.seen_through(tuned.encoders, settings.running)
    fair = material.roles.withheld
    description = (
        f"The figures are for the {np.sum(calibrating & fair):,} photos that fine-tuning never saw."
    )
    material = replace(
        prepared.material,
        grouping=replace(material.grouping, description=description),
        roles=Roles(fitted, calibrating & fair, withheld & fair),
        folds=(),
    )
    return replace(prepared, material=material), tuned.figures


def tune_on(prepared: Prepared, settings: Settings, rows: Bools, validation: Bools) -> TuningResult:
    """Tune on `rows` [n]. If `validation` [n] marks none, a share of them serves for it."""
    labels = prepared.labels
    labelled = labels.labelled
    if not (validation & labelled).any():
        validation = _share(prepared, rows, _STOPPING)
    taught, held = (np.flatnonzero(own & labelled) for own in (rows & ~validation, validation))
    work = TuningSet(prepared.dataset.sources, prepared.digests, labels, taught, held)
    requests, seed = settings.requests(labels), settings.training.seed
    return tune(requests, work, settings.tuning, settings.method, seed)


def _share(prepared: Prepared, among: Bools, size: tuple[float, int]) -> Bools:
    """[n]: whole groups of the rows `among`, with every label in step."""
    rows, material = np.flatnonzero(among), prepared.material
    share, chosen = min(size[0], size[1] / max(len(rows), 1)), np.zeros(len(among), bool)
    if len(rows):
        groups = material.grouping.groups[rows]
        dealt = deal_shares(
            *prepared.labels.strata(rows), groups, (1 - share, share), material.rng()
        )
        chosen[rows] = dealt == 1
    return chosen


def _withheld(prepared: Prepared) -> Bools:
    """[n]: the photos of the species that will stand for unseen ones."""
    targets, material = prepared.labels.targets, prepared.material
    if not targets or targets[0].taxonomy.is_trait:
        return np.zeros(len(material.vectors), bool)
    tips: Ints = targets[0].tips
    species = np.flatnonzero(targets[0].taxonomy.species)
    share, least, most = _WITHHELD_SPECIES
    count = np.clip(round(share * len(species)), least, most) * (len(species) >= FEWEST_TO_WITHHOLD)
    return np.isin(tips, material.rng().choice(species, count, replace=False)) & (tips != BLANK)
