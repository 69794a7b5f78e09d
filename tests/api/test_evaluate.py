import shutil
from pathlib import Path

import polars as pl
import pytest

import keyout
from keyout import KeyoutError
from keyout.media.drawings import write_specimens
from tests import tiny
from tests.conftest import KNOWN, SPECIES, UNSEEN, as_frame


def test_figures_match_a_count_of_the_answers_and_extra_classes_are_unseen(model, fresh):
    figures, answers = keyout.evaluate(model, fresh), model.identify(fresh)
    known = ~fresh["species"].is_in([species.name for species in UNSEEN])
    right = answers["best_species"] == fresh["species"]
    assert figures["accuracy"]["species"] == pytest.approx(right.filter(known).mean())
    wrong = ~right.filter(answers["rank"] == "species")
    assert figures["ranks"]["species"]["error"] == pytest.approx(wrong.mean())
    assert (figures["open_set"]["known"], figures["open_set"]["unseen"]) == (known.sum(), 12)
    assert len(figures["open_set"]["scores"]) == 6


def test_classes_are_matched_by_name_in_any_order_and_any_column(model, fresh):
    some = fresh.filter(pl.col("family") != "Fictalidae")
    bare = some.reverse().select("image", label=pl.col("species").str.replace(" ", "_"))
    assert (
        keyout.evaluate(model, bare)["accuracy"]["species"]
        == keyout.evaluate(model, some)["accuracy"]["species"]
    )


def test_folders_of_a_higher_rank_are_scored_at_that_rank(model, fresh, tmp_path):
    for number, (image, family) in enumerate(
        fresh.select("image", "family").gather_every(9).rows()
    ):
        (tmp_path / family).mkdir(exist_ok=True)
        shutil.copy(image, tmp_path / family / f"{number}{Path(image).suffix}")
    assert keyout.evaluate(model, tmp_path)["accuracy"] == {
        "family": 1.0,
        "genus": None,
        "species": None,
    }


def test_training_photos_are_left_out(model, labelled, fresh):
    figures = keyout.evaluate(model, [labelled.head(30), fresh])
    assert (figures["trained_on"], figures["photos"]) == (30, len(fresh))
    with pytest.raises(KeyoutError, match="trained on all of these"):
        keyout.evaluate(model, labelled)


def red_forms(photos):
    """Two species have a red form here, which the model takes for their red relatives."""
    forms = {"Fictala rubra": "Fictala viridis", "Fictastra rubra": "Fictastra viridis"}
    return photos.with_columns(pl.col("species").replace(forms))


def test_calibrating_restores_a_broken_promise_for_other_local_photos(model, fresh, tmp_path):
    write_specimens(tmp_path / "later", SPECIES, each=6, seed=2)
    later = red_forms(as_frame(tmp_path / "later"))
    keyout.calibrate(model, red_forms(fresh), output=tmp_path / "local.keyout")
    before, after = (
        keyout.evaluate(own, later)["ranks"] for own in (model, tmp_path / "local.keyout")
    )
    assert before["species"]["error"] > 0.1
    assert all((own["error"] or 0) <= 0.05 for own in after.values())
    assert sum(own["answered"] for own in after.values()) > 0.7


def test_the_error_that_calibrate_stores_is_not_of_the_photos_that_set_the_thresholds(
    small_model, tmp_path
):
    # One occasion has its labels swapped. Thresholds that have seen it answer nothing, and so look
    # faultless; those set on the other occasions get all of it wrong.
    local = tiny.squares(tmp_path, 240, seed=5).with_columns(day=pl.int_range(pl.len()) // 24)
    swapped = pl.when(pl.col("day") == 0).then(pl.col("genus", "species").shift(-2))
    local = pl.concat([local.with_columns(swapped).head(24), local.slice(24)])
    calibrated = keyout.calibrate(small_model, local)
    in_sample = keyout.evaluate(calibrated, local)["ranks"]["species"]
    assert (in_sample["error"] or 0) <= 0.05
    assert calibrated.estimate["ranks"]["species"]["error"] > 0.08


def test_deeper_labels_than_the_model_has_are_passed_over(labelled, fresh):
    model = keyout.train(labelled.gather_every(3), ranks="family")
    assert keyout.evaluate(model, fresh)["accuracy"]["family"] > 0.95


def test_local_strangers_are_not_drowned_by_the_species_withheld_in_training(model, fresh):
    # Here a twelfth of the photos show a genus that the model takes for one of its own.
    mimic = pl.col("species") == KNOWN[0].name
    local = fresh.filter(pl.col("species").is_in([own.name for own in KNOWN[:12]])).with_columns(
        genus=pl.when(mimic).then(pl.lit("Mimus")).otherwise("genus"),
        species=pl.when(mimic).then(pl.lit("Mimus fallax")).otherwise("species"),
    )
    assert keyout.evaluate(model, local)["ranks"]["species"]["error"] > 0.07
    after = keyout.calibrate(model, local).estimate["ranks"]
    assert all((own["error"] or 0) <= 0.05 for own in after.values())
