"""scripts/fit_finder.py, on tokens that are made up here."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from keyout.inputs.boxes import BOX_COLUMNS
from keyout.regions.detection import detect, overlap
from keyout.regions.maps import PATCHES, TEXTURES
from keyout.regions.weights import FinderWeights
from scripts.fit_finder import Picture, bursts, fit, right_boxes, trap_frames


def picture(rng, kind, **names):
    """Its tokens hold the truth, with noise, and in other units than a map's."""
    corner = rng.uniform(0.1, 0.5, 2)
    corners = np.r_[corner, corner + rng.uniform(0.15, 0.4, 2)][None]
    count = int(kind is not None)
    drawn = Picture([], corners[:count], np.array([kind][:count], int), **names)
    inside = drawn.owners[:, None] >= 0
    truth = inside * np.hstack([np.eye(3)[[kind or 0] * PATCHES], drawn.sides])
    late = 7 + 3 * (truth + rng.normal(0, 0.1, truth.shape))
    view = np.random.default_rng(0).normal(size=(PATCHES, TEXTURES))
    return replace(drawn, early=view + inside + rng.normal(0, 0.1, view.shape), late=late)


def test_the_fitted_numbers_find_new_subjects_after_being_saved(tmp_path):
    rng = np.random.default_rng(0)
    pictures = [picture(rng, kind) for kind in (0, 1, 2) * 40 for _ in range(2)]
    for number in range(24):
        names = {"sequence": f"s{number}", "species": f"a{number % 4}"}
        pictures += [picture(rng, kind, **names) for kind in (0, 0, 0, None)]
    fit(pictures).save(tmp_path / "finder.safetensors")
    fitted = FinderWeights.load(tmp_path / "finder.safetensors")
    frames = [picture(rng, kind) for kind in (0, 1, 2, None)]
    found = detect(np.stack([own.map(fitted.probes, fitted.texture) for own in frames]), fitted)
    assert (found.presence > 0.5).tolist() == [True, True, True, False]
    assert found.kinds[:3, 0].argmax(axis=1).tolist() == [0, 1, 2]
    for box, frame in zip(found.boxes[:3, 0], frames, strict=False):
        assert overlap(np.r_[box[:2], box[:2] + box[2:]], frame.corners[0]) > 0.5


def test_bursts_keep_to_one_sequence_and_to_their_length():
    frames = [Picture([], np.zeros((0, 4)), np.zeros(0), name) for name in "aaaaabb"]
    assert [rows.tolist() for rows in bursts(frames, 3)] == [[0, 1, 2], [2, 3, 4], [5, 6]]


def test_a_second_box_on_one_subject_is_wrong():
    given = np.array([[0, 0, 0.4, 0.4], [0.6, 0.6, 1, 1]])
    assert right_boxes(given[[0, 0, 1]], given).tolist() == [True, False, True]


@pytest.fixture
def data(tmp_path):
    (tmp_path / "camera-traps").mkdir()
    labels = {
        "image": list("abc"),
        "observation": ["s1", "s2", "s3"],
        "label": ["fox", "paca", "x"],
    }
    pl.DataFrame(labels).write_csv(tmp_path / "camera-traps/labels.csv")
    boxes = pl.DataFrame({"image": list("aab")} | dict.fromkeys(BOX_COLUMNS, 0.25))
    boxes.write_csv(tmp_path / "camera-traps/boxes.csv")
    return tmp_path


def test_a_repeated_box_stands_for_an_animal_that_has_none(data):
    assert [(len(f.corners), f.unboxed) for f in trap_frames(data)] == [(1, 1), (1, 0), (0, 0)]


def test_species_and_sequences_can_be_left_out(data):
    assert [frame.sequence for frame in trap_frames(data, {"fox", "s3"})] == ["s2"]
    with pytest.raises(SystemExit, match="wolf"):
        trap_frames(data, {"wolf"})
