"""`--taxonomy`: look the labels up in a table or a Darwin Core checklist of accepted names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from keyout.errors import KeyoutError, listing
from keyout.files import DARWIN_CORE
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.details import COMMON_NAME, TAXON_KEY
from keyout.inputs.readers.darwin_core import Archive
from keyout.inputs.readers.packages import Package
from keyout.inputs.tables.sheet_files import read_sheet
from keyout.inputs.tables.sheets import Sheet
from keyout.inputs.taxa.latin import is_uninomial
from keyout.inputs.taxa.lineages import Lineage, deepest
from keyout.inputs.taxa.names import MAIN_RANKS, is_outside, key, mostly_binomials, read_name

_TERMS = {
    "id": ("taxonID", "id", *TAXON_KEY),
    "parent": ("parentNameUsageID", "parentID"),
    "accepted_id": ("acceptedNameUsageID",),
    "accepted": ("acceptedNameUsage", "accepted_name", "accepted_scientific_name", "accepted"),
    "name": ("canonicalName", "scientificName", "binomial", "name", "taxon"),
    "authorship": ("scientificNameAuthorship",),
    "rank": ("taxonRank", "rank"),
    "synonyms": ("synonyms", "synonym"),
    "common": COMMON_NAME,
    "label": ("label", "code", "species_code", "english_name", "local_name"),
    **{rank: (rank,) for rank in MAIN_RANKS},
}
_DEEPEST_TREE = 40


@dataclass(frozen=True)
class _Taxon:
    lineage: Lineage
    common: str = ""
    key: str = ""


def with_taxonomy(dataset: Dataset, path: Path) -> Dataset:
    """Give each label its accepted name and its higher ranks.

    What the file lacks stays. So does a common name or a code, under the ranks of what it means.
    """
    ranks = ["species" if rank == "label" else rank for rank in dataset.ranks]
    if not ranks or not set(ranks) <= set(MAIN_RANKS):
        raise KeyoutError(
            "--taxonomy works on labels from kingdom to species, not on "
            f"{listing(ranks) or 'none'}. "
            "Name the columns of scientific names with --ranks."
        )
    given = {own: dict(zip(ranks, own, strict=True)) for own in dataset.lineages}
    wanted = {own: _names_in(own) for own in given}
    labels_given = {names[0] for names in wanted.values() if names}
    table = _with_everyday_names_apart(_read(path), labels_given)
    meant = _meanings(table, labels_given)
    taxa = _look_up(table, {name for names in wanted.values() for name in names})
    only_meant = {name: found for name, found in meant.items() if not taxa[name]}
    # Among common names, "lynx" is one too, and not the genus.
    taxa |= meant if only_meant and not mostly_binomials(labels_given) else only_meant
    sure = Counter(n for found in taxa.values() if len(found) == 1 for n in found[0].lineage if n)
    settled: dict[Lineage, _Taxon] = {}
    synonyms, lacking = set(), set()
    for own, names in wanted.items():
        written = tuple(given[own].get(rank, "") for rank in MAIN_RANKS)
        found = next(
            ((n, t) for n in names if (t := _choose(taxa.get(key(n), []), own, sure))), None
        )
        if not found:
            settled[own] = _Taxon(written)
        elif found[0] == names[0]:
            depth = max(index for index, name in enumerate(found[1].lineage) if name)
            above = (
                new or old for new, old in zip(found[1].lineage[:depth], written, strict=False)
            )
            settled[own] = replace(found[1], lineage=(*above, *found[1].lineage[depth:]))
            if key(found[1].lineage[depth]) != key(names[0]):
                synonyms.add(f"{names[0]} as {found[1].lineage[depth]}")
        else:
            settled[own] = _Taxon(
                tuple(a or b for a, b in zip(found[1].lineage, written, strict=True))
            )
        lacking |= set(names[:1]) - {found and found[0]}
    if not any(taxa.values()):
        raise KeyoutError(f"{path} has none of the labels, such as {listing(sorted(lacking), 3)}.")
    rows = [settled[own] for own in dataset.lineages]
    labels = pl.DataFrame([taxon.lineage for taxon in rows], list(MAIN_RANKS), orient="row")
    cells = {COMMON_NAME[0]: [t.common for t in rows], TAXON_KEY[0]: [t.key for t in rows]}
    cells = {n: v for n, v in cells.items() if any(v) and not dataset.sheet.find([n])}
    notes = [f"{path}: read {listing(sorted(synonyms))}."] if synonyms else []
    notes += (
        [f"{path} lacks, or has several taxa called: {listing(sorted(lacking))}."]
        if lacking
        else []
    )
    return replace(
        dataset,
        labels=labels.select(column.name for column in labels if (column != "").any()),
        cells=pl.DataFrame([*dataset.cells, *(pl.Series(n, v) for n, v in cells.items())]),
        notes=(*dataset.notes, *notes),
    )


def _names_in(lineage: Lineage) -> list[str]:
    """What to look a label up by, deepest first. A binomial is followed by its genus."""
    names = [own.text or own.above for own in map(read_name, reversed(lineage))]
    names = [name for name in names if name and not is_outside(name)]
    if len(names) > 1 and names[0].islower() and " " not in names[0]:
        names[0] = f"{names[1]} {names[0]}"
    return list(dict.fromkeys([*names[:1], *(n.split()[0] for n in names[:1]), *names[1:]]))


def _choose(taxa: list[_Taxon], labels: Lineage, sure: Counter[str]) -> _Taxon | None:
    """Of homonyms, the one that agrees with the row's other labels, then with other rows."""

    def merit(taxon: _Taxon) -> tuple[int, int]:
        return len(set(labels) & set(taxon.lineage) - {""}), sum(sure[n] for n in taxon.lineage)

    best = sorted(taxa, key=merit, reverse=True)[:2]
    return best[0] if len(best) == 1 or (best and merit(best[0]) > merit(best[1])) else None


def _read(path: Path) -> pl.DataFrame:
    if path.is_dir() or path.suffix.lower() == ".zip" or path.name == DARWIN_CORE:
        taxa = Archive.open(Package.open(path.parent if path.name == DARWIN_CORE else path)).table(
            "Taxon"
        )
        if taxa is None:
            raise KeyoutError(f"{path} is no checklist: it holds no taxa. Give one that does.")
        sheet = Sheet.of(str(path), taxa, first=1)
    else:
        sheet = read_sheet(path, [*_TERMS["name"], *COMMON_NAME, *MAIN_RANKS])
    columns = {term: sheet.find(names) for term, names in _TERMS.items()}
    keyed = (columns["common"] or columns["label"]) and any(map(columns.get, MAIN_RANKS))
    if not (keyed or any(columns[term] for term in ("name", "genus", "species"))):
        raise KeyoutError(
            f"{path} needs a column called scientificName, species or genus; or common_name "
            "beside a higher rank, such as family."
        )
    return sheet.cells.select(
        **{term: pl.col(c) if c else pl.lit("") for term, c in columns.items()}
    )


def _with_everyday_names_apart(table: pl.DataFrame, labels: set[str]) -> pl.DataFrame:
    """Labels that aren't scientific names may be listed as `species` or `name` all the same."""
    if mostly_binomials(labels):
        return table
    may_be_genera = all(map(is_uninomial, labels))
    for column in ["species"] if may_be_genera else ["species", "name"]:
        cell = pl.col(column)
        is_higher = pl.any_horizontal(cell == pl.col(rank) for rank in MAIN_RANKS[:-1])
        spelt = cell.str.to_lowercase().str.replace_all("_", " ")
        moves = spelt.is_in([key(label) for label in labels]) & ~is_higher
        table = table.with_columns(
            pl.when(moves).then(cell).otherwise("label").alias("label"),
            pl.when(moves).then(pl.lit("")).otherwise(cell).alias(column),
        )
    return table


def _meanings(table: pl.DataFrame, labels: set[str]) -> dict[str, list[_Taxon]]:
    """For the labels that are common names or codes there: each as a species under its ranks."""
    spelt = {key(label): label for label in sorted(labels)}
    text = pl.concat_str("label", "common", separator=";")
    words = sorted({name.split()[0] for name in spelt})
    rows = table.filter(text.str.to_lowercase().str.contains_any(words)).to_dicts()
    matches = [
        (name, row)
        for row in rows
        for name in {key(own) for own in re.split("[;|]", f"{row['label']};{row['common']}")}
        if name in spelt and _own_name(row)
    ]
    if not matches:
        return {}
    taxa = _look_up(table, {_own_name(row) for _, row in matches})
    meant: dict[str, dict[Lineage, _Taxon]] = defaultdict(dict)
    for name, row in matches:
        own = tuple(row[rank] for rank in MAIN_RANKS)
        if taxon := _choose(taxa[key(_own_name(row))], own, Counter()):
            lineage = (*taxon.lineage[:-1], spelt[name])
            common = "" if key(row["common"]) == name else row["common"]
            meant[name][lineage] = _Taxon(lineage, common, row["id"])
    return {name: list(found.values()) for name, found in meant.items()}


def _look_up(table: pl.DataFrame, names: set[str]) -> dict[str, list[_Taxon]]:
    """The taxa that each name may mean. Of millions of rows, few need to be parsed."""
    words = sorted({name.split()[0] for name in names})
    text = pl.concat_str("name", "synonyms", *MAIN_RANKS, separator=" ")
    found = table.filter(text.str.contains_any(words, ascii_case_insensitive=True))
    rows, level = found.to_dicts(), found
    by_id = {row["id"]: row for row in rows if row["id"]}
    for _ in range(_DEEPEST_TREE):
        linked = {*level["parent"], *level["accepted_id"]} - by_id.keys() - {""}
        if (level := table.filter(pl.col("id").is_in(list(linked)))).is_empty():
            break
        by_id |= {row["id"]: row for row in level.to_dicts()}
    accepted = {_name(row["accepted"]) for row in rows} - {""}
    others = table.filter(text.str.contains_any(sorted(accepted))).to_dicts() if accepted else []
    by_name = {
        _own_name(row): row for row in others if _name(row["accepted"]) in ("", _own_name(row))
    }
    taxa: dict[str, dict[Lineage, _Taxon]] = defaultdict(dict)
    aliases: dict[str, dict[Lineage, _Taxon]] = defaultdict(dict)
    for row in rows:
        valid = by_id.get(row["accepted_id"]) or by_name.get(_name(row["accepted"]), row)
        name = _name(valid["accepted"]) or _own_name(valid)
        taxon = _Taxon(_lineage(valid, name, by_id), valid["common"], valid["id"])
        if name in taxon.lineage:
            (taxa if name == _own_name(row) else aliases)[key(_own_name(row))][taxon.lineage] = (
                taxon
            )
            for synonym in filter(None, map(_name, re.split("[;|]", row["synonyms"]))):
                aliases[key(synonym)][taxon.lineage] = taxon
        for higher in _higher(taxon.lineage):
            aliases[key(deepest(higher))].setdefault(higher, _Taxon(higher))
    return {key(n): list((taxa.get(key(n)) or aliases.get(key(n), {})).values()) for n in names}


def _lineage(row: dict[str, str], name: str, by_id: dict[str, dict[str, str]]) -> Lineage:
    found = {rank: _name(row[rank]) for rank in MAIN_RANKS}
    rank = row["rank"].lower() or ("species" if " " in name else "genus")
    if row["rank"] or " " in name or name not in found.values():
        found[rank] = name
    for _ in range(_DEEPEST_TREE):
        if (row := by_id.get(row["parent"], {})) == {}:
            break
        found[row["rank"].lower()] = found.get(row["rank"].lower()) or _own_name(row)
    if found["species"]:
        found["genus"] = found["species"].split()[0] if " " in found["species"] else found["genus"]
    return tuple(found[rank] for rank in MAIN_RANKS)


def _higher(lineage: Lineage) -> Iterator[Lineage]:
    for depth, name in enumerate(lineage[:-1]):
        if name:
            yield (*lineage[: depth + 1], *[""] * (len(lineage) - depth - 1))


def _own_name(row: dict[str, str]) -> str:
    species = row["species"]
    if len(species.split()) == 1 and row["genus"]:
        species = f"{row['genus']} {species}"
    written = row["name"].removesuffix(row["authorship"]) or species
    return _name(written or deepest(row[rank] for rank in MAIN_RANKS))


def _name(written: str) -> str:
    return read_name(written).text
