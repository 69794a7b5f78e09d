import json
import resource
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import keyout
from keyout.inputs.readers import read
from keyout.options import InputOptions
from keyout.outputs.camtrap import CAMTRAP_COLUMNS
from keyout.outputs.sorting import safe_name
from keyout.pipeline import identification
from keyout.pipeline.predictor import Predictor
from tests import formats, tiny


def test_common_names_and_kept_columns_come_with_the_answers(small_model, new_squares):
    table = new_squares.with_columns(answer=pl.lit("mine"), site=pl.int_range(pl.len()))
    answers = keyout.identify(small_model, table, keep="site,answer")
    assert answers.columns[:4] == ["image", "site", "input_answer", "answer"]
    assert answers["site"].cast(int).equals(table["site"])
    named = answers.filter(rank="species")
    assert len(named) > 12
    assert (named["common_name"] == "a " + named["answer"].str.to_lowercase()).all()


def test_darwin_core_fills_no_rank_below_the_answer(small_model, new_squares, tmp_path):
    table = new_squares.with_columns(date=pl.lit("1.5.2024"), lat=pl.lit("-1,5"), lon=pl.lit(2.5))
    for threshold in (0.5, 1.0):
        answers = keyout.identify(
            small_model, table, output=tmp_path / "o.csv", format="dwc", threshold=threshold
        )
        terms = pl.read_csv(
            tmp_path / "o.csv", schema_overrides={"taxonRank": pl.String, "genus": pl.String}
        )
        assert terms["taxonRank"].to_list() == answers["rank"].drop_nulls().to_list()
        assert not terms["genus"].has_nulls()
        assert set(terms.select("eventDate", "decimalLatitude").rows()) <= {("2024-05-01", -1.5)}
        assert len(terms) > 12 or threshold == 1


def test_camtrap_observations_replace_the_package_s_own(small_model, tmp_path):
    package = formats.camtrap(tmp_path / "dp")
    keyout.identify(small_model, package, output=tmp_path / "o.csv", format="camtrap", threshold=0)
    seen = pl.read_csv(tmp_path / "o.csv")
    assert tuple(seen.columns) == CAMTRAP_COLUMNS
    assert seen.select("eventID", "mediaID", "observationLevel").rows() == [
        ("e1", None, "event"),
        ("e2", None, "event"),
        (None, "m4", "media"),
    ]
    assert seen.select("eventStart", "eventEnd").row(0) == (
        "2024-05-01T12:00:00+02:00",
        "2024-05-01T10:00:02+00:00",
    )
    assert seen["observationID"].n_unique() == 3
    (tmp_path / "o.csv").replace(package / "observations.csv")
    assert [own.observation for own in read(package, InputOptions()).samples] == [
        "e1",
        "e1",
        "e1",
        "e2",
        "",
    ]


def test_a_model_of_boxes_needs_them_and_answers_for_each(run, quick, tmp_path):
    import numpy as np
    from PIL import Image

    rng, found = np.random.default_rng(0), {}
    for number in range(72):
        frame, species = Image.new("RGB", (128, 64), "grey"), tiny.SPECIES[number % 6]
        frame.paste(tiny.square(species, rng), (96, 32))
        frame.paste(tiny.square(tiny.SPECIES[rng.integers(6)], rng), (0, 0))
        (tmp_path / "traps" / species).mkdir(parents=True, exist_ok=True)
        frame.save(tmp_path / "traps" / species / f"{number}.png")
        found[f"{species}/{number}.png"] = [("1", 0.9, 1)]
    boxes, model = formats.detections(tmp_path, found), tmp_path / "m.keyout"
    run("train", tmp_path / "traps", "--crop", boxes, "--backbone", quick["backbone"], "-o", model)
    assert keyout.load(model).estimate["accuracy"]["species"] > 0.9
    with pytest.raises(keyout.KeyoutError, match="--no-crop"):
        keyout.identify(model, tmp_path / "traps")
    assert (
        "Wrote 72 answers"
        in run("identify", model, tmp_path / "traps", "--no-crop", "-o", tmp_path / "a.csv").out
    )

    found |= {"Rubra rubra/0.png": [("1", 0.9, 1), ("3", 0.7, 0)], "Rubra rubra/6.png": []}
    boxes = formats.detections(tmp_path, found)
    answers = keyout.identify(
        model, tmp_path / "traps", crop=boxes, output=tmp_path / "o.json", threshold=0.5
    )
    first = answers.filter(pl.col("image").str.contains(r"/[06]\.png"))
    assert first.select("answer", "rank", "bboxX").rows() == [
        ("Rubra rubra", "species", 0.75),
        ("vehicle", None, 0.0),
        ("blank", None, None),
    ]
    written = json.loads((tmp_path / "o.json").read_text())
    images = {own["file"]: own["detections"] for own in written["images"]}
    animal, vehicle = images["Rubra rubra/0.png"]
    assert written["classification_categories"][animal["classifications"][0][0]] == "Rubra rubra"
    assert (animal["bbox"], vehicle["category"], vehicle["conf"], images["Rubra rubra/6.png"]) == (
        formats.BOXES[1],
        "3",
        0.7,
        [],
    )


def test_blank_and_human_are_outside_the_taxonomy_and_the_promise(squares, quick, tmp_path):
    names = {"Caerula caerulea": "blank", "Caerula violacea": "Human"}
    table = squares.with_columns(pl.col("species").replace(names))
    model = keyout.train(table, max_error=0.2, **quick)
    assert model.estimate["ranks"]["species"]["tested"] == 100
    assert model.estimate["outside"]["animals_called_blank"] == 0
    answers = model.identify(table[4:6])
    assert answers.select("answer", "rank", "best_genus").rows() == [
        ("blank", None, None),
        ("Human", None, None),
    ]
    mistaken = tiny.squares(tmp_path, 12, seed=2).with_columns(
        genus=pl.lit("Rubra"), species=pl.lit("Rubra rubra")
    )
    assert keyout.evaluate(model, mistaken)["outside"]["animals_called_blank"] == pytest.approx(
        2 / 12
    )


def test_sorting_never_moves_or_overwrites_and_a_rerun_adds_nothing(
    small_model, new_squares, tmp_path, monkeypatch
):
    first, second = (Path(new_squares["image"][row]) for row in (0, 6))
    for folder, path in (("a", first), ("b", second)):
        (tmp_path / "in" / folder).mkdir(parents=True)
        (tmp_path / "in" / folder / "x.png").write_bytes(path.read_bytes())
    for links in (True, True, False):
        if not links:
            monkeypatch.setattr(
                Path, "hardlink_to", lambda *_: (_ for _ in ()).throw(PermissionError())
            )
        keyout.identify(
            small_model, tmp_path / "in", sort_into=tmp_path / f"out-{links}", threshold=0.3
        )
        found = {
            path.name: path.read_bytes()
            for path in (tmp_path / f"out-{links}/Rubra rubra").iterdir()
        }
        assert found == {"x.png": first.read_bytes(), "x (2).png": second.read_bytes()}
    assert len(list((tmp_path / "in").rglob("*.png"))) == 2
    with pytest.raises(keyout.KeyoutError, match="inside the input"):
        keyout.identify(small_model, tmp_path / "in", sort_into=tmp_path / "in/sorted")
    assert [safe_name(name) for name in ("../../etc", "..", "CON", "a/b: c?")] == [
        "_.._etc",
        "_",
        "_CON",
        "a_b_ c_",
    ]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_broken_run_carries_on_to_the_same_rows_and_redoes_a_replaced_photo(
    small_model, tmp_path, monkeypatch, suffix
):
    table, output = tiny.squares(tmp_path / "photos", 500, seed=3), tmp_path / f"a.{suffix}"
    monkeypatch.setattr(identification, "_PAGE", 1)
    heads, real = [], Predictor.head

    def head(self, vectors, context):
        heads.append(len(vectors))
        if len(heads) == 4:
            raise KeyboardInterrupt
        return real(self, vectors, context)

    monkeypatch.setattr(Predictor, "head", head)
    with pytest.raises(KeyboardInterrupt):
        keyout.identify(small_model, table, output=output)
    assert not output.exists()
    Path(table["image"][0]).write_bytes(Path(table["image"][2]).read_bytes())
    resumed = keyout.identify(small_model, table, output=output)
    assert heads[4:] == [128, 116]
    assert_frame_equal(resumed, keyout.identify(small_model, table))
    assert getattr(pl, f"read_{suffix}")(output)["image"].equals(table["image"])
    assert sorted(path.name for path in tmp_path.iterdir()) == [output.name, "photos"]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.jsonl", "a.json"])
def test_a_full_disk_gives_a_clear_error_and_leaves_the_old_file(
    small_model, new_squares, tmp_path, name
):
    keyout.identify(small_model, new_squares)
    (tmp_path / name).write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(keyout.KeyoutError, match="free some space"):
            keyout.identify(small_model, new_squares, output=tmp_path / name, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_the_cache_is_shown_and_cleared_and_nothing_else_in_its_folder_is(
    run, small_model, new_squares, tmp_path, monkeypatch
):
    monkeypatch.setenv("KEYOUT_CACHE", str(tmp_path))
    (tmp_path / "mine.txt").write_text("kept")
    keyout.identify(small_model, new_squares)
    assert json.loads(run("cache", "--json").out)["entries"] == len(new_squares)
    assert " 0 entries" in run("cache", "--clear").out
    assert (tmp_path / "mine.txt").exists()


QUIET = """
import sys, keyout
opened, events = [], ("socket.connect", "socket.getaddrinfo", "socket.sendto")
sys.addaudithook(lambda event, given: event in events and opened.append(given))
table, backbone, folder = sys.argv[1:]
model = keyout.train(table, backbone=backbone, folds=2, output=f"{folder}/m.keyout")
keyout.identify(model, table, output=f"{folder}/a.csv")
keyout.audit(table, backbone=backbone, folds=2, output=f"{folder}/audit.csv")
keyout.explain(model, model.identify(table)["image"][0], output=f"{folder}/e.html")
keyout.export(model, f"{folder}/export")
keyout.split(table, quick=True)
print(opened)
"""


def test_nothing_opens_a_connection_not_even_for_a_table_of_links(python, squares, quick, tmp_path):
    link = squares[:1].with_columns(image=pl.lit("http://127.0.0.1:9/a.jpg"))
    pl.concat([squares, link]).write_csv(tmp_path / "t.csv")
    done = python("-c", QUIET, tmp_path / "t.csv", quick["backbone"], tmp_path)
    assert done.stdout.strip() == "[]", done.stderr


def test_no_output_replaces_a_table_of_the_package_that_is_its_input(small_model, tmp_path):
    package = formats.camtrap(tmp_path)
    with pytest.raises(keyout.KeyoutError, match="also an input"):
        keyout.identify(small_model, package, output=package / "observations.csv", format="camtrap")
    for _ in range(2):
        keyout.identify(small_model, package, output=package / "answers.csv")


def test_megadetector_s_paths_start_above_all_the_folders(small_model, tmp_path):
    folders = [formats.photo(tmp_path / name / "1.jpg").parent for name in "ab"]
    keyout.identify(small_model, folders, output=tmp_path / "o.json")
    images = json.loads((tmp_path / "o.json").read_text())["images"]
    assert [own["file"] for own in images] == ["a/1.jpg", "b/1.jpg"]
