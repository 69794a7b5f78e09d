"""Names that are misspelt, filed under two parents, or far rarer than the rest."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from keyout.arrays import Ints
from keyout.auditing.finding import NO_PHOTO, Finding
from keyout.auditing.label_scores import LabelScores
from keyout.imbalance.measures import imbalance_ratios, rare_labels
from keyout.inputs.labels.targets import Target
from keyout.inputs.taxa.names import is_outside, key, read_name
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.pipeline.preparation import TrainingInput

_SHORTEST = 5
_FEWEST_SPECIMENS, _RARE = 3, 20


def misspellings(
    training_input: TrainingInput, target: Target, evidence: LabelScores
) -> Iterator[Finding]:
    """Names one slip of the finger apart. Some real ones are, so the photos must agree too."""
    taxonomy = target.taxonomy
    guessed = taxonomy.taxa[np.where(evidence.log_p > np.log(0.5), target.tips, evidence.rival)]
    kind = "trait" if taxonomy.is_trait else "spelling"
    for depth, (rank, names) in enumerate(zip(taxonomy.ranks, taxonomy.names, strict=True)):
        if not (taxonomy.is_trait or rank in training_input.dataset.ranks):
            continue  # a genus that was taken from the species' names has no cell to mend
        taxa = target.taxa[:, depth]
        counts = np.bincount(taxa[taxa != BLANK], minlength=len(names))
        for pair in sorted(_one_slip_apart(names)):
            rarer, commoner = sorted(pair, key=lambda taxon: counts[taxon])
            rows = np.flatnonzero(taxa == rarer)
            alike = np.mean(guessed[rows, depth] == commoner) >= 1 / 3
            said = (
                f"{names[rarer]} ({counts[rarer]}) is spelt nearly like "
                f"{names[commoner]} ({counts[commoner]}), "
            )
            said += "and the photos look alike." if alike else "but the photos differ."
            proposed, other = names[commoner] if alike else "", int(np.argmax(taxa == commoner))
            suspicion, listed = (0.95, rows) if alike else (0.2, rows[:1])
            for row in listed.tolist():
                yield Finding(row, kind, suspicion, said, proposed, rank, names[rarer], other)


def conflicts(training_input: TrainingInput, target: Target) -> Iterator[Finding]:
    """Rows that file a taxon under another parent than most rows do."""
    taxonomy, labels = target.taxonomy, training_input.dataset.labels
    for depth, rank in enumerate(taxonomy.ranks[:-1]):
        for row, written in enumerate(labels[rank] if rank in labels.columns else ()):
            lineage = taxonomy.tips[target.tips[row]]
            name, settled = read_name(written).text, lineage[depth]
            if (
                name
                and settled
                and target.tips[row] != BLANK
                and key(name) != key(settled)
                and not is_outside(name)
            ):
                child = next(filter(None, lineage[depth + 1 :]), "it")
                said = f"This row has {child} under {name}, and most have it under {settled}."
                yield Finding(row, "taxonomy", 0.5, said, settled, rank, name)


def imbalance(training_input: TrainingInput) -> Iterator[Finding]:
    """Classes that need more photos. These propose nothing."""
    specimens, traits = training_input.training_set.grouping.specimens, training_input.labels.traits
    for target in training_input.labels.targets:
        names, rank = target.taxonomy.names[-1], target.taxonomy.ranks[-1]
        tips: Ints = np.unique(np.column_stack([target.tips, specimens]), axis=0)[:, 0]
        counts = np.bincount(tips[tips != BLANK], minlength=len(names)) * target.taxonomy.species
        for tip in np.argsort(counts, kind="stable"):
            if 0 < counts[tip] < max(_FEWEST_SPECIMENS, counts.max() / _RARE):
                said = (
                    f"{names[tip]} has {counts[tip]:,} specimens, and the commonest "
                    f"{rank} {counts.max():,}."
                )
                yield Finding(NO_PHOTO, "imbalance", 0.1, said, column=rank, current=names[tip])
    if traits.flags:
        table = traits.flag_table()
        for name, ratio, rare in zip(
            traits.flags, imbalance_ratios(table), rare_labels(table), strict=True
        ):
            if rare:
                said = (
                    f"{name} is {ratio:.1f} times rarer than the commonest flag, "
                    "which is above the mean."
                )
                yield Finding(NO_PHOTO, "imbalance", 0.1, said, column=name)


def _one_slip_apart(names: list[str]) -> set[tuple[int, int]]:
    """Two such names are equal once each has lost at most a letter. Numbered names never count."""
    sharing = defaultdict(set)
    for taxon, name in enumerate(map(key, names)):
        if len(name) >= _SHORTEST and not any(map(str.isdigit, name)) and len(name.split()[-1]) > 2:
            for cut in range(len(name) + 1):
                sharing[name[:cut] + name[cut + 1 :]].add(taxon)
    return {pair for taxa in sharing.values() for pair in combinations(sorted(taxa), 2)}
