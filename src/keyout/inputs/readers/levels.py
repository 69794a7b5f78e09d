"""Work out from their names which levels of folders are classes, and what the others are.

A level's role is written as `--ranks` takes it: a rank, or one of `NO_RANKS`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count

from keyout.errors import listing
from keyout.inputs.readers.folder_names import Kind, kind_of, names_organisms
from keyout.inputs.taxa.latin import (
    genus_of,
    is_binomial,
    is_latin_word,
    is_surely_latin,
    is_uninomial,
    rank_of,
)
from keyout.inputs.taxa.lineages import deepest
from keyout.inputs.taxa.names import is_outside, key, mostly_binomials, read_name

Folders = tuple[str, ...]
"""The folders above a photo, outermost first; empty where its path skips a level."""
LevelRoles = tuple[str, ...]
"""A role for each level, outermost first."""

PLACES = ("site", "station", "location", "camera", "deployment")
OCCASIONS = (*PLACES, "video", "day", "date", "subfolder")
"""The levels that can keep photos together in a fold, the widest first."""
OBSERVATIONS = ("observation", "specimen")
NO_RANKS = (*OCCASIONS, *OBSERVATIONS, "split", "skip")

_ORGANISM_SHARE = 1 / 3
"""Few sites are named for an animal, and the vocabulary lacks many animals."""


def job(role: str) -> str:
    """What a role does. A second level with the same job is numbered: `skip,skip2`."""
    plain = role.rstrip("0123456789")
    return plain if plain in NO_RANKS else "rank"


@dataclass(frozen=True)
class Tree:
    """The folders that hold photos.

    Attributes:
        photos: How many photos each path holds. All paths have one length.
        card_holders: The names of the folders that have a camera's own folders in them.
    """

    photos: Mapping[Folders, int]
    card_holders: frozenset[str] = frozenset()

    @cached_property
    def names(self) -> list[set[str]]:
        """For each level, its folders' names."""
        return [set(column) - {""} for column in zip(*self.photos, strict=True)]

    @cached_property
    def kinds(self) -> list[Kind]:
        """For each level, what most of its folders seem to hold."""
        return [_commonest_kind(names) for names in self.names]

    def pairs(self, upper: int, lower: int) -> set[tuple[str, str]]:
        """Each name at the `lower` level with the name above it at the `upper`."""
        return {(path[upper], path[lower]) for path in self.photos if path[upper] and path[lower]}

    def cross(self, one: int, other: int) -> bool:
        """Whether a name at the lower of two levels recurs under several at the upper."""
        parents = defaultdict(set)
        for parent, name in self.pairs(*sorted((one, other))):
            if read_name(name).text and not is_outside(name):
                parents[key(name)].add(key(parent))
        return any(len(own) > 1 for own in parents.values())

    def is_sparse(self, level: int) -> bool:
        """Whether the folders that have this level under them keep most photos for themselves."""
        parents = {path[:level] for path in self.photos if path[level]}
        counts: Counter[bool] = Counter()
        for path, photos in self.photos.items():
            if path[:level] in parents:
                counts[any(path[level:])] += photos
        return counts[False] > counts[True]

    def holds_cards(self, level: int) -> bool:
        """Whether this level lies right above `DCIM`."""
        return _most(name in self.card_holders for name in self.names[level])


def aligned(paths: Iterable[Folders]) -> tuple[dict[Folders, Folders], int]:
    """Each path with gaps put in, so that all have their class at one level; and that level.

    >>> aligned([("Site A", "fox"), ("Site B", "cam 1", "fox")])[0]["Site A", "fox"]
    ('Site A', '', 'fox')
    """
    paths = set(paths)
    by_depth = _names_by_depth(paths)
    depths = Counter(name for names in by_depth for name in names)
    anchor: Callable[[Folders], int | None] = _past_sites_and_days
    if any(map(mostly_binomials, by_depth)):
        anchor = _species_in
    elif any(n > 1 and kind_of(name) is Kind.ORGANISM for name, n in depths.items()):
        anchor = _organism_in
    anchors = {path: at for path in paths if (at := anchor(path)) is not None}
    level = max(anchors.values(), default=0)
    moved = {path: path for path in paths}
    for path, at in anchors.items():
        with_genus = at > 0 and path[at - 1] == genus_of(read_name(path[at]).text)
        cut = at - with_genus
        moved[path] = (*path[:cut], *[""] * (level - at), *path[cut:])
    return moved, level


def readings(tree: Tree) -> list[LevelRoles]:
    """The ways in which the levels can be read: one, unless their names leave it open."""
    if not tree.names:
        return [()]
    ranks = _scientific_ranks(tree)
    choices = [ranks] if ranks else [_common_ranks(tree, level) for level in _class_levels(tree)]
    found: list[LevelRoles] = []
    for ranks in choices or [{}]:
        roles = [ranks.get(n) or _other_role(tree, n, ranks) for n in range(len(tree.names))]
        found += _settled(roles)
    return list(dict.fromkeys(found))


def agreed(tree: Tree, possible: Sequence[LevelRoles]) -> LevelRoles:
    """What all readings have in common. A level on which they differ is skipped."""
    if len(possible) == 1:
        return possible[0]
    roles = []
    for level, options in enumerate(zip(*possible, strict=True)):
        otherwise = "deployment" if tree.holds_cards(level) else "skip"
        roles.append(options[0] if len(set(options)) == 1 else otherwise)
    return _numbered(roles)


def with_lower_levels(tree: Tree, named: LevelRoles) -> LevelRoles:
    """The roles that the user named, then those of the levels below, which are no ranks."""
    ranks = {level: role for level, role in enumerate(named) if job(role) == "rank"}
    lower = (_other_role(tree, level, ranks) for level in range(len(named), len(tree.names)))
    return _numbered([*named, *(r if r in (*PLACES, "day") else "skip" for r in lower)])


def describe(tree: Tree, roles: LevelRoles) -> str:
    """A reading, in terms of what comes of it."""
    levels = [level for level, role in enumerate(roles) if job(role) == "rank"]
    lineages = {tuple(path[level] for level in levels) for path in tree.photos}
    classes = sorted("/".join(filter(None, own)) for own in lineages if deepest(own))
    number = "1 class" if len(classes) == 1 else f"{len(classes):,} classes"
    text = f"--ranks {','.join(roles)} gives {number} ({listing(classes, 3)})"
    sites = [
        name
        for own, role in zip(tree.names, roles, strict=True)
        if job(role) in PLACES
        for name in sorted(own)
    ]
    return f"{text} at the sites {listing(sites, 3)}" if sites else text


def _scientific_ranks(tree: Tree) -> dict[int, str]:
    """The levels whose names are Latin, with their ranks."""
    levels = range(len(tree.names))
    ranks: dict[int, str] = {}
    species = next((level for level in levels if _are_species(tree, level)), None)
    for level in levels[:species]:
        told = Counter(rank_of(name) for name in _taxa(tree.names[level]))
        rank = max(sorted(filter(None, told)), key=told.__getitem__, default=None)
        if rank and 2 * told[None] <= told.total() and rank not in ranks.values():
            ranks[level] = rank
    if species is not None:
        ranks[species] = "species"
        for level in levels:
            if level < species and level not in ranks and _begin_with(tree.pairs(level, species)):
                ranks[level] = "genus"
            elif level > species and _begin_with(tree.pairs(species, level)):
                ranks[level] = "subspecies"
    for level in levels[:species]:
        if level not in ranks and "genus" not in ranks.values() and _are_genera(tree, level, ranks):
            ranks[level] = "genus"
    if species is None and ranks and (below := max(ranks) + 1) in levels:
        epithets = ranks[below - 1] == "genus" and _are_epithets(tree, below)
        if epithets or tree.kinds[below] is Kind.ORGANISM:
            ranks[below] = "species"
    return ranks


def _are_species(tree: Tree, level: int) -> bool:
    """Names that only look Latin, as the site `Laguna seca` does, need more in their favour."""
    if not mostly_binomials(tree.names[level]):
        return False
    if any(map(is_surely_latin, _taxa(tree.names[level]))):
        return True
    above = _taxa(name for names in tree.names[:level] for name in names)
    if any(map(rank_of, above)) or (level and _begin_with(tree.pairs(level - 1, level))):
        return True
    others = (other for other in range(len(tree.names)) if other != level)
    return not any(
        tree.kinds[other] is Kind.ORGANISM
        or (tree.kinds[other] is Kind.PLAIN and tree.cross(other, level))
        for other in others
    )


def _are_genera(tree: Tree, level: int, ranks: Mapping[int, str]) -> bool:
    """Whether a level's names are Latin, and lie under higher taxa or above epithets."""
    latin = _most(is_uninomial(name) and is_latin_word(name) for name in _taxa(tree.names[level]))
    if not latin or any(own > level for own in ranks):
        return False
    return level - 1 in ranks or (level + 1 < len(tree.names) and _are_epithets(tree, level + 1))


def _are_epithets(tree: Tree, level: int) -> bool:
    names = [f"{genus} {name}" for genus, name in tree.pairs(level - 1, level)]
    latin = mostly_binomials(names) and any(map(is_surely_latin, names))
    return latin and tree.kinds[level] is Kind.PLAIN


def _class_levels(tree: Tree) -> list[int]:
    """Where no names are Latin, the levels that may hold the classes."""
    by_kind = defaultdict(list)
    for level, kind in enumerate(tree.kinds):
        if not tree.is_sparse(level) or not level:
            by_kind[kind].append(level)
    if organisms := by_kind[Kind.ORGANISM]:
        return [level for level in organisms if not any(_groups(tree, level, o) for o in organisms)]
    levels = by_kind[Kind.PLAIN] or by_kind[Kind.NUMBERED] or by_kind[Kind.SORTED][-1:]
    if not levels:
        return []
    # Codes with the same plain names under each may be the classes or the sites.
    coded = [n for n in by_kind[Kind.NUMBERED] if n < levels[0] and tree.cross(n, levels[0])]
    first, *others = [*coded, *levels]
    return [first, *(level for level in others if not tree.holds_cards(level))]


def _common_ranks(tree: Tree, level: int) -> dict[int, str]:
    groups = {upper: "group" for upper in range(level) if _groups(tree, upper, level)}
    return groups | {level: "label"}


def _groups(tree: Tree, upper: int, lower: int) -> bool:
    """Whether the names at `upper` are kinds of those at `lower`, as `ducks` are of `mallard`."""
    return (
        upper < lower
        and tree.kinds[lower] is Kind.ORGANISM
        and _most(map(names_organisms, tree.names[upper]))
        and all(path[lower] or not path[upper] or is_outside(path[upper]) for path in tree.photos)
        and not tree.cross(upper, lower)
    )


def _other_role(tree: Tree, level: int, ranks: Mapping[int, str]) -> str:
    """The role of a level that is not known to be a rank; empty if it may be one or a site."""
    kind, lowest = tree.kinds[level], max(ranks, default=-1)
    below = level > lowest
    site = "deployment" if tree.holds_cards(level) else "site"
    if kind is Kind.SITE:
        return site
    if kind is Kind.DAY:
        return "day"
    if not below and (len(tree.names[level]) == 1 or kind is Kind.SORTED):
        return "skip"
    if below and tree.holds_cards(level):
        return site
    if below and (kind is Kind.SORTED or tree.is_sparse(level)):
        return "subfolder"
    recurs = bool(ranks) and tree.cross(level, lowest)
    if kind is Kind.NUMBERED:  # each class counts its own specimens, but shares its sites' codes
        is_code = _most(name[0].isupper() and len(name) < 6 for name in tree.names[level])
        return site if not below or (recurs and is_code) else "subfolder"
    if recurs or not ranks:
        return site
    return "subfolder" if below and ranks[lowest] in ("species", "subspecies") else ""


def _settled(roles: Sequence[str]) -> list[LevelRoles]:
    """The reading, or if some levels may be ranks or sites, both readings."""
    if all(roles):
        return [_numbered(roles)]
    nested = [role or "group" for role in roles]
    lowest = max(level for level, role in enumerate(nested) if job(role) == "rank")
    if nested[lowest] == "group":
        nested = ["group" if role == "label" else role for role in nested]
        nested[lowest] = "label"
    return [_numbered([role or "site" for role in roles]), _numbered(nested)]


def _numbered(roles: Iterable[str]) -> LevelRoles:
    numbered: list[str] = []
    for role in roles:
        spellings = chain([role], (f"{role}{number}" for number in count(2)))
        numbered.append(next(own for own in spellings if own not in numbered))
    return tuple(numbered)


def _commonest_kind(names: set[str]) -> Kind:
    kinds = Counter(kind_of(name) for name in sorted(names) if not is_outside(name))
    if kinds[Kind.ORGANISM] >= _ORGANISM_SHARE * kinds.total():
        return Kind.ORGANISM
    if len(kinds) < 2 or 2 * kinds[Kind.PLAIN] <= kinds.total():
        return max(kinds.keys() - {Kind.PLAIN} or kinds, key=lambda k: (kinds[k], -k.value))
    return Kind.PLAIN


def _names_by_depth(paths: set[Folders]) -> list[set[str]]:
    """The names at each depth, leaving out those that are plainly no class."""
    names = defaultdict(set)
    for path in paths:
        for depth, name in enumerate(path):
            if kind_of(name) in (Kind.PLAIN, Kind.ORGANISM):
                names[depth].add(name)
    return list(names.values())


def _species_in(path: Folders) -> int | None:
    is_class = (is_binomial(read_name(name).text) or is_outside(name) for name in path)
    return next((at for at, found in enumerate(is_class) if found), None)


def _organism_in(path: Folders) -> int | None:
    found = [at for at, name in enumerate(path) if kind_of(name) is Kind.ORGANISM]
    return found[-1] if found else _past_sites_and_days(path)


def _past_sites_and_days(path: Folders) -> int | None:
    kinds = enumerate(map(kind_of, path))
    return next((at for at, kind in kinds if kind not in (Kind.SITE, Kind.DAY)), None)


def _taxa(folders: Iterable[str]) -> list[str]:
    """The names in these folders that may be taxa."""
    return [name for folder in folders if (name := read_name(folder).text) and not is_outside(name)]


def _begin_with(pairs: Iterable[tuple[str, str]]) -> bool:
    """Whether most of the lower names begin with the upper, as a species does with its genus."""
    names = ((key(read_name(upper).text), key(read_name(lower).text)) for upper, lower in pairs)
    return _most(
        lower.startswith(f"{upper} ") and is_latin_word(lower.split()[len(upper.split())])
        for upper, lower in names
        if upper and lower
    )


def _most(facts: Iterable[bool]) -> bool:
    """Whether at least half are true, and there are some."""
    counts = Counter(facts)
    return counts[True] > 0 and counts[True] >= counts[False]
