import numpy as np
import polars as pl
import pytest

import keyout
from keyout import KeyoutError
from tests.conftest import SPECIES

CONTEXT = "date,latitude,longitude,moon"


def twins(frame, seed):
    """Each family as two species that look the same, but mostly live in different places."""
    rng = np.random.default_rng(seed)
    north = rng.random(len(frame)) < 0.5
    at_home = north == (rng.random(len(frame)) < 0.93)
    third = (frame["family"] == "Fictastridae").to_numpy()
    return frame.select(
        "image",
        label=pl.col("family") + pl.Series(np.where(north, " north", " south")),
        latitude=np.where(at_home, 55.0, -30.0) + rng.normal(size=len(frame)),
        longitude=np.where(third, 120.0, 10.0) + rng.normal(size=len(frame)),
        date=pl.Series([f"2024-{month:02}-15" for month in rng.integers(1, 13, len(frame))]),
        moon=pl.Series(rng.choice(["new", "full"], len(frame))),
    )


@pytest.fixture(scope="module")
def placed(labelled):
    return keyout.train(twins(labelled, 0), context=CONTEXT, fusion="prior")


def test_context_that_helps_is_used_and_noise_is_left_out(placed, fresh):
    gains = {gain["column"]: gain for gain in placed.estimate["context"]["label"]["gains"]}
    assert {name for name, gain in gains.items() if gain["used"]} == {"place"}
    assert gains["place"]["accuracy"] > 0.25
    assert keyout.evaluate(placed, twins(fresh, 1))["accuracy"]["label"] > 0.85


def test_without_its_context_the_model_does_not_pretend_to_know(placed, fresh):
    test = twins(fresh, 1)
    found = placed.identify(test.select("image"))
    assert ((found["answer"] != "unknown") & (found["answer"] != test["label"])).mean() < 0.05


def test_a_clear_photo_out_of_its_range_wins_and_is_flagged(placed, fresh):
    far = twins(fresh, 1).filter(pl.col("label").str.starts_with("Fictastridae")).head(5)
    found = placed.identify(far.with_columns(longitude=10.0, latitude=55.0))
    assert found["best_label"].str.starts_with("Fictastridae").all()
    assert found["note"].mode()[0] == "out of its usual range: place"


def test_xgboost_joins_the_context_and_reports_its_importance(labelled, fresh, tmp_path):
    model = keyout.train(
        twins(labelled, 0), context=CONTEXT, fusion="xgboost", folds=3, output=tmp_path / "m.keyout"
    )
    importance = model.estimate["context"]["label"]["importance"]
    assert importance["place"] > 5 * importance["moon"]
    assert keyout.evaluate(tmp_path / "m.keyout", twins(fresh, 1))["accuracy"]["label"] > 0.75
    test = twins(fresh, 1)
    blind = model.identify(test.select("image"))["answer"]
    assert ((blind != "unknown") & (blind != test["label"])).mean() < 0.05
    assert "Feature importance" in (tmp_path / "m.html").read_text()


@pytest.mark.parametrize("leak", [pl.col("species").str.reverse(), pl.col("species").rank("dense")])
def test_a_column_that_is_the_label_in_disguise_is_refused(labelled, leak):
    with pytest.raises(KeyoutError, match="'code' alone predicts the species"):
        keyout.train(labelled.with_columns(code=leak), context="code")


def described(frame):
    looks = pl.DataFrame(
        [(s.name, s.pattern, s.hue) for s in SPECIES], ["species", "pattern", "hue"], orient="row"
    )
    return frame.join(looks, on="species", maintain_order="left").select(
        "image",
        "pattern",
        "hue",
        winged=(pl.col("family") == "Fictalidae").cast(pl.Int8),
        tags=pl.when(pl.col("family") == "Fictastridae")
        .then(pl.lit("arms; sea"))
        .otherwise(pl.lit("none")),
    )


def test_traits_of_every_kind_are_learnt_from_partly_blank_columns_with_no_taxonomy(
    labelled, fresh
):
    given = pl.int_range(pl.len()) % 3 > 0
    model = keyout.train(
        described(labelled).with_columns(pl.when(given).then(pl.exclude("image"))), traits="all"
    )
    test = described(fresh)
    found = model.identify(test)
    assert "answer" not in found.columns
    assert (found["pattern"] == test["pattern"]).mean() > 0.8
    assert (found["winged"] == test["winged"]).mean() > 0.95
    assert found["winged_p"].filter(test["winged"] == 1).mean() > 0.85  # blanks as "no" give 0.67
    assert test["hue"].is_between(found["hue_low"], found["hue_high"]).mean() > 0.8
    assert (found["hue_high"] - found["hue_low"]).max() < 0.5

    figures = keyout.evaluate(model, test)
    assert figures["accuracy"]["pattern"] > 0.9
    assert set(figures["flags"]["each"]) == {"winged", "arms", "sea"}
    assert figures["flags"]["map"] > 0.95
    assert figures["numbers"]["hue"]["beats_guessing"]


def test_a_trait_that_photos_do_not_show_is_unknown_and_called_guessing(labelled, fresh):
    coin = np.random.default_rng(0).choice(["wild", "farmed"], len(labelled))
    model = keyout.train(labelled.with_columns(origin=pl.Series(coin)), traits="origin")
    assert "origin is no better than guessing on a new specimen." in model.estimate["warnings"]
    assert set(model.identify(fresh)["origin"]) == {"unknown"}
