"""Labels and traits that the photos speak against."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from keyout.arrays import Bools
from keyout.auditing.finding import NO_PHOTO, Finding
from keyout.auditing.label_scores import DOUBTFUL, LabelScores
from keyout.errors import listing
from keyout.heads.concepts import ConceptHead, by_trait
from keyout.heads.space import class_means
from keyout.inputs.labels.targets import Target
from keyout.inputs.taxa.lineages import deepest
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.pipeline.preparation import TrainingInput
from keyout.tasks.flag import Flags

_CONTRADICTED = 0.1
_CONSTANT, _FEWEST_FELLOWS = 0.95, 8
"""A trait goes with a species if this share of at least so many other specimens agree on it."""


def doubtful_labels(
    training_input: TrainingInput, target: Target, evidence: LabelScores, skipped: Bools
) -> Iterator[Finding]:
    """One for each observation, the least likely label first."""
    taxonomy, names = target.taxonomy, target.taxonomy.names[-1]
    rows = training_input.training_set.one_each(np.flatnonzero(evidence.doubtful & ~skipped))
    clearest = np.argsort(np.nan_to_num(evidence.log_p, nan=-np.inf))
    example = dict(zip(target.tips[clearest].tolist(), clearest.tolist(), strict=True))
    for row in rows[np.argsort(evidence.log_p[rows], kind="stable")].tolist():
        own, rival = float(np.exp(evidence.log_p[row])), int(evidence.rival[row])
        current = deepest(taxonomy.tips[target.tips[row]])
        said = f"{own:.2%}" if own >= 1e-4 else "under 0.01%"
        yield Finding(
            row=row,
            kind="trait" if taxonomy.is_trait else "label",
            suspicion=1 - own / DOUBTFUL / 2,
            evidence=(
                f"Going by the other photos, the chance is {evidence.rival_p[row]:.0%} that it is "
                f"{names[rival]}, and {said} that it is {current}."
            ),
            proposed=names[rival],
            column=taxonomy.ranks[-1],
            current=current,
            other=example.get(rival, NO_PHOTO),
        )


def doubtful_flags(training_input: TrainingInput) -> Iterator[Finding]:
    """0/1 traits that the photo speaks against. A tag is only pointed out."""
    traits = training_input.labels.traits
    if not traits.flags:
        return
    (fitted,) = Flags.fit(training_input.training_set, training_input.labels, list(traits.flags))
    labels, p = fitted.held_out.truth, fitted.held_out.predicted
    own = np.where(labels == 1, p, 1 - p)
    for row, index in zip(*np.nonzero((own < DOUBTFUL) & ~np.isnan(labels)), strict=True):
        name, value = fitted.task.names[index], int(labels[row, index])
        evidence = (
            f"Going by the other photos, the chance is {own[row, index]:.1%} "
            f"that its {name} is {value}."
        )
        proposed = "" if name in traits.tags else str(1 - value)
        yield Finding(
            int(row),
            "trait",
            0.9 - 20 * float(own[row, index]),
            evidence,
            proposed,
            name,
            str(value),
        )


def odd_for_the_species(training_input: TrainingInput) -> Iterator[Finding]:
    """A recorded trait that no other specimen of the species has: it or the name is wrong."""
    labels = training_input.labels
    if not labels.targets or labels.targets[0].taxonomy.is_trait:
        return
    taxon = labels.targets[0]
    rows = training_input.training_set.one_each(
        np.flatnonzero((taxon.tips != BLANK) & taxon.taxonomy.species[taxon.tips])
    )
    flags = {
        name: ["" if np.isnan(v) else f"{v:.0f}" for v in own]
        for name, own in labels.traits.flags.items()
    }
    for trait, values in (labels.traits.categories | flags).items():
        tallies: dict[int, Counter[str]] = defaultdict(Counter)
        for row in (row for row in rows if values[row]):
            tallies[taxon.tips[row]][values[row]] += 1
        for row in (row for row in rows.tolist() if values[row]):
            tally = tallies[taxon.tips[row]]
            usual, count = tally.most_common(1)[0]
            needed = max(_FEWEST_FELLOWS, _CONSTANT * (tally.total() - 1))
            if values[row] != usual and count >= needed:
                others = f"{count} other specimens of {taxon.taxonomy.names[-1][taxon.tips[row]]}"
                evidence = f"Its {trait} is {values[row]}, but {usual} in {others}."
                yield Finding(row, "trait", 0.6, evidence, column=trait, current=values[row])


def contradicted_descriptions(training_input: TrainingInput) -> Iterator[Finding]:
    """Specimens that look as another class is described: a farmed fish that escaped, say."""
    described, training_set = training_input.prompts, training_input.training_set
    if described is None:
        return
    index, descriptions = described.task, described.descriptions
    zero_shot, target = described.heads[index], training_input.labels.targets[index]
    species, names = described.species_of(training_input.labels), target.taxonomy.names[-1]
    tips = np.where(target.taxonomy.named[-1][target.tips], target.tips, BLANK)
    for fold in training_set.plain_folds(tips, 5):
        head = ConceptHead.fit(
            zero_shot, training_set.vectors[fold.train], tips[fold.train], species[fold.train]
        )
        rows = fold.test[np.isin(tips[fold.test], tips[fold.train])]
        observations = np.unique(training_set.observations[rows], return_inverse=True)[1]
        if not len(rows):
            continue
        evidence = class_means(
            head.evidence(zero_shot.photos(training_set.vectors[rows]), species[rows]), observations
        )
        rows, p = training_set.one_each(rows), head.probabilities(evidence)
        best, own = p.argmax(axis=1), p[np.arange(len(rows)), tips[rows]]
        traits = by_trait(descriptions, head.contributions(evidence, best, tips[rows]))
        for place in np.flatnonzero((own < _CONTRADICTED) & (p.max(axis=1) > 0.5)):
            against = listing(
                t for t in sorted(traits, key=lambda t: -traits[t][place]) if traits[t][place] > 0
            )
            label, rival = names[tips[rows[place]]], names[best[place]]
            said = f"Labelled {label}, but these traits fit the description of {rival}: {against}."
            yield Finding(
                int(rows[place]),
                "trait",
                0.7 - float(own[place]),
                said,
                column=target.taxonomy.ranks[-1],
                current=label,
            )
