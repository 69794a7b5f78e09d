import json

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient
from polars.testing import assert_frame_equal

import keyout
from benchmarks.clips import encode_clip
from keyout.inputs.boxes import BOX_COLUMNS
from keyout.inputs.labels.reading import read_labelled
from keyout.options import InputOptions
from keyout.pipeline.preparation import TrainSettings, prepare
from keyout.web.app import make_app
from keyout.web.service import Service
from tests import scenes

ONE, OTHER, _ = scenes.SPECIES
MIDDLE = {
    "x": pl.col("bboxX") + pl.col("bboxWidth") / 2,
    "y": pl.col("bboxY") + pl.col("bboxHeight") / 2,
}


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    return scenes.sequences(tmp_path_factory.mktemp("card"), each=10)


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """Other sites, in another season."""
    return scenes.sequences(
        tmp_path_factory.mktemp("later"), 2, first_site=100, tint=(150, 130, 100)
    )


@pytest.fixture(scope="module")
def finding(card, tmp_path_factory):
    path = tmp_path_factory.mktemp("finding") / "traps.keyout"
    keyout.train(card, find=True, max_error=0.2, folds=5).save(path)
    return keyout.load(path)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A burst whose first frame has two species."""
    folder = tmp_path_factory.mktemp("pair")
    for second, animals in enumerate([[(ONE, (0.2, 0.6)), (OTHER, (0.75, 0.5))], [], []]):
        scenes.scene(200, second, animals).save(folder / f"{second}.png")
    return pl.DataFrame(
        {"image": [str(own) for own in sorted(folder.iterdir())], "observation": "a"}
    )


def test_sequences_are_named_or_called_blank_in_another_season(finding, later):
    answers = finding.identify(later)
    truth = later.unique("observation", maintain_order=True)
    assert answers["observation", "answer"].rows() == truth["observation", "label"].rows()
    assert answers["animals"].to_list() == [int(own != "blank") for own in truth["label"]]
    assert set(answers.filter(answer="blank")["note"]) == {"no animal was found"}


def test_the_box_is_round_the_animal_in_the_photo_that_it_names(finding, later):
    answers = finding.identify(later).filter(pl.col("answer") != "blank")
    truth = answers.select(image="best_photo").join(later, "image", maintain_order="left")
    np.testing.assert_allclose(answers.select(**MIDDLE), truth["x", "y"], atol=0.07)


def test_an_empty_frame_teaches_no_species(card):
    found = prepare(read_labelled(card, InputOptions()), TrainSettings.of({"find": True}))
    taught = {
        found.dataset.images[row]
        for row in found.training_set.fitted(np.ones(len(found.dataset), bool))
    }
    left = card.filter(pl.col("x").is_null() & (pl.col("label") != "blank"))
    assert taught.isdisjoint(left["image"])
    assert set(card.filter(label="blank")["image"]) <= taught


def test_with_no_blank_label_an_empty_sequence_is_unknown_and_says_why(card, later):
    model = keyout.train(card.filter(pl.col("label") != "blank"), find=True, max_error=0.2, folds=5)
    answers = model.identify(later.filter(label="blank"))
    assert set(answers["answer", "note", "animals", "bboxX"].rows()) == {
        ("unknown", "no animal was found", 0, None)
    }


def test_two_animals_in_a_frame_are_counted_and_boxed_each_under_its_own_name(
    finding, pair, tmp_path
):
    (row,) = keyout.identify(finding, pair, output=tmp_path / "a.json").to_dicts()
    assert {row["answer"], row["also"]} == {ONE, OTHER}
    written = json.loads((tmp_path / "a.json").read_text())
    first, *rest = (own["detections"] for own in written["images"])
    names = written["classification_categories"]
    from_left = sorted(first, key=lambda own: own["bbox"][0])
    assert [names[own["classifications"][0][0]] for own in from_left] == [ONE, OTHER]
    assert rest == [[], []]


def test_camtrap_dp_has_the_event_and_then_a_row_for_each_box(finding, later, tmp_path):
    keyout.identify(finding, later.head(3), output=tmp_path / "a.csv", format="camtrap")
    rows = pl.read_csv(tmp_path / "a.csv")
    assert rows["observationLevel"].to_list() == ["event", "media", "media"]
    assert rows["mediaID"].to_list() == [None, *later["image"][:2]]
    assert (rows["observationID"].n_unique(), set(rows["scientificName"])) == (3, {ONE})
    np.testing.assert_allclose(rows[1:].select(**MIDDLE), later["x", "y"][:2], atol=0.07)


def test_crop_gives_a_row_for_each_box_that_is_found(finding, pair):
    answers = finding.identify(pair, crop=True)
    assert sorted(answers["answer"][:2]) == sorted([ONE, OTHER])
    assert answers["answer", "bboxX"][2:].rows() == [("blank", None)] * 2


def test_a_clip_is_named_from_the_frame_that_shows_the_animal(finding, tmp_path):
    frames = [scenes.scene(300, n, [(OTHER, (0.5, 0.5))] if n == 2 else []) for n in range(5)]
    (row,) = finding.identify(encode_clip(frames, tmp_path / "a.mp4")).to_dicts()
    assert (row["answer"], row["animals"], int(row["second"])) == (OTHER, 1, 2)


def test_the_users_box_wins(finding, pair):
    box = dict(zip(BOX_COLUMNS, (0.62, 0.32, 0.26, 0.36), strict=True))
    (row,) = finding.identify(pair.head(1).with_columns(**box)).to_dicts()
    assert (row["best_label"], row["also"]) == (OTHER, None)
    assert {name: row[name] for name in BOX_COLUMNS} == box


def test_training_photos_are_known_whatever_box_is_found_in_them(finding, card, later):
    figures = keyout.evaluate(finding, [card.head(6).drop("observation"), later])
    assert (figures["trained_on"], figures["photos"]) == (6, len(later))
    assert figures["outside"]["animals_called_blank"] == 0


def test_a_broken_frame_gets_its_reason_and_spoils_nothing(finding, later, tmp_path):
    (tmp_path / "empty.jpg").touch()
    broken = later.head(1).with_columns(image=pl.lit(str(tmp_path / "empty.jpg")))
    (row,) = finding.identify(pl.concat([broken, later.head(3)])).to_dicts()
    assert row["answer"] == ONE
    assert row["problem"].endswith("the file is empty")


def test_the_server_finds_what_identify_finds(finding, pair):
    client = TestClient(make_app(Service(finding.predictor())), base_url="http://localhost")
    photos = [("photos", (own, open(own, "rb").read())) for own in pair["image"]]  # noqa: PTH123, SIM115
    (answer,) = client.post("/identify", files=photos, data={"observation": "a"}).json()["answers"]
    expected = finding.identify(pair).drop("photos")  # which the server lists
    assert_frame_equal(
        pl.DataFrame([answer]).select(expected.columns), expected, check_dtypes=False
    )


def test_explain_maps_the_animal_and_shows_where_it_was_found(finding, later, tmp_path):
    box = dict(zip(BOX_COLUMNS, (0.1, 0.2, 0.3, 0.4), strict=True))
    (own,) = keyout.explain(
        finding, later.head(1).with_columns(**box), each=True, output=tmp_path / "e.html"
    )
    assert (own.boxes, own.frame.size) == ([tuple(box.values())], scenes.SIZE)
    assert own.photo.width < 0.6 * own.frame.width


def test_portraits_are_left_whole_and_train_says_so(labelled, capsys):
    assert not keyout.train(labelled.gather_every(4), folds=3).estimate["finds"]
    assert "Using whole photos" in capsys.readouterr().err


def test_real_field_frames_are_searched_unasked_unless_that_is_overruled(real_data, capsys):
    table = real_data / "camera-traps/labels.csv"
    options = {"where": ["label=red fox,wild boar,ocelot", "fold<2"], "folds": 2}
    assert keyout.train(table, **options).estimate["finds"]
    assert "Finding the subject" in capsys.readouterr().err
    assert not keyout.train(table, find=False, **options).estimate["finds"]
