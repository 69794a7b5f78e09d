"""The tree of taxa that a model chooses from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from keyout.arrays import Bools, Ints
from keyout.inputs.taxa.lineages import Lineage, deepest
from keyout.inputs.taxa.names import is_outside, key, label_key

BLANK = -1
"""In an array of taxa: the label says nothing at this rank."""
UNSEEN = -2
"""In an array of taxa: the label names something that the taxonomy lacks."""


@dataclass(frozen=True)
class Taxonomy:
    """A tree, given by its tips.

    Tips are sorted, so every taxon is a run of neighbouring tips. A tip that ends in empty names
    stands for photos labelled only that far: "some Salmo". Flat labels are a tree of one rank,
    and so are the values of a categorical trait.
    """

    ranks: tuple[str, ...]
    tips: tuple[Lineage, ...]
    is_trait: bool = False

    @classmethod
    def of(
        cls, ranks: Sequence[str], lineages: Iterable[Lineage], is_trait: bool = False
    ) -> "Taxonomy":
        """The smallest tree that holds these lineages."""
        return cls(tuple(ranks), tuple(sorted(set(filter(any, lineages)))), is_trait)

    @cached_property
    def taxa(self) -> Ints:
        """[tips, ranks]: the taxon, numbered within its rank, that each tip belongs to."""
        names = np.array(self.tips, dtype=object)
        starts = np.logical_or.accumulate(names[1:] != names[:-1], axis=1)
        return np.vstack([np.zeros((1, len(self.ranks)), np.int64), starts.cumsum(axis=0)])

    @cached_property
    def bounds(self) -> list[Ints]:
        """For each rank, the first tip of each taxon, and at the end the number of tips."""
        return [np.searchsorted(column, np.arange(column[-1] + 2)) for column in self.taxa.T]

    @cached_property
    def offsets(self) -> Ints:
        """[ranks + 1]: where each rank starts when the taxa of all ranks are laid end to end."""
        return np.cumsum([0, *(len(bounds) - 1 for bounds in self.bounds)])

    @cached_property
    def names(self) -> list[list[str]]:
        """For each rank, each taxon's name. Homonyms carry their parent's: `Morus (Sulidae)`."""
        shown = []
        for depth, bounds in enumerate(self.bounds):
            lineages = [self.tips[tip][: depth + 1] for tip in bounds[:-1]]
            uses = Counter(lineage[-1] for lineage in lineages)
            shown.append(
                [
                    f"{name} ({deepest(above) or 'unplaced'})" if name and uses[name] > 1 else name
                    for *above, name in lineages
                ]
            )
        return shown

    @cached_property
    def named(self) -> list[Bools]:
        """For each rank, which taxa have a name and so can be an answer."""
        return [np.array([bool(name) for name in names]) for names in self.names]

    @cached_property
    def truth(self) -> Ints:
        """[tips, ranks]: `taxa`, with `BLANK` where the tip has no name."""
        return np.where(np.array(self.tips, dtype=object) == "", BLANK, self.taxa)

    @cached_property
    def spans(self) -> Ints:
        """[tips, 2]: the run of tips that a photo with this tip's label might really be."""
        spans = np.empty((len(self.tips), 2), np.int64)
        for depth, bounds in enumerate(self.bounds):
            taxon = self.truth[:, depth]
            known = taxon != BLANK
            spans[known] = np.column_stack([bounds[taxon[known]], bounds[taxon[known] + 1]])
        return spans

    @cached_property
    def outside(self) -> Bools:
        """[tips]: which stand for a blank frame, a human or a vehicle, and so for no taxon."""
        return np.array([any(map(is_outside, tip)) and not self.is_trait for tip in self.tips])

    @cached_property
    def blank(self) -> Bools:
        """[tips]: which of those stand for an empty frame."""
        return self.outside & [tip[-1].casefold() in ("blank", "empty") for tip in self.tips]

    @cached_property
    def species(self) -> Bools:
        """[tips]: which are a kind of organism, named to the deepest rank."""
        return self.named[-1] & ~self.outside

    @property
    def has_vague_labels(self) -> bool:
        """Whether some photos are labelled only to a higher rank."""
        return not self.named[-1].all()

    @property
    def counts(self) -> dict[str, int]:
        """The number of named taxa at each rank."""
        return {rank: int(named.sum()) for rank, named in zip(self.ranks, self.named, strict=True)}

    def tips_of(self, lineages: Iterable[Lineage]) -> Ints:
        """[n]: the tip of each lineage that the tree was built from; `BLANK` for an empty one."""
        number = {tip: index for index, tip in enumerate(self.tips)}
        return np.array([number.get(lineage, BLANK) for lineage in lineages], np.int64)

    def match(self, lineages: Sequence[Lineage]) -> Ints:
        """[n, ranks]: other people's lineages as taxa of this tree, matched by name.

        The deepest name that the tree knows decides the ranks above it, so a table that lacks
        them, or follows another revision, is still scored fairly.
        """
        matched = {lineage: self._match(lineage) for lineage in set(lineages)}
        taxa = np.array([matched[lineage] for lineage in lineages], np.int64)
        return taxa.reshape(-1, len(self.ranks))

    def _match(self, lineage: Lineage) -> list[int]:
        taxa = [UNSEEN if name else BLANK for name in lineage]
        keys = [key(name) for name in lineage]
        for depth in reversed(range(len(keys))):
            candidates = self._first_tips.get((depth, keys[depth]), [])
            agreement = [
                sum(key(a) == b for a, b in zip(self.tips[tip][:depth], keys, strict=False) if b)
                for tip in candidates
            ]
            if candidates and not self._other_genus(lineage, depth, candidates):
                tip = candidates[int(np.argmax(agreement))]
                return [*self.truth[tip, : depth + 1].tolist(), *taxa[depth + 1 :]]
        return taxa

    def _other_genus(self, lineage: Lineage, depth: int, candidates: list[int]) -> bool:
        """A bare epithet is the same species only within the same genus."""
        if self.ranks[depth] != "species" or not depth or " " in lineage[depth]:
            return False
        parents = {key(self.tips[tip][depth - 1]) for tip in candidates}
        return bool(lineage[depth - 1]) and key(lineage[depth - 1]) not in parents

    @cached_property
    def _first_tips(self) -> dict[tuple[int, str], list[int]]:
        found, tidied = defaultdict(list), defaultdict(list)
        for depth, bounds in enumerate(self.bounds):
            for tip in bounds[:-1].tolist():
                if name := self.tips[tip][depth]:
                    found[depth, key(name)].append(tip)
                    tidied[depth, label_key(name)].append(tip)
        return {**tidied, **found}  # an older model may have kept a name's authority
