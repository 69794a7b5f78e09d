import json
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

import keyout
from keyout.errors import KeyoutError
from keyout.inputs.labels.reading import read_labelled
from keyout.pipeline import unlabelled
from keyout.pipeline.preparation import TrainSettings, prepare
from keyout.pipeline.unlabelled import read_unlabelled, with_unlabelled


@pytest.fixture
def prepared(quick):
    def prepare_both(labelled, others, **options):
        settings = TrainSettings.of(quick | options)
        training_input = prepare(read_labelled(labelled, settings.input_options), settings)
        return with_unlabelled(training_input, read_unlabelled(others, settings, False), settings)

    return prepare_both


def test_the_command_learns_from_a_folder_and_counts_what_it_cannot_read(
    labelled, fresh, tmp_path, run
):
    few = labelled.filter(pl.int_range(pl.len()).over("species") < 3)
    few.write_csv(tmp_path / "few.csv")
    (card := tmp_path / "card").mkdir()
    for number, path in enumerate(labelled["image"]):
        shutil.copy(path, card / f"{number * 7919 % 1000}.jpg")
    (card / "broken.jpg").write_text("no photo")
    model = tmp_path / "model.keyout"
    said = run(
        "train", tmp_path / "few.csv", "--unlabelled", card, "-o", model, "--no-find", "--json"
    )
    assert "Skipped 1 unlabelled photos that could not be read" in said.err
    figures = json.loads(said.out)["unlabelled"]
    assert len(labelled) / 2 < figures["photos"] <= len(labelled) - len(few)
    assert figures["learnt_from"]["species"] > figures["photos"] / 3
    answers = keyout.load(model).identify(fresh)
    known = fresh["species"].is_in(few["species"].to_list())
    assert (answers["best_species"] == fresh["species"]).filter(known).mean() > 0.8


def test_their_labels_are_ignored_and_that_is_said(squares, prepared, capsys):
    plain = prepared(squares[:30], squares[30:].select("image")).training_set.unlabelled
    assert "are ignored" not in capsys.readouterr().err
    found = prepared(squares[:30], squares[30:].with_columns(species=pl.lit("Nova nova")))
    assert "are ignored" in capsys.readouterr().err
    assert "Nova nova" not in found.labels.targets[0].taxonomy.names[-1]
    np.testing.assert_array_equal(found.training_set.unlabelled.vectors, plain.vectors)


def test_a_labelled_or_test_specimen_is_left_out_with_all_its_observation(
    squares, prepared, tmp_path
):
    labelled = squares[:30].with_columns(split=pl.Series(["train"] * 24 + ["test"] * 6))
    Image.open(labelled["image"][1]).resize((64, 64)).save(copy := tmp_path / "copy.png")
    repeats = [labelled["image"][0], str(copy), labelled["image"][29]]
    others = pl.DataFrame(
        {"image": repeats + squares["image"][30:40].to_list(), "observation": list("abcabcdefghij")}
    )
    assert len(prepared(labelled, others).training_set.unlabelled.vectors) == 7


def test_a_fold_sees_none_from_the_videos_that_it_tests(squares, prepared):
    photos = squares[:120].with_columns(video=pl.int_range(pl.len()) // 6 % 10)
    found = prepared(photos[:60], photos[60:].select("image", "video"))
    training_set, tips = found.training_set, found.labels.targets[0].tips
    videos = photos["video"].to_numpy()
    assert not any("don't say which video" in line for line in found.warnings)
    for fold in training_set.plain_folds(tips, 3):
        apart = training_set.unlabelled.apart_from(fold, tips)
        assert set(videos[60:][apart]) == set(videos[fold.train])
    unplaced = prepared(photos[:60], photos[60:].select("image"))
    assert any("don't say which video" in line for line in unplaced.warnings)


def test_only_a_sample_of_a_large_set_is_opened(squares, prepared, monkeypatch):
    monkeypatch.setattr(unlabelled, "MOST_PHOTOS", 40)
    absent = [f"{squares['image'][0]}{number}.png" for number in range(120)]
    found = prepared(
        squares[:30], pl.DataFrame({"image": squares["image"][30:].to_list() + absent})
    )
    assert len(found.skipped) + len(found.training_set.unlabelled.vectors) == 40
    assert "a sample of 40 of 240" in " ".join(found.notes)


def test_if_all_are_labelled_already_the_model_is_made_without_them(squares, quick, capsys):
    model = keyout.train(squares[:30], unlabelled=squares[:30], **quick)
    assert "Left out 30 unlabelled photos" in capsys.readouterr().err
    assert "unlabelled" not in model.estimate


def test_what_cannot_use_them_is_refused(squares, quick):
    with pytest.raises(KeyoutError, match="can't be used with --finetune"):
        keyout.train(squares, unlabelled=squares, finetune=True, **quick)
    flags = squares[:30].select("image", spines=pl.int_range(pl.len()) % 2)
    with pytest.raises(KeyoutError, match="a name or a category"):
        keyout.train(flags, traits="spines", unlabelled=squares[30:], **quick)
