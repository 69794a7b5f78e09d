import numpy as np
import polars as pl
import pytest

import keyout
from keyout import KeyoutError
from keyout.media.drawings import draw_clutter

ROW = pl.int_range(pl.len())


def two_families(frame):
    return frame.filter(pl.col("family") != "Fictastridae").select("image", label="family")


def test_the_estimate_is_by_rank_and_close_to_what_new_photos_score(model, fresh):
    found = keyout.evaluate(model, fresh)["accuracy"]
    assert model.estimate["accuracy"] == pytest.approx(found, abs=0.08)


def test_two_classes_are_named_and_anything_else_is_unknown(labelled, fresh):
    model, test = keyout.train(two_families(labelled)), two_families(fresh)
    assert (model.identify(test)["answer"] == test["label"]).mean() > 0.8
    rng = np.random.default_rng(0)
    assert set(model.identify([draw_clutter(rng) for _ in range(5)])["answer"]) == {"unknown"}
    assert model.estimate["promise"]["label"]["per_class"]


def test_a_species_with_one_photo_is_kept_and_not_counted_in_the_estimate(labelled):
    lone = labelled["species"][0]
    frame = labelled.filter((pl.col("species") != lone) | (ROW == 0))
    model = keyout.train(frame)
    assert model.identify(frame.head(1))["best_species"][0] == lone
    assert model.estimate["ranks"]["species"]["tested"] == len(frame) - 1


def test_a_genus_that_no_row_names_a_species_of_is_answered_as_a_genus(labelled, fresh):
    model = keyout.train(
        labelled.with_columns(pl.when(pl.col("genus") != "Fictala").then("species"))
    )
    found = model.identify(fresh.filter(genus="Fictala"))
    assert set(found.select("best_genus", "best_species").rows()) == {("Fictala", None)}
    assert (found["answer"] == "Fictala").mean() > 0.7


def test_scientific_names_alone_bring_their_genus(labelled):
    assert list(keyout.train(labelled.select("image", "species")).estimate["accuracy"]) == [
        "genus",
        "species",
    ]


def test_one_photo_a_class_trains_but_promises_nothing(labelled):
    frame = labelled.unique("species", maintain_order=True)
    model = keyout.train(frame)
    assert model.estimate["warnings"][0].startswith("No promise is made")
    found = model.identify(frame)
    assert set(found["answer"]) == {"unknown"}
    assert found["best_species"].to_list() == frame["species"].to_list()


def test_too_few_specimens_are_told_what_would_help(labelled):
    model = keyout.train(two_families(labelled).gather_every(8))
    assert "about 59 independent specimens" in model.estimate["warnings"][-1]


def test_a_class_that_coincides_with_its_day_earns_no_promise_until_calibrated(labelled, fresh):
    model, local = (
        keyout.train(two_families(labelled).with_columns(day="label")),
        two_families(fresh),
    )
    assert "may go by the background" in model.estimate["warnings"][0]
    assert set(model.identify(local)["answer"]) == {"unknown"}
    calibrated = keyout.calibrate(model, local)
    assert calibrated.estimate["promise"]["label"]["made"]
    assert (calibrated.identify(local)["answer"] == local["label"]).mean() > 0.8


def test_folds_keep_occasions_whole_so_a_label_of_the_occasion_is_seen_to_be_guessing(labelled):
    odd = (pl.col("species").rank("dense") * 7 % 5 % 2).cast(pl.String)
    frame = labelled.select("image", label="kind " + odd, tank="species")
    assert keyout.train(frame).estimate["accuracy"]["label"] > 0.9
    honest = keyout.train(frame, group="tank").estimate
    assert honest["grouping"] == "For a fair test, Keyout keeps together each tank."
    assert honest["warnings"][0] == "label is no better than guessing on a new tank."


def test_unreadable_photos_are_skipped_and_counted(labelled, tmp_path):
    (tmp_path / "bad.jpg").write_text("not a photo")
    bad = pl.DataFrame({"image": [str(tmp_path / "bad.jpg")], "label": ["ghost"]})
    estimate = keyout.train(pl.concat([bad, two_families(labelled)])).estimate
    assert (estimate["skipped"], estimate["ranks"]["label"]["taxa"]) == (1, 2)


def test_backbones_can_be_joined(labelled, fresh):
    backbones = ["facebook/dinov2-small", "timm/resnet18.a1_in1k"]
    model = keyout.train(two_families(labelled).gather_every(6), backbone=backbones)
    assert [encoder.spec.backbone for encoder in model.bundle.encoders] == backbones
    assert keyout.evaluate(model, two_families(fresh).gather_every(6))["accuracy"]["label"] > 0.9


def test_a_config_file_sets_what_the_call_leaves_open(labelled, tmp_path):
    (tmp_path / "c.toml").write_text('max-error = 0.2\nnovelty = "energy"\nhead = "svm"\n')
    model = keyout.train(labelled, config=tmp_path / "c.toml", head="knn")
    (task,) = model.bundle.tasks
    assert (task.promise.max_error, task.novelty, task.head) == (0.2, "energy", "knn")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"label": pl.lit("cod")}, {}, "Every photo is labelled cod"),
        ({"label": pl.lit("")}, {}, "no labels"),
        ({"observation": pl.lit("x")}, {}, r"row \d+, column 'label'.*contradicts.*row 1"),
        ({}, {"max_error": 5}, "max_error is 5.0, but must lie between"),
        ({}, {"haed": "svm"}, "no setting haed"),
        ({}, {"head": "magic"}, "head is 'magic'.*'discriminant'"),
        ({}, {"traits": "mass"}, "no column 'mass' for --traits"),
    ],
)
def test_bad_input_is_refused_with_its_cause(labelled, change, options, message):
    with pytest.raises(KeyoutError, match=message):
        keyout.train(two_families(labelled).with_columns(**change), **options)
