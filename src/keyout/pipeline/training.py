"""Fit every task that the labels ask for, and put them together as a model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np

from keyout.arrays import rows_of
from keyout.calibration.remedies import best_remedies
from keyout.errors import listing
from keyout.heads.concepts import ConceptHead
from keyout.inputs.labels.targets import Labels
from keyout.model.bundle import ModelBundle, StoredPrompts, short_hashes
from keyout.pipeline.evaluation import all_figures, no_better_than_guessing
from keyout.pipeline.preparation import TrainingInput
from keyout.pipeline.prompts import EmbeddedPrompts
from keyout.tasks import KINDS
from keyout.tasks.classification.task import Assessment
from keyout.tasks.classification.training import FittedClassification
from keyout.tasks.contract import Figures, FittedTask
from keyout.tasks.graphs import record_graphs
from keyout.tasks.taxon import Taxon
from keyout.tasks.training_set import TrainingSet


@dataclass(frozen=True)
class TrainingResult:
    """A model, with what was learnt about each of its tasks on the way."""

    model: ModelBundle
    fitted: list[FittedTask]

    @property
    def classifications(self) -> list[FittedClassification]:
        """The taxon and the categorical traits."""
        return [own for own in self.fitted if isinstance(own, FittedClassification)]


def fit(training_input: TrainingInput) -> TrainingResult:
    """Train on the prepared photos."""
    training_set, prompts = training_input.training_set, training_input.prompts
    if prompts:
        training_set = replace(training_set, zero_shot_heads=prompts.heads)
    fitted = list(_fit_tasks(training_set, training_input.labels))
    head, decision = record_graphs(training_set, fitted)
    learnt = np.ones(len(training_set.vectors), bool) & training_set.eligible.fitted
    model = ModelBundle(
        version=version("keyout"),
        encoders=training_input.encoders,
        context=training_set.columns,
        tasks=tuple(own.task for own in fitted),
        estimate=_estimate(training_input, fitted),
        head=head,
        decision=decision,
        photos=np.unique(short_hashes(training_input.digests)[learnt]),
        crops=training_input.dataset.cropped,
        finder=training_input.finder,
        prompts=_stored_prompts(training_input, prompts) if prompts else None,
    )
    return TrainingResult(model, fitted)


def _fit_tasks(training_set: TrainingSet, labels: Labels) -> Iterator[FittedTask]:
    taken: list[str] = []
    for kind in KINDS:
        if names := [name for name in kind.learnable(labels) if name not in taken]:
            taken += names
            yield from kind.fit(training_set, labels, names)


def _estimate(training_input: TrainingInput, fitted: list[FittedTask]) -> Figures:
    """What `train --json` prints."""
    grouping, prompts = training_input.training_set.grouping, training_input.prompts
    estimate = all_figures(own.figures() for own in fitted) | {
        "photos": training_input.photo_count,
        "skipped": len(training_input.skipped),
        "specimens": len(np.unique(grouping.specimens)),
        "grouping": grouping.description,
        "finds": training_input.finder is not None,
    }
    classifications = [own for own in fitted if isinstance(own, FittedClassification)]
    if prompts and prompts.task and 0 in prompts.heads and estimate["photos"]:
        estimate["by"] = _by_species(classifications[0], classifications[prompts.task].assess())
    if unlabelled := training_input.training_set.unlabelled:
        learnt = {own.task.names[-1]: own.guesses for own in classifications}
        estimate["unlabelled"] = {"photos": len(unlabelled.vectors), "learnt_from": learnt}

    if isinstance(task := fitted[0].task, Taxon):
        remedies = best_remedies(task.taxonomy, task.out_of_fold, task.promise, task.parameters)
        estimate["remedies"] = [own.sentence for own in remedies]

    warnings = [own.task.caveat for own in classifications if own.task.caveat]  # the gravest
    if names := no_better_than_guessing(estimate):
        verb, new = "is" if len(names) == 1 else "are", grouping.occasion or "specimen"
        warnings.append(f"{listing(names)} {verb} no better than guessing on a new {new}.")
    warnings += [line for own in fitted for line in own.task.caveats()]
    return estimate | {"warnings": [*dict.fromkeys(warnings), *training_input.warnings]}


def _by_species(taxon: FittedClassification, described: Assessment) -> Figures:
    """Wild or farmed is judged within a species, so it is reported that way too."""
    species, taxonomy, values = taxon.target.shown[described.scored.row], taxon.task.taxonomy, {}
    for tip in np.unique(species[species >= 0]):
        own = Assessment(described.task, rows_of(described.scored, species == tip))
        values[taxonomy.names[-1][tip]] = {"tested": int(np.sum(species == tip))} | own.figures()
    return {"column": taxonomy.ranks[-1], "values": values}


def _stored_prompts(training_input: TrainingInput, prompts: EmbeddedPrompts) -> StoredPrompts:
    training_set, labels = training_input.training_set, training_input.labels
    zero_shot, target = prompts.heads[prompts.task], labels.targets[prompts.task]
    rows = training_set.fitted((target.tips >= 0) & target.taxonomy.named[-1][target.tips])
    if training_set.training.head == "descriptions" or not len(rows):
        concepts = ConceptHead.untrained(zero_shot)
    else:
        examples = training_set.vectors[rows], target.tips[rows], prompts.species_of(labels)[rows]
        concepts = ConceptHead.fit(zero_shot, *examples)
    return StoredPrompts(prompts.task, prompts.encoder, prompts.descriptions, concepts)
