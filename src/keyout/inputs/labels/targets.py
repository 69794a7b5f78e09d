"""Everything that a dataset says about its photos, tidied and checked: what there is to learn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from keyout.arrays import Bools, Ints
from keyout.errors import KeyoutError, listing
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.details import Details, read_details
from keyout.inputs.labels.traits import Traits, left_out, may_be_trait, rarest_label, read_traits
from keyout.inputs.tables.sheets import heading
from keyout.inputs.taxa.lineages import (
    Lineage,
    TidyLineages,
    deepest,
    higher_ranks,
    tidy,
    with_ranks,
)
from keyout.inputs.taxa.names import is_outside, mixes_ranks, mostly_binomials
from keyout.inputs.taxa.taxonomy import BLANK, Taxonomy
from keyout.options import InputOptions, TrainOptions

_ANSWER_COLUMNS = frozenset(
    {"image", "observation", "answer", "rank", "confidence", "known_p", "also", "note", "problem"}
    | {"candidates", "why"}
)


@dataclass(frozen=True)
class Target:
    """Something to classify: the taxonomy, or a categorical trait as a taxonomy of one rank.

    Attributes:
        tips: [n], each photo's label; `BLANK` where it has none.
        shown: [n], the label of each photo's observation, which differs for its empty frames.
    """

    taxonomy: Taxonomy
    tips: Ints
    shown: Ints

    @cached_property
    def taxa(self) -> Ints:
        """[n, ranks]: each photo's label at each rank, or `BLANK`."""
        return np.where(self.tips[:, None] == BLANK, BLANK, self.taxonomy.truth[self.tips])


@dataclass(frozen=True)
class Labels:
    """The targets, the taxonomy first; the other traits; and a sentence for each thing changed.

    Attributes:
        only: The name of every photo, where they all have one and so it is no target.
        details: What the dataset says of each taxon beside its name.
    """

    targets: list[Target]
    traits: Traits
    notes: list[str]
    only: str = ""
    details: Details = field(default_factory=dict)

    @property
    def labelled(self) -> Bools:
        """[n]: which photos have a label of any kind."""
        values = (*self.traits.flags.values(), *self.traits.numbers.values())
        given = [target.tips != BLANK for target in self.targets] + [~np.isnan(v) for v in values]
        return np.any(given, axis=0)

    @property
    def classes(self) -> Ints:
        """[n]: one class a photo, to spread evenly over folds; `BLANK` if it has no label."""
        own = rarest_label(self.traits.flag_table()) if self.traits.flags else BLANK
        own = self.targets[0].tips if self.targets else own
        return np.where(self.labelled, own + 1, BLANK)

    def by_rank(self) -> dict[str, tuple[list[str], Ints]]:
        """For each rank and categorical trait: its names, and each photo's, or `BLANK`."""
        return {
            rank: (target.taxonomy.names[depth], target.taxa[:, depth])
            for target in self.targets
            for depth, rank in enumerate(target.taxonomy.ranks)
        }

    def strata(self, rows: Ints, classes: Ints | None = None) -> tuple[Ints, Ints]:
        """Pairs of a place in `rows` and a label that it has: a class, category or flag."""
        columns = [target.tips for target in self.targets]
        columns[:1] = columns[:1] if classes is None else [classes]
        columns += [np.where(flag == 1, 0, BLANK) for flag in self.traits.flags.values()]
        table = np.column_stack([np.full(len(rows), BLANK), *(column[rows] for column in columns)])
        places, which = np.nonzero(table != BLANK)
        return places, table[places, which] + np.cumsum([0, *table.max(axis=0) + 1])[which]

    def describe(self) -> list[str]:
        """What there is to learn, a sentence each."""
        lines = []
        for target in self.targets:
            taxonomy = target.taxonomy
            counts = " > ".join(f"{rank} ({count:,})" for rank, count in taxonomy.counts.items())
            partly = np.sum(~taxonomy.named[-1][target.tips[target.tips != BLANK]])
            rest = f"; photos labelled only to a higher rank: {partly:,}" if partly else ""
            lines.append(
                f"{'Categorical trait' if taxonomy.is_trait else 'Ranks'}: {counts}{rest}."
            )
        for kind, names in (("0/1", self.traits.flags), ("Numeric", self.traits.numbers)):
            lines += [f"{kind} traits: {listing(names)}."] if names else []
        return lines

    def conflicting_copies(self, dataset: Dataset, copies: Ints) -> list[str]:
        """A sentence for each photo whose label contradicts that of its near-duplicate."""
        originals = np.unique(copies, return_index=True)[1][copies]
        lines = []
        for target in self.targets:
            taxa = target.taxa
            clash = (taxa != taxa[originals]) & (taxa != BLANK) & (taxa[originals] != BLANK)
            for row in np.flatnonzero(clash.any(axis=1)).tolist():
                depth = np.flatnonzero(clash[row])[-1]
                one, other = (
                    f"{dataset.images[r]} ({target.taxonomy.names[depth][taxa[r, depth]]})"
                    for r in (int(originals[row]), row)
                )
                lines.append(f"{one} and {other} look like one photo, but their labels differ.")
        return lines


def read_labels(dataset: Dataset, input_options: InputOptions, training: TrainOptions) -> Labels:
    """Understand the labels, or say why nothing can be learnt from them."""
    columns, passed_over = _trait_columns(dataset, training)
    traits = read_traits(dataset, columns)
    if taken := _ANSWER_COLUMNS.intersection(traits.names):
        raise KeyoutError(
            f"The answers have a column {min(taken)!r}. Give that trait another name."
        )
    elsewhere = {heading(name) for name in (*columns, *training.context)}
    ranks, tidied = _lineages(
        dataset, elsewhere if not input_options.ranks else set(), not input_options.ranks
    )
    notes, targets, only = [*left_out(dataset, passed_over), *tidied.notes], [], ""
    if ranks:
        taxon = _target(dataset, ranks, tidied.lineages, is_trait=False)
        if max(taxon.taxonomy.counts.values()) > 1:
            targets.append(taxon)
        else:
            only = deepest(taxon.taxonomy.tips[-1])
        if only and not traits.names:
            raise KeyoutError(
                f"Every photo is labelled {only}. Add photos of a second species, or name a "
                "column to learn with --traits."
            )
    elif not traits.names:
        raise KeyoutError(
            "The photos have no labels. Put them in a folder for each species, or name the label "
            f"columns or folder levels with --ranks. {_columns_hint(dataset)}".strip()
        )
    for name, values in traits.categories.items():
        targets.append(_target(dataset, [name], [(value,) for value in values], is_trait=True))
    if (
        targets
        and not targets[0].taxonomy.is_trait
        and (bare := np.flatnonzero(targets[0].tips == BLANK)).size
    ):
        places = listing((dataset.where(row) for row in bare.tolist()), 3)
        notes.append(f"{len(bare):,} photos have no label, and teach no name: {places}.")
    details: Details = {}
    for target in (own for own in targets if not own.taxonomy.is_trait):
        found = read_details(dataset, target.taxonomy, target.taxa)
        details = {name: own for name, own in found.items() if name not in traits.names}
    return Labels(targets, traits, notes, only, details)


def spread_labels(
    dataset: Dataset, ranks: Sequence[str], lineages: Sequence[Lineage], is_trait: bool
) -> tuple[list[Lineage], list[Lineage]]:
    """Give each photo the fullest label in its observation.

    Returns each photo's label and its observation's. They differ for an empty frame, which keeps
    its own label while the observation is named after the animal.
    """
    observations = dataset.observations.tolist()
    fullest: dict[int, int] = {}
    empty = [any(map(is_outside, lineage)) and not is_trait for lineage in lineages]
    vagueness = [(not any(own), no, own.count("")) for own, no in zip(lineages, empty, strict=True)]
    order = sorted(range(len(lineages)), key=vagueness.__getitem__)
    for row in order:
        first = fullest.setdefault(observations[row], row)
        for rank, one, other in zip(ranks, lineages[first], lineages[row], strict=True):
            if one and other and one != other and not empty[row]:
                raise KeyoutError(
                    f"{dataset.where(row)}, column {rank!r}: {other} contradicts {one} in "
                    f"{dataset.where(first)}, of the same observation "
                    f"{dataset.samples[row].observation!r}. Mend one, or give each its own."
                )
    shown = [lineages[fullest[observation]] for observation in observations]
    return [(lineages if empty[row] else shown)[row] for row in range(len(shown))], shown


def _trait_columns(dataset: Dataset, training: TrainOptions) -> tuple[list[str], list[str]]:
    """The columns to learn, and those that `--traits all` passes over."""
    given = {heading(name) for name in training.context}
    if dataset.traits and training.traits in ((), ("all",)):
        return [column for column in dataset.traits if may_be_trait(dataset, column)], []
    if training.traits == ("all",) and not dataset.sheet.find(["all"]):
        spare = [column for column in dataset.spare if heading(column) not in given]
        taken = [column for column in spare if may_be_trait(dataset, column)]
        return taken, [column for column in spare if column not in taken]
    if both := [name for name in training.traits if heading(name) in given]:
        raise KeyoutError(f"{both[0]!r} is in both --traits and --context. Choose one.")
    return list(dict.fromkeys(dataset.sheet.column(name, "traits") for name in training.traits)), []


def _lineages(
    dataset: Dataset, elsewhere: set[str], add_genus: bool
) -> tuple[list[str], TidyLineages]:
    """The ranks that hold any name, and the tidy lineages. Scientific names bring their genus."""
    columns = {r: dataset.labels[r].to_list() for r in dataset.ranks if heading(r) not in elsewhere}
    if list(columns) == ["label"] and add_genus and mixes_ranks(set(columns["label"])):
        columns = {"species": columns["label"]}
    ranks = list(columns)
    species = set(columns.get("species", []))
    if add_genus and mostly_binomials(species):
        ranks = with_ranks(ranks, {"genus", *higher_ranks(species)})
    rows = list(zip(*(columns.get(rank, [""] * len(dataset)) for rank in ranks), strict=True))
    tidied = tidy(ranks, rows)
    used = [depth for depth in range(len(ranks)) if any(row[depth] for row in tidied.lineages)]
    lineages = [tuple(row[depth] for depth in used) for row in tidied.lineages]
    ranks = [ranks[depth] for depth in used]
    return ranks, TidyLineages(lineages, tidied.notes + _unplaced(ranks, set(lineages)))


def _unplaced(ranks: Sequence[str], lineages: set[Lineage]) -> list[str]:
    """Warn of higher taxa that may hold some of the other classes, for all that the labels say."""
    alone = {
        lineage[depth]
        for depth, rank in enumerate(ranks)
        if rank not in ("genus", "species")
        and any(own[-1] and not own[depth] and not is_outside(own[-1]) for own in lineages)
        and not any(own[-1] and own[depth] for own in lineages)
        for lineage in lineages
        if lineage[depth] and not any(lineage[depth + 1 :])
    }
    note = (
        f"Nothing says which species belong to {listing(sorted(alone))}, so each is learnt as a "
        "class beside them. Give the higher ranks as columns or with --taxonomy."
    )
    return [note] if alone else []


def _target(
    dataset: Dataset, ranks: Sequence[str], lineages: Sequence[Lineage], is_trait: bool
) -> Target:
    own, shown = spread_labels(dataset, ranks, lineages, is_trait)
    taxonomy = Taxonomy.of(ranks, own, is_trait)
    return Target(taxonomy, taxonomy.tips_of(own), taxonomy.tips_of(shown))


def _columns_hint(dataset: Dataset) -> str:
    return f"The columns are: {listing(dataset.cells.columns, 30)}." if dataset.cells.width else ""
