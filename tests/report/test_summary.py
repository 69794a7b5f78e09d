"""The three sentences say what the figures support, and no more."""

import pytest

from keyout.report.summary import Measured, summarise
from keyout.report.words import rounded


def figures(made=True, **species):
    rank = {
        "taxa": 12, "tested": 1000, "accuracy": 0.8, "interval": [0.77, 0.82], "guessing": 0.1,
        "beats_guessing": True, "answered": 0.6, "error": 0.03, "checked": 600, "unseen": 0,
    }  # fmt: skip
    genus = rank | {"answered": 0.25, "error": None, "checked": 0}
    promise = {"made": made, "max_error": 0.05, "unknown": 0.15, "unseen": 0.1}
    return {
        "photos": 1000,
        "ranks": {"genus": genus, "species": rank | species, "sex": rank | {"accuracy": 0.5}},
        "promise": {"species": promise, "sex": promise},
    }


def test_the_sentences_speak_of_the_deepest_rank_and_not_of_a_trait():
    summary = summarise(figures(), Measured.IN_TRAINING)
    assert "species is right for 80% of 1,000 photos" in summary.quality
    assert summary.coverage == (
        "It gives the species for 60% of photos (3.0% of those answers are wrong), "
        'stops at a higher rank for 25%, and says "unknown" for 15%.'
    )


def test_a_share_of_unseen_species_that_training_assumed_is_stated():
    assumed = summarise(figures(unseen=1000), Measured.IN_TRAINING).coverage
    assert assumed.startswith("If 10% of photos show a species that it never saw, it gives")
    assert summarise(figures(unseen=50), Measured.IN_EVALUATION).coverage.startswith("It gives")


def test_photos_labelled_only_to_genus_give_the_genus_figure():
    summary = summarise(figures(tested=0, accuracy=None), Measured.IN_EVALUATION)
    assert "best guess at the genus" in summary.quality


@pytest.mark.parametrize(
    ("measured", "changes", "advice"),
    [
        (Measured.IN_TRAINING, {}, "keyout evaluate"),
        (Measured.IN_TRAINING, {"answered": 0.2}, "--max-error"),
        (Measured.IN_TRAINING, {"beats_guessing": False}, "Don't rely on it"),
        (Measured.IN_TRAINING, {"made": False}, "no promise"),
        (Measured.IN_EVALUATION, {}, "you can use it"),
        (Measured.IN_EVALUATION, {"beats_guessing": False}, "Don't rely on it"),
        (Measured.IN_EVALUATION, {"error": 0.055}, "no more than chance"),
        (Measured.IN_EVALUATION, {"error": 0.09}, "keyout calibrate"),
        (Measured.IN_EVALUATION, {"error": 0.0, "checked": 20}, "can't tell"),
        (Measured.IN_EVALUATION, {"error": None, "checked": 0}, "can't tell"),
    ],
)
def test_the_advice_follows_from_the_figures(measured, changes, advice):
    assert advice in summarise(figures(**changes), measured).advice


def test_remedies_that_training_measured_replace_the_general_advice():
    measured = figures(answered=0.2) | {"remedies": ["Add photos of perch."]}
    assert summarise(measured, Measured.IN_TRAINING).advice == "Add photos of perch."


@pytest.mark.parametrize("measured", Measured)
def test_a_model_that_never_answers_is_told_how_to_answer_more(measured):
    silent = figures(answered=0.0, error=None, checked=0, unseen=1000)
    silent["ranks"]["genus"]["answered"] = 0.0
    summary = summarise(silent, measured)
    assert summary.coverage == 'It says "unknown" for all photos.'
    assert "To get more answers" in summary.advice


def test_rounding_never_claims_none_or_all():
    assert list(map(rounded, (0, 0.004, 0.996, 1))) == ["0%", "under 1%", "over 99%", "100%"]
