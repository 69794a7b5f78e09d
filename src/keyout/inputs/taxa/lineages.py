"""Turn columns of labels into lineages that agree with each other."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from keyout.errors import listing
from keyout.inputs.taxa.latin import (
    genus_of,
    is_everyday,
    is_latin_word,
    is_uninomial,
    may_be_higher,
    rank_of,
)
from keyout.inputs.taxa.names import (
    HYBRID,
    LINNAEAN_RANKS,
    is_outside,
    key,
    mostly_binomials,
    read_name,
    without_author,
)
from keyout.inputs.taxa.vocabulary import NO_TAXON

Lineage = tuple[str, ...]
"""A name for each rank, highest first; empty where it is not known."""

# What R, pandas and databases write for an empty cell. Each is also somebody's real label, so it
# counts as empty only when it turns up at several ranks of a row, or under several parents.
_EMPTY_CELL = frozenset({"na", "n/a", "nan", "null", "none"})


@dataclass(frozen=True)
class TidyLineages:
    """One lineage for each row, and a sentence for each thing that was changed."""

    lineages: list[Lineage]
    notes: list[str]


def deepest(names: Iterable[str]) -> str:
    """The name at the lowest rank that has one; empty if none has."""
    return next(filter(None, reversed(list(names))), "")


def tidy(
    ranks: Sequence[str], rows: Sequence[Lineage], known: Iterable[Lineage] = ()
) -> TidyLineages:
    """Merge spellings, move vague labels up a rank, fill gaps and settle conflicts.

    A name in the `known` lineages, which are a model's, keeps the form and rank that it has there.
    """
    counts = Counter(rows)
    kept = {key(name): depth for own in known for depth, name in enumerate(own) if name}
    names = {
        row: [label if key(label) in kept else read_name(label).text for label in row]
        for row in counts
    }
    for lineage in names.values():
        if sum(key(name) in _EMPTY_CELL for name in lineage) > 1:
            lineage[:] = ["" if key(name) in _EMPTY_CELL else name for name in lineage]
    notes: list[str] = []
    _move_up(ranks, names, kept, notes)
    for row, lineage in names.items():
        if outside := next(filter(is_outside, row), None):  # it belongs to no family
            lineage[:] = [*[""] * (len(row) - 1), outside.strip()]
    for depth, rank in enumerate(ranks):
        _drop_authors(depth, names, kept)
        _merge_spellings(depth, names, counts, notes)
        _drop_empty_cells(depth, rank, names, notes)
    _derive_genera(ranks, names)
    for depth in range(1, len(ranks)):
        _settle(ranks, depth, names, counts, notes)
    settled = {row: tuple(lineage) for row, lineage in names.items()}
    return TidyLineages([settled[row] for row in rows], notes)


_Names = dict[Lineage, list[str]]
"""For each distinct row as it was written, its names so far."""


def with_ranks(ranks: Sequence[str], more: Iterable[str]) -> list[str]:
    """`ranks`, which include species, with each of the higher ranks `more` in its place."""
    merged = list(ranks)
    for rank in sorted(set(more) - set(ranks)):
        lower = LINNAEAN_RANKS[LINNAEAN_RANKS.index(rank) :]
        merged.insert(next(depth for depth, own in enumerate(merged) if own in lower), rank)
    return merged


def higher_ranks(species: Collection[str]) -> set[str]:
    """The ranks above genus that labels in a column of scientific names can be told to have."""
    genera = {genus_of(read_name(label).text) for label in species}
    names = {name.text or name.above for name in map(read_name, species)}
    return {rank for name in names - genera if (rank := rank_of(name))}


def _move_up(ranks: Sequence[str], names: _Names, kept: dict[str, int], notes: list[str]) -> None:
    """`Salmo sp.`, or plain `Salmo` or `Aves` among binomials, names a higher taxon."""
    species = ranks.index("species") if "species" in ranks else 0
    latin = mostly_binomials(row[species] for row in names)
    given = _given_ranks(ranks[:species], names) | {
        name: ranks[depth] for name, depth in kept.items()
    }
    vague, guessed = set(), set()
    for row, lineage in names.items():
        for depth, label in enumerate(row):
            name, above = lineage[depth], read_name(label).above
            rank = given.get(key(above)) or rank_of(above) or "genus"
            may_stop_short = depth and depth == species and (latin or key(name) in kept)
            if may_stop_short and _is_no_species(name, given):
                lineage[depth], above = "", name
                rank = given.get(key(name)) or rank_of(name) or ""
                if not (rank or may_be_higher(name) or key(name) in NO_TAXON):
                    rank = "genus"
                    guessed.add(name)
            if label.strip() and not lineage[depth]:
                vague.add(label.strip())
            if above and rank in ranks[:depth] and above not in lineage:
                lineage[ranks.index(rank)] = lineage[ranks.index(rank)] or above
    if vague:
        notes.append(f"Read as not identified at their rank: {listing(sorted(vague))}.")
    if guessed and "genus" in ranks:
        notes.append(
            f"Taken for genera, though no species of theirs is here: {listing(sorted(guessed))}. "
            "If one is a higher taxon, give its rank in a column taxon_rank, or use --taxonomy."
        )


def _given_ranks(above_species: Sequence[str], names: _Names) -> dict[str, str]:
    """The rank of each name that some row has above its species, or as the genus in it."""
    given = {}
    for lineage in names.values():
        given[key(genus_of(lineage[len(above_species)]))] = "genus"
        given.update(zip(map(key, lineage), above_species, strict=False))
    return {name: rank for name, rank in given.items() if name}


def _is_no_species(name: str, given: dict[str, str]) -> bool:
    """Whether a label among binomials stops short. A common name such as `Trout` does not."""
    if key(name) in given:
        return given[key(name)] != "species"
    latin = is_uninomial(name) and is_latin_word(name) and name != "None"
    return latin or key(name) in NO_TAXON or bool(rank_of(name))


def _drop_authors(depth: int, names: _Names, kept: dict[str, int]) -> None:
    """A species has one author. Where several words follow it, they are cultivars or the like."""
    forms: dict[str, set[str]] = defaultdict(set)
    for name in {lineage[depth] for lineage in names.values()}:
        if " " in name and key(name) not in kept and (bare := without_author(name)) != name:
            forms[bare].add(name)
    plain = {
        name: bare
        for bare, written in forms.items()
        if len({key(name).replace("(", "").replace(")", "") for name in written}) == 1
        for name in written
    }
    for lineage in names.values():
        lineage[depth] = plain.get(lineage[depth], lineage[depth])


def _merge_spellings(depth: int, names: _Names, counts: Counter[Lineage], notes: list[str]) -> None:
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    written: dict[str, set[str]] = defaultdict(set)
    for row, lineage in names.items():
        if name := lineage[depth]:
            spellings[key(name)][name] += counts[row]
            written[key(name)].add(row[depth] or name)
    chosen = {
        same: min(seen, key=lambda name: (name != name.capitalize(), -seen[name], name))
        for same, seen in spellings.items()
    }
    for lineage in names.values():
        lineage[depth] = chosen.get(key(lineage[depth]), "")
    notes.extend(
        f"Merged {listing(map(repr, sorted(forms)))} as {chosen[same]}."
        for same, forms in sorted(written.items())
        if len(forms) > 1
    )


def _drop_empty_cells(depth: int, rank: str, names: _Names, notes: list[str]) -> None:
    suspects = [lineage for lineage in names.values() if key(lineage[depth]) in _EMPTY_CELL]
    if len({tuple(lineage[:depth]) for lineage in suspects}) > 1:
        notes.append(f"The {rank} {suspects[0][depth]!r} has several parents: read as empty.")
        for lineage in suspects:
            lineage[depth] = ""


def _derive_genera(ranks: Sequence[str], names: _Names) -> None:
    if "genus" not in ranks or "species" not in ranks:
        return
    genus, species = ranks.index("genus"), ranks.index("species")
    if not mostly_binomials(lineage[species] for lineage in names.values()):
        return
    given = {lineage[species] for lineage in names.values() if lineage[genus]}
    for lineage in names.values():
        name = lineage[species]
        parents = {genus_of(part) for part in name.split(f" {HYBRID} ")} - {""}
        if len(parents) < 2 and name not in given:  # a cross between genera belongs to neither
            lineage[genus] = genus_of(name)


def _settle(
    ranks: Sequence[str], depth: int, names: _Names, counts: Counter[Lineage], notes: list[str]
) -> None:
    """Give every taxon at `depth` one line of ancestors: the fullest, then the commonest."""
    members: dict[str, list[Lineage]] = defaultdict(list)
    for row, lineage in names.items():
        if lineage[depth]:
            members[lineage[depth]].append(row)
    for name, rows in sorted(members.items()):
        votes: Counter[Lineage] = Counter()
        for row in rows:
            votes[tuple(names[row][:depth])] += counts[row]
        homes: list[Lineage] = []
        home_of = {}
        for path in sorted(votes, key=lambda path: (path.count(""), -votes[path], path)):
            home = next((h for h in homes if _one_taxon(name, ranks[: depth + 1], h, path)), None)
            if home is None:
                homes.append(home := path)
            elif clashes := _clashes(home, path):
                kept, dropped = clashes[-1]
                notes.append(f"{name} is under both {kept} and {dropped}: kept under {kept}.")
            home_of[path] = home
        if len(homes) > 1:
            parents = listing(deepest(home) or "nothing" for home in homes)
            notes.append(f"{name} names {len(homes)} different taxa, kept apart: under {parents}.")
        for row in rows:
            names[row][:depth] = home_of[tuple(names[row][:depth])]


def _clashes(one: Lineage, other: Lineage) -> list[tuple[str, str]]:
    return [(a, b) for a, b in zip(one, other, strict=True) if a and b and a != b]


def _one_taxon(name: str, ranks: Sequence[str], one: Lineage, other: Lineage) -> bool:
    """Whether a name under two lines of ancestors was moved, as opposed to being used twice."""
    clashes = _clashes(one, other)
    if not clashes:
        return True
    rank = ranks[-1]
    if rank not in LINNAEAN_RANKS or (rank.endswith("species") and " " not in name):
        return False  # a bare epithet, or a label such as "juvenile"
    if any(parent.islower() or is_everyday(parent) for parent in clashes[-1]):
        return False  # taxonomists move no name from "fox" to "badger"
    # Each code of nomenclature forbids homonyms, so true ones lie in different kingdoms. Where no
    # kingdom is given, a botanical ending or a lineage with nothing in common gives that away.
    by_rank = {r: (a, b) for r, a, b in zip(ranks, one, other, strict=False) if a and b}
    if "kingdom" in by_rank:
        return len(set(by_rank["kingdom"])) == 1
    botanical = any(
        a.endswith(("aceae", "ales")) != b.endswith(("aceae", "ales")) for a, b in clashes
    )
    unrelated = len(clashes) == len(by_rank) and any(
        a[:5] != b[:5] for r, (a, b) in by_rank.items() if r in ("phylum", "class")
    )
    return not (botanical or (unrelated and rank == "genus"))
