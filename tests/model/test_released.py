"""Files of every released format must open and answer as they did.

Each was trained with a tiny network of random weights on the drawings of `cases`, with context and
traits of every kind. The CSV beside it holds what it answered then. Never regenerate them.
"""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import keyout
from keyout.model.file import model_hash
from keyout.model.migrations import FORMAT

RELEASED = Path(__file__).with_name("released")


def cases(count, seed):
    """Noisy squares, whose colour is their species."""
    rng = np.random.RandomState(seed)  # NumPy keeps this generator's stream fixed for good
    kind = np.arange(count) % 6
    colours = np.array([[2, 0, 0], [2, 1, 0], [0, 2, 0], [0, 2, 1], [0, 0, 2], [1, 0, 2]]) * 90
    pixels = colours[kind, None, None] + rng.randint(0, 75, (count, 32, 32, 3))
    return pl.DataFrame(
        {
            "image": pl.Series(list(pixels.astype(np.uint8)), dtype=pl.Object),
            "genus": [f"G{k // 2}" for k in kind],
            "species": [f"S{k}" for k in kind],
            "depth": kind + rng.normal(0, 1.5, count),
            "form": np.where(kind % 2, "mixed", "pure"),
            "red": (kind < 2).astype(int),
            "size": 10.0 * kind + rng.normal(0, 1, count),
        }
    )


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_released_file_answers_as_it_did_and_can_still_be_adjusted(format):
    model, photos = keyout.load(RELEASED / f"format-{format}.keyout"), cases(12, seed=1)
    found = model.identify(photos)
    if format < 3:
        assert found.select("candidates", "why").null_count().row(0) == (12, 12)
        found = found.drop("candidates", "why")
    expected = pl.read_csv(RELEASED / f"format-{format}.csv", schema=found.schema)
    assert_frame_equal(found, expected, rel_tol=0.01, abs_tol=0.01)
    assert model.identify(photos, max_error=0.001)["answer"].to_list() == ["unknown"] * 12
    assert keyout.calibrate(model, cases(90, seed=2)).estimate["accuracy"]["species"] > 0.9


def test_a_released_file_keeps_the_hash_that_its_records_were_printed_with():
    assert (
        model_hash(keyout.load(RELEASED / "format-2.keyout").bundle) == "9ab34e3b505a28feacdb6ce2"
    )


@pytest.mark.parametrize("format", range(1, FORMAT))
def test_an_older_file_saves_in_the_present_format_and_answers_the_same(format, tmp_path):
    model, photos = keyout.load(RELEASED / f"format-{format}.keyout"), cases(12, seed=1)
    model.save(tmp_path / "again.keyout")
    again = keyout.load(tmp_path / "again.keyout")
    assert again.estimate == model.estimate
    for options in ({}, {"max_error": 0.2, "unseen": 0.3}):
        assert_frame_equal(again.identify(photos, **options), model.identify(photos, **options))
