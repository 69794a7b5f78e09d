"""Public tables as they come. Each count is worked out again with the standard library."""

import csv
import io
import json
import shutil
import zipfile

import numpy as np
import pytest

import keyout
from keyout.inputs.labels.details import read_details
from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.readers import read
from keyout.inputs.readers.paths import download_name, downloads_for, is_link
from keyout.inputs.taxa.lineages import tidy
from keyout.inputs.taxa.taxonomy import Taxonomy
from keyout.options import InputOptions
from tests.tiny import SPECIES, square


def rows(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8"))))


def distinct(records, column):
    return len({own[column].strip() for own in records} - {""})


def fishnet(path):
    return len(found := rows(path)), len(found), distinct(found, "species")


def snakeclef(path):
    return len(found := rows(path)), len(found), distinct(found, "binomial")


def fungi(path):
    return len(found := rows(path)), len(found), distinct(found, "taxonID_index")


def inaturalist(path):
    found = rows(path)
    return (
        len(found),
        distinct(found, "id"),
        distinct([r for r in found if " " in r["scientific_name"]], "scientific_name"),
    )


def gbif(path):
    def table(name):
        lines = zipfile.ZipFile(path).read(name).decode().splitlines()
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))

    media = [own for own in table("multimedia.txt") if own["type"] == "StillImage"]
    shown = {own["gbifID"].strip() for own in media}
    return (
        len(media),
        len(shown),
        distinct([r for r in table("occurrence.txt") if r["gbifID"].strip() in shown], "species"),
    )


def camtrap(path):
    seen = [own for own in rows(path / "observations.csv") if own["observationLevel"] == "media"]
    animals = [
        own for own in seen if own["observationType"] == "animal" and " " in own["scientificName"]
    ]
    names = {
        own["mediaID"]: {o["scientificName"] for o in animals if o["mediaID"] == own["mediaID"]}
        for own in animals
    }
    animals = [
        own for own in animals if len(names[own["mediaID"]]) == 1
    ]  # a gadwall is never alone
    return (
        len(rows(path / "media.csv")),
        distinct(seen, "eventID"),
        distinct(animals, "scientificName"),
    )


def challenge(path):
    found = json.loads(path.read_text())
    return (
        len(found["images"]),
        len(found["images"]),
        len({own["category_id"] for own in found["annotations"]}),
    )


TABLES = {
    "fishnet-test.csv": fishnet,
    "snakeclef.csv": snakeclef,
    "danish-fungi.csv": fungi,
    "inaturalist-export.csv": inaturalist,
    "gbif-download.zip": gbif,
    "camtrap-dp": camtrap,
    "inat2019-val.json": challenge,
}


@pytest.mark.parametrize("name", TABLES)
def test_the_photos_observations_and_species_are_all_there(real_data, name):
    path = real_data / "tables" / name
    dataset = read(path, InputOptions(), present=False)
    labelled = read_labelled(path, InputOptions(), present=False)
    ranks, given = labelled.ranks, labelled.lineages
    if "inaturalist" in name:  # whose one column holds genera too
        ranks, given = ("genus", *ranks), [("", *own) for own in given]
    taxonomy = Taxonomy.of(ranks, lineages := tidy(ranks, given).lineages)
    found = len(dataset), dataset.observations.max() + 1, taxonomy.species.sum()
    assert found == TABLES[name](path)
    if "gbif" in name:  # which holds one species, and so trains on a trait alone
        details = read_details(labelled, taxonomy, taxonomy.truth[taxonomy.tips_of(lineages)])
        assert details["taxon_key"]["Amblyomma americanum"] == "2184301"


@pytest.mark.parametrize("name", TABLES)
def test_it_trains_once_photos_are_put_at_its_paths(real_data, name, quick, tmp_path):
    source, path = real_data / "tables" / name, tmp_path / name
    (shutil.copytree if source.is_dir() else shutil.copy)(source, path)
    dataset, rng = read(path, InputOptions(), present=False), np.random.default_rng(0)
    chosen = rng.permutation(len(dataset))[: 300 if "gbif" in name else 60].tolist()
    for row in chosen:
        written = dataset.images[row]
        home = (path if source.is_dir() else tmp_path) / written.lstrip("/")
        if "Folder" in dataset.cells.columns:
            home = tmp_path / dataset.cells["Folder"][row] / written.rpartition("/")[2]
        elif is_link(written):
            home = downloads_for(path) / download_name(written)
        home.parent.mkdir(parents=True, exist_ok=True)
        home.unlink(missing_ok=True)
        square(SPECIES[row % 6], rng).save(home, "PNG")
    model = keyout.train(path, traits="sex" if "gbif" in name else None, **quick)
    assert model.estimate["photos"] >= len(chosen) * 0.98
    details = model.bundle.taxon and model.bundle.taxon.details
    if name == "inaturalist-export.csv":
        assert details["common_name"]["Calopteryx maculata"] == "Ebony Jewelwing"
