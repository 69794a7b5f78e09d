"""A person's labels in place of the model's answers."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from keyout.arrays import Bools, Ints
from keyout.errors import KeyoutError, listing
from keyout.inputs.boxes import BOX_COLUMNS
from keyout.inputs.dataset import Dataset
from keyout.inputs.readers import read
from keyout.inputs.readers.roles import IMAGE, OBSERVATION
from keyout.inputs.sample import Sample
from keyout.inputs.splits.assignment import REMOVED, REVIEWED_AS, SPOT_CHECK
from keyout.inputs.tables import sheet_files
from keyout.inputs.tables.values import read_numbers
from keyout.inputs.taxa.latin import is_binomial
from keyout.inputs.taxa.lineages import Lineage, deepest, tidy
from keyout.inputs.taxa.names import is_outside, key
from keyout.media.sources import Box, identity, stored
from keyout.options import InputOptions
from keyout.pipeline.identification import Identifications
from keyout.tasks.taxon import Taxon

_MODELS_OWN = ("confidence", "known_p", "candidates", "why", "note")
"""Columns that speak of the model's answer, and so are empty under a person's."""


@dataclass(frozen=True)
class Label:
    """What a person said of a photo. With no name in its `lineage`, they could not tell."""

    lineage: Lineage
    spot_check: bool = False
    removed: bool = False
    box: Box | None = None


@dataclass(frozen=True)
class PersonLabels:
    """The labels of each photo, by its input's place and its name there, and what to warn of."""

    of_photo: dict[tuple[int, str], list[Label]]
    warnings: list[str]

    def of(self, sample: Sample, cropped: bool) -> Label | None:
        """The last that was given. Among `cropped` rows, one with a box is of that box alone."""
        for label in reversed(self.of_photo.get((sample.part, sample.image), ())):
            own = sample.region.box
            if not (cropped and label.box and own) or np.allclose(label.box, own, atol=1e-3):
                return label
        return None


def read_labels(path: Path, taxon: Taxon, dataset: Dataset) -> PersonLabels:
    """Read a table or a folder of labels, and find its photos or observations in the `dataset`."""
    table = _read(path)
    finder, labels = _PhotoFinder(dataset, table), defaultdict(list)
    strangers, skipped = [], 0
    for sample, label, given in _labels(table, taxon):
        if not (given or label.removed):
            skipped += label.spot_check
        elif photos := finder(sample):
            for photo in photos:
                labels[photo].append(label)
        else:
            strangers.append(sample.image)
    if strangers and not labels:
        raise KeyoutError(
            f"{path} labels none of these photos, but {listing(strangers, 3)}. "
            f"Name them as the input does, such as {dataset.images[0]}."
        )
    warnings = [] if labels else [f"{path} has no labels yet."]
    if strangers:
        warnings.append(
            f"{len(strangers):,} labels in {path} are of photos that are not in the input: "
            f"{listing(strangers, 3)}."
        )
    if skipped:
        warnings.append(
            f"{skipped:,} photos of the spot check were skipped. Label them if you can: a sample "
            "without the hard ones makes the model look better than it is."
        )
    return PersonLabels(dict(labels), warnings)


def with_labels(identified: Identifications, labels: PersonLabels) -> Identifications:
    """A label goes for its photo's whole record. Photos with different species are parted."""
    dataset, taxon = identified.dataset, identified.model.taxon
    assert taxon
    given = [labels.of(sample, dataset.cropped) for sample in dataset.samples]
    rows = np.flatnonzero([not (label and label.removed) for label in given])
    if not len(rows):
        raise KeyoutError("The labels remove every photo. Check their column reviewed_as.")
    old_of, observation_of = identified.record_of.tolist(), dataset.observations.tolist()
    said: dict[int, list[Label]] = defaultdict(list)
    for row in rows.tolist():
        if label := given[row]:
            said[old_of[row]].append(label)
    records: dict[object, tuple[int, Lineage | None]] = {}
    keys = []
    for row in sorted(rows.tolist(), key=old_of.__getitem__):
        old = old_of[row]
        lineage = _decided(given[row], said[old]) if old in said else None
        own = old if lineage is None else (observation_of[row], lineage)
        records.setdefault(own, (row, lineage))
        keys.append((row, own))
    numbers = {own: number for number, own in enumerate(records)}
    firsts, lineages = zip(*records.values(), strict=True)
    record_of = np.array([numbers[own] for _, own in sorted(keys, key=lambda pair: pair[0])])
    olds = identified.record_of[list(firsts)]
    labelled = identified.regrouped(olds, record_of, rows)
    labelled = replace(labelled, overruled=labelled.table.select("answer", "note"))
    observations = dataset.observations[list(firsts)]
    table = _relabelled(labelled.table, list(lineages), taxon)
    main = _main(table, observations)
    sampled = [any(label.spot_check for label in said.get(old, ())) for old in olds.tolist()]
    labelled = labelled.with_table(_with_other_species(table, observations, main, taxon), main)
    notes = [*labels.warnings, *_new_names(lineages, taxon)]
    if removed := len(dataset) - len(rows):
        notes.append(f"Left out {removed:,} photos that the labels mark as removed.")
    return replace(labelled, sampled=np.array(sampled)).warned(*notes)


def is_by_person(answers: pl.DataFrame) -> pl.Expr:
    """Which of these answers are a person's labels."""
    return (
        pl.col("decided_by").eq_missing("person")
        if "decided_by" in answers.columns
        else pl.lit(False)
    )


def _read(path: Path) -> Dataset:
    """A table may name observations and no photos, as the answers do."""
    options = InputOptions(events=0)
    if path.suffix.lower() in sheet_files.SUFFIXES and path.is_file():
        sheet = sheet_files.read_sheet(path, [*IMAGE, *OBSERVATION])
        if sheet.cells.is_empty():
            return Dataset([])
        if not sheet.find(IMAGE):
            options = replace(options, image=sheet.find(OBSERVATION))
    table = read(path, options, present=False, labelled=True)
    if not table.ranks:
        raise KeyoutError(
            f"{path} has no labels. Put them in a column called label or species, and leave it "
            "empty where the model's answer is to stay."
        )
    return table


def _labels(table: Dataset, taxon: Taxon) -> Iterator[tuple[Sample, Label, bool]]:
    """Each row with its label, and whether anything was written as that."""
    if not len(table):
        return
    column, boxes = table.sheet.find([REVIEWED_AS]), np.full((len(table), 4), np.nan)
    chosen = table.cells[column].to_list() if column else [""] * len(table)
    if table.sheet.has(*BOX_COLUMNS):
        names = (table.sheet.column(name, "labels") for name in BOX_COLUMNS)
        boxes = np.column_stack([read_numbers(*table.texts(name)) for name in names])
    written, ranks = table.lineages, taxon.taxonomy.ranks
    if table.ranks == ("label",):  # of no stated rank, so `_ModelNames` looks each up at every one
        deepest_only = [(*[""] * (len(ranks) - 1), label) for (label,) in written]
        lineages = tidy(ranks, deepest_only, taxon.taxonomy.tips).lineages
    else:
        lineages = taxon.lineages(table)
    placed = _ModelNames(taxon)
    for sample, cells, lineage, how, box in zip(
        table.samples, written, lineages, chosen, boxes, strict=True
    ):
        own = None if np.isnan(box).any() else tuple(box)
        label = Label(placed(lineage, deepest(cells)), how == SPOT_CHECK, how == REMOVED, own)
        yield sample, label, any(cells)


class _ModelNames:
    """Spells a label as the model does, with the ranks above it that the model knows."""

    def __init__(self, taxon: Taxon) -> None:
        self._taxonomy = taxonomy = taxon.taxonomy
        self._found: dict[tuple[Lineage, str], Lineage] = {}
        self._known: dict[str, Lineage] = {}
        common = taxon.details.get("common_name", {})
        for tip in taxonomy.truth:
            names = self._spelt(tip.tolist(), ("",) * len(tip))
            for depth, name in enumerate(names):
                cut = (*names[: depth + 1], *[""] * (len(names) - depth - 1))
                self._known |= {key(own): cut for own in (common.get(name), name) if own}

    def __call__(self, lineage: Lineage, written: str) -> Lineage:
        if (lineage, written) not in self._found:
            self._found[lineage, written] = self._place(lineage, written)
        return self._found[lineage, written]

    def _place(self, lineage: Lineage, written: str) -> Lineage:
        if self._taxonomy.ranks[-2:] == ("genus", "species") and is_binomial(lineage[-1]):
            lineage = (*lineage[:-2], lineage[-2] or lineage[-1].split()[0], lineage[-1])
        taxa = self._taxonomy.match([lineage])[0].tolist()
        named = [depth for depth, name in enumerate(lineage) if name]
        if named and taxa[named[-1]] >= 0:
            return self._spelt(taxa, lineage)
        # One column of labels may hold genera and common names among its species.
        return self._known.get(key(written)) or self._spelt(taxa, lineage)

    def _spelt(self, taxa: list[int], lineage: Lineage) -> Lineage:
        ranks = zip(self._taxonomy.names, taxa, lineage, strict=True)
        names = tuple(own[taxon] if taxon >= 0 else name for own, taxon, name in ranks)
        new_outside = taxa[-1] < 0 and is_outside(names[-1])
        return tuple(name.lower() for name in names) if new_outside else names


class _PhotoFinder:
    """The photos that a label is of: by its file, its name, its observation or its path's end."""

    def __init__(self, dataset: Dataset, table: Dataset) -> None:
        wanted = {_parts(image)[-1:] for image in table.images}
        self._named: dict[object, list[Sample]] = defaultdict(list)
        for sample in dataset.samples:
            self._named["observation", sample.observation].append(sample)
            if (parts := _parts(sample.image))[-1:] in wanted:
                self._named["file", identity(stored(sample.file))].append(sample)
                self._named["image", sample.image].append(sample)
                for start in range(len(parts)):
                    self._named["end", parts[start:]].append(sample)

    def __call__(self, label: Sample) -> set[tuple[int, str]]:
        ways = [("file", identity(stored(label.file))), ("image", label.image)]
        ways += [("observation", label.image), ("end", _parts(label.image))]
        for way, name in ways:
            if name and (found := self._named.get((way, name))):
                photos = {(sample.part, sample.image) for sample in found}
                if way in ("image", "end") and len(photos) > 1:
                    raise KeyoutError(
                        f"{label.where}: {label.image} could be any of "
                        f"{listing((str(own.file) for own in found), 3)}. Give its folder too."
                    )
                return photos
        return set()


def _parts(image: str) -> tuple[str, ...]:
    return tuple(image.casefold().replace("\\", "/").split("/"))


def _decided(own: Label | None, of_record: list[Label]) -> Lineage:
    """A photo's final label: the fullest in its record that agrees with its own.

    An empty frame of a fox's sequence stays in the fox's record.
    """
    lineages = [label.lineage for label in of_record]
    animals = [lineage for lineage in lineages if any(lineage) and not is_outside(lineage[-1])]
    if not animals:  # in the alphabet, blank comes before human and vehicle
        return max(lineages)
    if own and own.lineage in animals:
        pairs = ((other, zip(own.lineage, other, strict=True)) for other in animals)
        animals = [other for other, names in pairs if all(a in ("", b) for a, b in names)]
    return min(animals, key=lambda lineage: lineage.count(""))


def _relabelled(table: pl.DataFrame, lineages: list[Lineage | None], taxon: Taxon) -> pl.DataFrame:
    ranks = taxon.taxonomy.ranks
    by_person = pl.lit(pl.Series([lineage is not None for lineage in lineages]))
    blank = ("",) * len(ranks)
    names = pl.DataFrame(
        [lineage or blank for lineage in lineages],
        {f"best_{rank}": pl.String for rank in ranks},
        orient="row",
    ).select(pl.all().replace("", None))
    answer = names.select(pl.coalesce(reversed(names.columns))).to_series()
    outside = answer.is_in([name for name in answer.drop_nulls().unique() if is_outside(name)])
    ranked = (pl.when(pl.col(f"best_{own}").is_not_null()).then(pl.lit(own)) for own in ranks[::-1])
    values: dict[str, pl.Series | None] = {column.name: column for column in names}
    values["answer"] = answer.fill_null("unknown")
    values["rank"] = names.select(pl.when(~outside).then(pl.coalesce(ranked))).to_series()
    for name, details in taxon.details.items():
        values[name] = answer.replace_strict(details, default=None, return_dtype=pl.String)
    values |= dict.fromkeys([*_MODELS_OWN, *(f"best_{rank}_p" for rank in ranks)])
    table = table.with_columns(
        pl.when(by_person).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in values.items()
        if name in table.columns
    )
    whose = pl.when(by_person).then(pl.lit("person")).when(pl.col("answer").is_not_null())
    decided_by = table.select(decided_by=whose.then(pl.lit("model"))).to_series()
    table = table.rename({"decided_by": "input_decided_by"}, strict=False)
    return table.insert_column(table.columns.index("confidence") + 1, decided_by)


def _main(table: pl.DataFrame, observations: Ints) -> Bools:
    """[records]: the one that answers for each observation, which is a person's if any is."""
    order = np.lexsort((table["decided_by"].ne_missing("person").to_numpy(), observations))
    firsts = order[np.unique(observations[order], return_index=True)[1]]
    return np.isin(np.arange(len(table)), firsts)


def _with_other_species(
    table: pl.DataFrame, observations: Ints, main: Bools, taxon: Taxon
) -> pl.DataFrame:
    if main.all() and "also" not in table.columns:
        return table
    named = (pl.col("rank") == taxon.taxonomy.ranks[-1]) | (pl.col("decided_by") == "person")
    others = pl.col("answer").filter(named & ~pl.col("main")).str.join("; ").over("group")
    own = table.select("answer", "rank", "decided_by", main=main, group=observations)
    return table.with_columns(own.select(also=pl.when("main").then(others.replace("", None))))


def _new_names(lineages: tuple[Lineage | None, ...], taxon: Taxon) -> list[str]:
    """They may be misspelt."""
    known = {name for names in taxon.taxonomy.names for name in names}
    names = Counter(deepest(lineage) for lineage in lineages if lineage and any(lineage))
    new = [
        f"{n} ({times:,})"
        for n, times in names.most_common()
        if n not in known and not is_outside(n)
    ]
    return [f"The labels name taxa that the model lacks: {listing(new, 20)}."] if new else []
