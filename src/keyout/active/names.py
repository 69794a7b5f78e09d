"""The classes that a person labels with, and what a typed name means."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from keyout.errors import KeyoutError
from keyout.inputs.taxa.latin import genus_of, is_binomial, is_latin_word, is_surely_latin, rank_of
from keyout.inputs.taxa.names import LINNAEAN_RANKS, is_outside, key, read_name
from keyout.inputs.taxa.taxonomy import Taxonomy

Label = Mapping[str, str]
"""The name at each rank that has one, the highest first."""
UNKNOWN = "unknown"
_CANNOT_TELL = re.compile(
    r"(i )?(not sure|no idea|no clue|dunno|idk|unclear|uncertain|maybe"
    r"|(do ?n.?t|do not) know|(can.?t|cannot) (tell|say|see))\W*",
    re.IGNORECASE,
)
_CLOSE = 0.82
"""By difflib's ratio, one slip in six letters is 0.83."""


@dataclass(frozen=True)
class Choice:
    """An answer to an `UnclearName`: what to show, and the name that it stands for."""

    text: str
    name: str
    as_typed: bool = False


class UnclearName(KeyoutError):
    """A typed name that may mean several things. The message asks which."""

    def __init__(self, question: str, choices: Sequence[Choice]) -> None:
        super().__init__(question)
        self.choices = choices


class Names:
    """Classes by number. They are only ever added to.

    Attributes:
        labels, shown: Each class's label, and its name on the page.
        of_model: How many of the first are a model's.
    """

    def __init__(self, ranks: Sequence[str], taxonomy: Taxonomy | None = None) -> None:
        self.ranks = tuple(taxonomy.ranks if taxonomy else ranks or ["species"])
        self.labels: list[Label] = []
        self.shown: list[str] = []
        self._numbers: dict[object, int] = {}
        if taxonomy:
            for depth, names in enumerate(taxonomy.names):
                for name, first in zip(names, taxonomy.bounds[depth], strict=False):
                    lineage = zip(self.ranks[: depth + 1], taxonomy.tips[first], strict=False)
                    if name:
                        self.add({rank: own for rank, own in lineage if own}, name)
        self.of_model = len(self.labels)

    def add(self, label: Label, shown: str = "") -> int:
        """The number of the class with this label, which is made if it is new."""
        name, lineage = shown or name_of(label), tuple(label.items())
        number = self._numbers.get(lineage, self.find(name))
        if number is None:
            number = self._numbers[lineage] = self._numbers[key(name)] = len(self.labels)
            self.labels.append(label)
            self.shown.append(name)
        elif number >= self.of_model:  # a new spelling or a new family replaces the old
            self.labels[number], self.shown[number] = label, name
        return number

    def find(self, name: str) -> int | None:
        """The class of this name, however it is capitalised."""
        return self._numbers.get(key(name))

    def read(self, typed: str, in_use: Collection[int], *, as_typed: bool = False) -> Label:
        """What a person means; empty if that is that they can't tell.

        Args:
            typed: A name. A family may come before it: `Ariidae > Arius maculatus`.
            in_use: The classes that some photo has. A slip that was taken back is forgotten.
            as_typed: Don't ask whether it is a slip.
        """
        family, _, text = (" ".join(part.split()) for part in typed.rpartition(">"))
        known = {key(self.shown[own]): self.labels[own] for own in (*range(self.of_model), *in_use)}
        read = read_name(text)
        name = read.text or read.above
        if not family and (label := known.get(key(text)) or known.get(key(name))):
            return label
        if not name or _CANNOT_TELL.fullmatch(text):
            return {}
        if not any(map(str.isalnum, name)):
            raise KeyoutError(f"{text} is no name. Type one, or choose Can't tell.")
        if is_outside(name):
            return {self.ranks[-1]: name.casefold()}
        if not (as_typed or family):
            self._ask_about_slips(name, known)
        if "species" not in self.ranks:
            return {self.ranks[-1]: text if read.above else name}
        label = self._placed(name, bool(read.above), known, as_typed or bool(family))
        if read_name(family).text:
            given = {rank_of(family.capitalize()) or "family": family.capitalize()}
            return _ordered({**known.get(key(family), given), **_from_genus(label)})
        if "family" in self.ranks and "genus" in label and "family" not in label and not family:
            raise UnclearName(
                f"Which family is {label['genus']} in? Type it before the name, as in "
                f"Family > {text}",
                [Choice("I don't know its family", f"? > {text}")],
            )
        return label

    def _ask_about_slips(self, name: str, known: Mapping[str, Label]) -> None:
        if close := get_close_matches(key(name), known, 3, _CLOSE):
            meant = [self.shown[self._numbers[own]] for own in close]
            choices = [
                *(Choice(own, own) for own in meant),
                Choice(f"No, {name} is new", name, True),
            ]
            raise UnclearName(f"{name} is a new name. Did you mean {meant[0]}?", choices)

    def _placed(self, name: str, vague: bool, known: Mapping[str, Label], as_typed: bool) -> Label:
        """At its own rank, under whatever is known of its genus."""
        genera = {
            key(own["genus"]): {rank: own[rank] for rank in own if not rank.endswith("species")}
            for own in known.values()
            if "genus" in own
        }
        latin = name[:1].upper() + name[1:]
        if rank := rank_of(latin):
            return {rank: latin}
        if vague or key(name) in genera:
            return genera.get(key(name), {"genus": latin})
        genus = genus_of(latin)
        if key(genus) in genera or is_binomial(name) or is_surely_latin(latin):
            return {**genera.get(key(genus), {"genus": genus}), self.ranks[-1]: latin}
        if genera and is_latin_word(name) and not as_typed:
            choices = [Choice("A genus", f"{latin} sp."), Choice("A common name", name, True)]
            raise UnclearName(f"Is {name} a genus?", choices)
        return {self.ranks[-1]: name}


def name_of(label: Label) -> str:
    """The name at the lowest rank; empty if there is none."""
    return next(reversed(list(label.values())), "")


def label_in(row: Mapping[str, str], ranks: Sequence[str]) -> Label:
    """The label in a row of a table. Words such as `unknown` name nothing."""
    return {rank: row[rank] for rank in ranks if row.get(rank) and _names_something(row[rank])}


def is_within(label: Label, vaguer: Label) -> bool:
    """Whether `label` says what `vaguer` does, and more."""
    rank, name = list(vaguer.items())[-1]
    given = label.get(rank) or (genus_of(label.get("species", "")) if rank == "genus" else "")
    return key(given) == key(name) and key(name_of(label)) != key(name)


def is_wrong(said: Label, true: Label) -> bool | None:
    """Whether an answer was wrong. None where the person's label is too vague to judge it by."""
    if not (said and true):
        return None
    if any(key(name) != key(true[rank]) for rank, name in said.items() if rank in true):
        return True
    if list(said)[-1] in true:
        return False
    return True if is_outside(name_of(true)) or is_outside(name_of(said)) else None


def _names_something(cell: str) -> bool:
    read = read_name(cell)
    return bool(read.text or read.above)


def _from_genus(label: Label) -> Label:
    lowest = {rank: name for rank, name in label.items() if rank in LINNAEAN_RANKS[-3:]}
    return lowest or label


def _ordered(label: Label) -> Label:
    places = {rank: place for place, rank in enumerate(LINNAEAN_RANKS)}
    return dict(sorted(label.items(), key=lambda own: places.get(own[0], -1)))
