"""Which observations are asked about, on made-up embeddings and on squares."""

import numpy as np
import polars as pl

import keyout
from keyout.active.choice import most_useful, plan
from keyout.active.learner import OPEN, Hints, LabellingState, guess
from keyout.active.points import Points


def unlabelled(truth):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(truth.max() + 1, 96))[truth] + 0.6 * rng.normal(
        size=(len(truth), 96)
    )
    points = Points(len(truth))
    for numbers in np.array_split(rng.permutation(len(truth)), 40):
        points.add(numbers, vectors[numbers].astype(np.float32))
    return LabellingState(points.values, np.full(len(truth), OPEN), Hints.none(len(truth)))


def test_the_first_choices_are_one_of_each_class():
    truth = np.arange(200) % 10
    assert sorted(truth[most_useful(unlabelled(truth), 10)]) == list(range(10))


def test_a_rare_species_in_a_large_set_comes_before_more_of_the_known():
    truth = np.where(np.arange(8000) < 7992, np.arange(8000) % 5, 5)
    evidence = unlabelled(truth)
    evidence.labels[:50] = truth[:50]
    guesses = guess(evidence)
    first = plan(guesses, 0)[0]
    assert len(guesses.numbers) < 2000
    assert (first.kind, set(truth[first.numbers])) == ("alike", {5})


def test_a_photo_is_not_offered_again_as_what_it_was_taken_out_of():
    truth = np.arange(60) % 3
    evidence = unlabelled(truth)
    evidence.labels[:9] = truth[:9]
    guesses = guess(LabellingState(evidence.points, evidence.labels, evidence.hints, {9: {0}}))
    assert 0 not in guesses.classes[guesses.numbers == 9]
    assert np.sum(guesses.classes[:, 0] == truth[guesses.numbers]) == 50


def test_groups_get_tighter_as_photos_are_taken_out_of_them():
    truth = np.arange(200) % 10
    evidence = unlabelled(truth)
    evidence.labels[:5] = truth[:5]
    refused = {number: {(number + 1) % 5} for number in range(100, 110)}
    wary = LabellingState(evidence.points, evidence.labels, evidence.hints, refused)
    assert plan(guess(evidence), 0)[0].kind == "alike"
    assert {question.kind for question in plan(guess(wary), 0)} == {"doubtful"}


def test_suggest_passes_over_the_labelled_and_finds_the_other_species(
    squares, quick, run, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    squares.select("image").write_csv("photos.csv")
    known = squares[:60].filter(pl.col("genus") != "Caerula")
    known.write_csv("known.csv")
    run(
        "suggest",
        "photos.csv",
        "--labels",
        "known.csv",
        "--count",
        2,
        "--backbone",
        quick["backbone"],
    )
    chosen = [str((tmp_path / image).resolve()) for image in pl.read_csv("next.csv")["image"]]
    assert set(squares.filter(pl.col("image").is_in(chosen))["species"]) == {
        "Caerula caerulea",
        "Caerula violacea",
    }
    rest = keyout.suggest("photos.csv", labels="known.csv", count=500, **quick)
    assert rest["image"].n_unique() == len(rest) == len(squares) - len(known)
