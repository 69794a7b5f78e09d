import csv

import numpy as np
import polars as pl
import pytest
from PIL import Image
from polars.testing import assert_frame_equal

import keyout
from keyout import KeyoutError
from keyout.media.drawings import draw_clutter
from tests.conftest import KNOWN, RANKS, UNSEEN

NOVEL = pl.col("species").is_in([species.name for species in UNSEEN])


def clutter(count):
    rng = np.random.default_rng(0)
    return [draw_clutter(rng) for _ in range(count)]


@pytest.fixture(scope="module")
def answers(model, fresh):
    return fresh.hstack(model.identify(fresh).drop("image"))


@pytest.fixture(scope="module")
def clear(answers):
    """The surest photo of each species, surest first."""
    named = answers.filter(pl.col("answer") == pl.col("species"))
    return named.sort("confidence", descending=True).unique(
        "species", keep="first", maintain_order=True
    )


def test_answers_come_one_a_photo_in_order_with_the_documented_columns(model, fresh):
    shuffled = fresh.sample(20, shuffle=True, seed=0)
    found = model.identify(shuffled)
    best = [f"best_{rank}{suffix}" for rank in RANKS for suffix in ("", "_p")]
    assert found.columns == [
        "image",
        "answer",
        "rank",
        "confidence",
        *best,
        "known_p",
        "candidates",
        "why",
        "note",
        "problem",
    ]
    assert found["image"].to_list() == shuffled["image"].to_list()


def test_known_species_are_named_and_unseen_ones_look_less_known(answers):
    known, unseen = answers.filter(~NOVEL), answers.filter(NOVEL)
    assert (known["best_species"] == known["species"]).mean() > 0.9
    assert (known["answer"] == known["species"]).mean() > 0.7
    assert unseen["known_p"].mean() < known["known_p"].mean() - 0.1


def test_rows_with_no_species_say_why_and_lead_their_list_with_the_best_guess(answers):
    assert (answers["why"].is_null() == answers["rank"].eq_missing("species")).all()
    listed = answers.drop_nulls("candidates")
    assert len(listed)
    assert listed["why"].is_not_null().all()
    assert (listed["candidates"].str.split("; ").list.first() == listed["best_species"]).all()


def test_best_guesses_are_one_lineage_that_grows_less_sure(answers):
    lineages = {(s.family, s.genus, s.name) for s in KNOWN}
    assert set(answers.select(f"best_{rank}" for rank in RANKS).rows()) <= lineages
    assert (np.diff(answers.select(f"best_{rank}_p" for rank in RANKS).to_numpy()) <= 0).all()


def test_something_else_entirely_is_unknown_and_the_batch_is_remarked_on(model, capsys):
    found = model.identify(clutter(20))
    assert set(found.select("answer", "rank", "confidence").rows()) == {("unknown", None, None)}
    assert "unlike any training photo" in found["why"]
    assert "look unlike the training photos" in capsys.readouterr().err


def test_a_batch_of_unseen_species_is_remarked_on_and_a_usual_one_is_not(model, fresh, capsys):
    model.identify(fresh)
    assert not capsys.readouterr().err
    model.identify(pl.concat([fresh.filter(NOVEL)] * 5))
    assert "--unseen" in capsys.readouterr().err


def test_an_answer_depends_neither_on_the_batch_nor_on_how_the_photo_is_given(model, answers):
    image = Image.open(answers["image"][7])
    alone = pl.concat(
        model.identify(photo) for photo in (answers["image"][7], image, np.asarray(image))
    )
    expected = pl.concat([answers[7].select(alone.columns[1:])] * 3)
    assert_frame_equal(alone.drop("image"), expected, abs_tol=2e-4)


def test_an_unreadable_photo_gets_a_row_with_the_reason(model, fresh, tmp_path):
    (tmp_path / "empty.jpg").touch()
    found = model.identify([tmp_path / "empty.jpg", fresh["image"][0], tmp_path / "gone.jpg"])
    assert found["problem"].to_list() == ["the file is empty", None, "file not found"]
    assert found["best_family"].to_list() == [None, fresh["family"][0], None]
    assert model.identify(tmp_path / "empty.jpg").schema == found.schema


def test_the_promise_can_be_changed_without_retraining(model, fresh):
    def named(**options):
        return (model.identify(fresh, **options)["rank"] == "species").sum()

    assert named(max_error=0.005) < named() <= named(max_error=0.3)
    assert named(unseen=0.7) < named() <= named(unseen=0)
    assert named(per_class=True) < named()


def test_an_observation_gets_one_answer_that_other_frames_do_not_spoil(model, clear, tmp_path):
    images = [Image.open(clear["image"][0]), Image.open(clear["image"][1]), *clutter(5), b""]
    frame = pl.DataFrame(
        {"image": pl.Series(images, dtype=pl.Object), "observation": list("babbbbbb")}
    )
    found = model.identify(frame)
    assert found.select("observation", "answer", "also").rows() == [
        ("b", clear["species"][0], None),
        ("a", clear["species"][1], None),
    ]
    assert found["problem"].to_list() == ["7: the file is empty", None]


def test_an_event_with_two_species_reports_both(model, clear):
    found = model.identify(clear[[1, 0, 0]].select("image", observation=pl.lit("event")))
    assert found.select("answer", "also").rows() == [(clear["species"][0], clear["species"][1])]


def test_a_checklist_rules_species_out_without_making_the_rest_look_surer(model, clear, tmp_path):
    absent = clear["species"][0]
    path = tmp_path / "checklist.txt"
    path.write_text("\n".join(f"{s.name} Linnaeus, 1758" for s in KNOWN if s.name != absent))
    found = model.identify(clear.head(2), checklist=path)
    assert found["best_species"][0] != absent
    assert found["best_species_p"][0] < 0.5
    assert found["answer"][1] == clear["species"][1]


def test_a_matrix_rules_out_by_each_rows_region(model, clear, tmp_path):
    name, path = clear["species"][0], tmp_path / "matrix.csv"
    path.write_text(f'"",north,south\n{name},1,0\n')
    frame = clear[[0, 0, 0]].select("image", area=pl.Series(["North", "south", ""]))
    by_row = model.identify(frame, checklist=path, region="area")
    assert (by_row["best_species"] == name).to_list() == [True, False, True]
    assert name not in model.identify(frame, checklist=path, region="south")["best_species"]
    with pytest.raises(KeyoutError, match=r"needs --region.*north, south"):
        model.identify(frame, checklist=path)


def test_a_checklist_of_other_organisms_is_refused(model, fresh, tmp_path):
    (tmp_path / "birds.txt").write_text("Parus major\n")
    with pytest.raises(KeyoutError, match="lists none of the model's taxa"):
        model.identify(fresh, checklist=tmp_path / "birds.txt")


def test_a_spreadsheet_shows_names_rightly_and_runs_none_of_them(model, fresh, tmp_path):
    frame = fresh.head(2).with_columns(observation=pl.Series(["=1+1", "öring"]))
    keyout.identify(model, frame, output=tmp_path / "answers.csv")
    assert (tmp_path / "answers.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    rows = csv.DictReader((tmp_path / "answers.csv").read_text("utf-8-sig").splitlines())
    assert [row["observation"] for row in rows] == ["'=1+1", "öring"]


def test_the_output_never_overwrites_the_input(model, fresh, tmp_path):
    fresh.write_csv(table := tmp_path / "photos.csv")
    with pytest.raises(KeyoutError, match="also an input"):
        keyout.identify(model, table, output=table)
    assert_frame_equal(pl.read_csv(table), fresh)
