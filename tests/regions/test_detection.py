"""The arithmetic from maps to boxes, on maps that are drawn here."""

import numpy as np
import pytest

from keyout.regions.detection import BOXES, detect, overlap
from keyout.regions.finder import Finder
from keyout.regions.graphs import detection_graph
from keyout.regions.maps import (
    CENTRES,
    CHANNELS,
    KIND,
    KINDS,
    PATCHES,
    SIDES,
    SIZE,
    SUBJECT,
    TEXTURE,
    TEXTURES,
    corners_of,
    sides_of,
)
from keyout.regions.weights import SHIPPED, FinderWeights

FITTED = FinderWeights.load()
LEFT, RIGHT = (0.1, 0.5, 0.3, 0.8), (0.6, 0.2, 0.85, 0.45)
CLEAR, FAINT = 5.0, -1.0
"""A patch's score on an animal in plain view, and on one that might as well be a stone."""


def scene(frames, seed=0):
    """The maps of an empty view, from a camera that stays put."""
    rng = np.random.default_rng(seed)
    maps = np.zeros((frames, PATCHES, CHANNELS), np.float32)
    maps[..., SUBJECT] = rng.normal(-6, 0.5, PATCHES)
    maps[..., SIDES] = 1
    maps[..., TEXTURE] = rng.normal(0, 0.5, (PATCHES, TEXTURES))
    maps[..., TEXTURE] += rng.normal(0, 0.05, (frames, PATCHES, TEXTURES))
    return maps


def within(corners):
    return ((corners[:2] < CENTRES) & (corners[2:] > CENTRES)).all(axis=1)


def put(frames, corners, looks, kind="animal"):
    inside = within(corners)
    frames[..., inside, SUBJECT] = looks
    frames[..., inside, KIND] = 5 * np.eye(3)[KINDS.index(kind)]
    frames[..., inside, SIDES] = sides_of(np.array(corners))[inside]
    frames[..., inside, TEXTURE] += 1


def fits(box, corners):
    return overlap(np.r_[box[:2], box[:2] + box[2:]], np.array(corners)) > 0.6


def test_a_box_survives_being_coded_as_sides():
    found = corners_of(sides_of(np.array(LEFT)).astype(np.float32))[within(LEFT)]
    assert np.allclose(found, LEFT, atol=0.25 / 20)


def test_each_subject_of_a_lone_photo_gets_one_box_and_its_kind():
    maps = scene(1)
    put(maps, LEFT, CLEAR + 1)
    put(maps, RIGHT, CLEAR, "person")
    found = detect(maps, FITTED)
    assert found.presence[0] > 0.9
    assert (found.probabilities[0] > 0.5).tolist() == [True, True] + [False] * (BOXES - 2)
    assert fits(found.boxes[0, 0], LEFT)
    assert fits(found.boxes[0, 1], RIGHT)
    assert [KINDS[kind] for kind in found.kinds[0, :2].argmax(axis=1)] == ["animal", "person"]


@pytest.mark.parametrize("frames", [1, 2, 3, 10])
def test_an_empty_view_holds_nothing(frames):
    assert detect(scene(frames), FITTED).presence.max() < 0.05


@pytest.mark.parametrize("frames", [2, 3, 10])
def test_a_burst_prefers_what_moves_to_a_stone_that_looks_more_like_an_animal(frames):
    maps = scene(frames)
    put(maps, RIGHT, FAINT + 1.5)
    put(maps[0], LEFT, FAINT)
    alone, together = detect(maps[:1], FITTED), detect(maps, FITTED)
    assert fits(alone.boxes[0, 0], RIGHT)
    assert fits(together.boxes[0, 0], LEFT)
    assert together.presence[0] > 0.5 > together.presence[1:].max()


def test_an_animal_that_keeps_still_is_found_in_every_frame():
    maps = scene(5)
    put(maps, LEFT, CLEAR)
    found = detect(maps, FITTED)
    assert found.presence.min() > 0.5
    assert all(fits(box, LEFT) for box in found.boxes[:, 0])


def test_plants_that_wave_are_no_animal():
    maps, plants = scene(5), within(RIGHT)
    maps[:, plants, TEXTURE] += np.random.default_rng(1).normal(0, 0.3, (5, plants.sum(), TEXTURES))
    assert detect(maps, FITTED).presence.max() < 0.2


def test_frames_of_different_views_are_judged_as_if_alone():
    maps = np.concatenate([scene(1, seed) for seed in range(3)])
    put(maps[1], LEFT, FAINT + 2)
    together, alone = detect(maps, FITTED), detect(maps[1:2], FITTED)
    assert np.allclose(together.boxes[1], alone.boxes[0], atol=1e-5)
    assert np.allclose(together.presence[1], alone.presence[0])


def test_the_order_of_the_frames_changes_nothing():
    maps = scene(4)
    put(maps[0], LEFT, FAINT)
    put(maps[2], RIGHT, CLEAR)
    order = [2, 0, 3, 1]
    assert np.allclose(detect(maps[order], FITTED).boxes, detect(maps, FITTED).boxes[order])


@pytest.mark.parametrize("scale", [0, 1, 50])
def test_any_map_gives_boxes_within_the_photo(scale):
    maps = np.random.default_rng(0).normal(0, scale, (3, PATCHES, CHANNELS)).astype(np.float32)
    for own in (maps, maps + 9):  # with sides so long that the first box fills the frame
        found = detect(own, FITTED)
        corner, size = found.boxes[..., :2], found.boxes[..., 2:]
        assert (corner >= 0).all()
        assert (size > 0).all()
        assert (corner + size <= 1 + 1e-5).all()
        assert ((found.probabilities >= 0) & (found.probabilities <= found.presence[:, None])).all()


def test_a_subject_that_fills_the_frame_is_found_once():
    maps = scene(1)
    put(maps, (0.0, 0.0, 1.0, 1.0), CLEAR)
    assert (detect(maps, FITTED).probabilities > 0.1).sum() == 1


def test_a_long_animal_keeps_its_tail_though_each_patch_guesses_short():
    maps, whole = scene(1), (0.05, 0.4, 0.95, 0.7)
    put(maps, whole, CLEAR - 1)
    put(maps, (0.05, 0.4, 0.65, 0.7), CLEAR + 1)
    left, _, width, _ = detect(maps, FITTED).boxes[0, 0]
    assert left + width > 0.9


def test_the_graph_agrees_with_numpy_for_any_number_of_frames():
    finder = Finder(b"", detection_graph(FITTED), SIZE, (PATCHES, CHANNELS), "")
    for frames in (1, 2, 5):
        maps = scene(frames)
        put(maps[0], LEFT, FAINT)
        put(maps, RIGHT, CLEAR, "vehicle")
        recorded, computed = finder.detect(maps), detect(maps, FITTED)
        for name, values in vars(computed).items():
            assert np.allclose(getattr(recorded, name), values, atol=1e-4), name


def test_the_numbers_that_ship_are_few_and_credit_their_data():
    content = SHIPPED.read_bytes()
    assert len(content) < 64_000
    assert b"Missouri Camera Traps" in content
    assert b"Pascal VOC" in content
