"""Damaged files end in a result or a clear error, and in nothing else. `FUZZ_ROUNDS` runs more."""

import contextlib
import json
import os
import random
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keyout
from keyout.api.model import Model
from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.labels.targets import read_labels
from keyout.media.photos import Photo, within
from keyout.model.file import model_hash, read_model
from keyout.options import InputOptions, TrainOptions
from tests import formats

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))
SCRAPS = [
    b"",
    b'"',
    b",",
    b"\t",
    b"\n",
    b"\0",
    b"\xff",
    b"-1",
    b"null",
    b"[]",
    b"{}",
    b"1e999",
    b"../",
    b"<",
    b"9" * 30,
]
VALUES = [None, -1, 0, 1e99, "", "x", [], [[]], {}, True, [1, "a"]]


def damaged(content, rng):
    with contextlib.suppress(ValueError):
        if rng.random() < 0.7:
            return json.dumps(altered(json.loads(content), rng)).encode()
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(content) + 1)
        scrap = rng.choice(
            [*SCRAPS, rng.randbytes(1), content[rng.randrange(len(content) + 1) :][:20]]
        )
        content = (
            content[:start] + scrap + content[start + rng.choice([0, 1, len(scrap), 12, 400]) :]
        )
    return content


def altered(value, rng):
    if not value or not isinstance(value, dict | list) or rng.random() < 0.1:
        return rng.choice(VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = altered(value[key], rng)
    return value


def table(suffix):
    def make(folder):
        frame = pl.DataFrame(
            {
                "image": [formats.photo(folder / "a.jpg").name] * 2,
                "species": ["Salmo trutta", "Esox sp."],
                "split": ["train", "val"],
            }
        )
        getattr(frame, {"xlsx": "write_excel"}.get(suffix, f"write_{suffix}"))(
            folder / f"t.{suffix}"
        )
        return folder / f"t.{suffix}"

    return make


def boxes(folder):
    formats.photo(folder / "a.jpg")
    return formats.detections(folder, {"a.jpg": [("1", 0.9, 0), ("2", 0.9, 1)]})


def folders(folder):
    formats.photo(folder / "cat/1.jpg")
    return Path(formats.zipped(formats.photo(folder / "dog/1.jpg").parents[1]))


EXAMPLES = {name: table(name) for name in ("csv", "xlsx", "parquet")} | {
    own.__name__: own
    for own in (formats.darwin_core, formats.camtrap, formats.coco, formats.voc, boxes, folders)
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_damaged_input(name, tmp_path):
    path, rng, refused = EXAMPLES[name](tmp_path / "data"), random.Random(0), 0
    files = [path] if path.is_file() else sorted(p for p in path.rglob("*.*") if p.suffix != ".jpg")
    for _ in range(ROUNDS):
        file = rng.choice(files)
        original = file.read_bytes()
        file.write_bytes(damaged(original, rng))
        try:
            dataset = read_labelled(path, InputOptions(crop=rng.choice([None, None, True])))
            Photo(dataset.sources[0]).pixels(within(8))
            read_labels(dataset, InputOptions(), TrainOptions())
        except keyout.KeyoutError:
            refused += 1
        file.write_bytes(original)
    assert refused


def test_a_damaged_model(small_model, new_squares, tmp_path):
    rng, refused, path = random.Random(0), 0, tmp_path / "m.keyout"
    with zipfile.ZipFile(small_model) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for _ in range(2 * ROUNDS):
        victim = rng.choice(["manifest.json", rng.choice(list(members))])
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, damaged(content, rng) if name == victim else content)
        try:
            keyout.identify(path, new_squares[:1], max_error=0.1)
        except keyout.KeyoutError:
            refused += 1
    assert refused > ROUNDS


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.dictionaries(st.text(), st.text()),
    st.lists(st.floats(0, 2, width=32), min_size=9, max_size=9),
    st.booleans(),
)
def test_whatever_a_model_holds_survives_its_file(
    small_model, tmp_path_factory, names, thresholds, crops
):
    from dataclasses import replace

    model, path = read_model(small_model), tmp_path_factory.getbasetemp() / "round-trip.keyout"
    parameters = replace(model.taxon.parameters, thresholds=np.array(thresholds, np.float32))
    taxon = replace(model.taxon, details={"common_name": names}, parameters=parameters)
    Model(changed := replace(model, tasks=(taxon,), crops=crops)).save(path)
    again = read_model(path)
    assert (again.taxon.details, again.crops) == (taxon.details, crops)
    assert model_hash(again) == model_hash(changed)
    assert again.taxon.parameters.thresholds.tolist() == thresholds
