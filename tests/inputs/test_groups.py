"""Grouping, on made-up embeddings and sketches whose true bursts and scenes are known."""

import tracemalloc
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from keyout.inputs.captures import captures_of
from keyout.inputs.dataset import Dataset
from keyout.inputs.sample import Sample
from keyout.inputs.splits.groups import group_photos
from keyout.inputs.splits.likeness import Looks
from keyout.inputs.splits.numberings import count, cross, variety
from keyout.media.photos import Capture

MAY = datetime(2024, 5, 1, 9)


def photograph(classes, bursts, scenes=None, *, movement=0.3, animal=1.0, width=64):
    """Frames of a burst differ by `movement`. Each burst has its own scene, unless one is given."""
    rng = np.random.default_rng(0)
    scenes = bursts if scenes is None else scenes

    def each(numbers, size):
        return rng.standard_normal((numbers.max() + 1, size), np.float32)[numbers]

    frames = np.arange(len(classes))
    subject = each(classes, width) + each(bursts, width) + movement * each(frames, width)
    greys = each(scenes, 144) + 0.1 * each(bursts, 144) + 0.5 * movement * each(frames, 144)
    vectors = 1 + each(scenes, width) + animal * subject
    return Looks(vectors, (128 + 30 * greys).clip(0, 255).astype(np.uint8))


def group(labels, looks=None, exif=None, names=None, occasion=None, ignored=(), **columns):
    """Group photos with shuffled names. The column `occasion` is the one that a reader chose."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    cells = pl.DataFrame({name: list(map(str, values)) for name, values in columns.items()})
    none = [""] * len(labels)
    rows = zip(
        names or [f"{number:04}.jpg" for number in shuffled],
        cells.get_column("observation", default=none),
        cells[occasion] if occasion else none,
        strict=True,
    )
    samples = [Sample("", name, observation=own, occasion=place) for name, own, place in rows]
    labelled = pl.DataFrame({"label": list(map(str, labels))})
    dataset = Dataset(samples, labelled, cells, occasion=occasion or "")
    captures = captures_of(dataset, exif or [Capture()] * len(labels))
    return group_photos(dataset, captures, looks, ignored)


def same(one, other):
    return count(one) == count(other) == count(cross(one, other))


ROWS = np.arange(240)
CLASSES, BURSTS = ROWS // 40, ROWS // 8


@pytest.mark.parametrize("offset", [0, 20])
def test_bursts_are_found_from_likeness_alone_whatever_the_backbones_scale(offset):
    looks = photograph(CLASSES, BURSTS)
    grouping = group(CLASSES, Looks(looks.vectors + offset, looks.sketches))
    assert same(grouping.groups, BURSTS)
    assert same(grouping.specimens, BURSTS)
    assert "about 30 bursts" in grouping.warnings[0]
    assert "column called observation" in grouping.warnings[0]


def test_a_frame_that_is_less_like_the_rest_still_joins_its_burst():
    looks, moved = photograph(CLASSES, BURSTS), photograph(CLASSES, BURSTS, movement=1.3)
    looks.vectors[::8], looks.sketches[::8] = moved.vectors[::8], moved.sketches[::8]
    assert same(group(CLASSES, looks).groups, BURSTS)


@pytest.mark.parametrize("one_tray", [False, True])
def test_independent_photos_stay_apart_though_they_are_numbered_in_order(one_tray):
    looks = photograph(CLASSES, ROWS, 0 * ROWS if one_tray else ROWS)
    grouping = group(CLASSES, looks, names=[f"{row:04}.jpg" for row in ROWS])
    assert count(grouping.groups) == len(ROWS)
    assert not grouping.warnings


def test_the_species_within_a_broad_class_are_not_taken_for_bursts():
    looks = photograph(CLASSES, BURSTS, movement=0.7)
    apart = Looks(looks.vectors, photograph(CLASSES, ROWS).sketches)
    in_order = [f"{row:04}.jpg" for row in ROWS]
    assert count(group(CLASSES, apart, names=in_order).groups) == len(ROWS)


def test_photos_that_a_weak_backbone_can_hardly_tell_apart_are_not_taken_for_bursts():
    looks = photograph(CLASSES, ROWS, width=2)
    assert count(group(CLASSES // 2, Looks(looks.vectors + 10, looks.sketches)).groups) == len(ROWS)


def test_among_independent_photos_a_long_burst_is_found_and_a_chance_pair_costs_nothing():
    bursts = np.where(ROWS < 16, 0, np.where(ROWS < 30, 100 + ROWS // 2, 200 + ROWS))
    looks = photograph(CLASSES, bursts, movement=0.4)
    assert same(group(CLASSES, looks).groups, np.where(ROWS < 16, 0, ROWS))


def test_running_numbers_join_frames_too_unlike_to_be_found_otherwise():
    looks = photograph(CLASSES, BURSTS, movement=1.5)
    assert count(group(CLASSES, looks).groups) == len(ROWS)
    numbered = group(CLASSES, looks, names=[f"DSC_{5 * row}.JPG" for row in ROWS])
    assert 25 <= count(numbered.groups) <= 45
    assert numbered.warnings


def test_photos_taken_seconds_apart_are_one_specimen():
    times = [MAY + timedelta(hours=5 * int(row // 8), seconds=int(row % 8)) for row in ROWS]
    assert same(group(CLASSES, exif=[Capture("A", time) for time in times]).specimens, BURSTS)


def test_the_camera_and_day_group_photos_when_no_column_does():
    shots = [("A", 1, 9), ("A", 1, 17), ("A", 2, 9), ("B", 1, 9)]
    exif = [Capture(camera, datetime(2024, 5, day, hour)) for camera, day, hour in shots]
    grouping = group([0] * 6, exif=[*exif, Capture(), Capture()])
    assert same(grouping.groups, np.array([0, 0, 1, 2, 3, 4]))
    assert grouping.description == "For a fair test, Keyout keeps together each camera and day."


def test_a_photo_with_no_occasion_falls_back_on_its_own_exif():
    exif = [Capture("A", MAY + timedelta(days=row % 3, minutes=row)) for row in range(25)]
    grouping = group(np.arange(25) % 2, exif=exif, occasion="video", video=[""] * 24 + ["v1"])
    assert same(grouping.groups, np.append(np.arange(24) % 3, 3))


@pytest.mark.parametrize("column", ["individual_id", "Sequence", "seq_id", "organismID"])
def test_a_usual_name_for_a_specimen_groups_though_each_class_counts_from_one(column):
    grouping = group(CLASSES, **{column: BURSTS % 5})
    assert same(grouping.specimens, BURSTS)
    assert grouping.description == f"For a fair test, Keyout keeps together each {column}."


@pytest.mark.parametrize("column", ["site", "Camera", "station_id", "locationName"])
def test_a_usual_name_for_a_site_groups_unless_the_model_learns_from_it(column):
    sites = {column: ROWS % 7}
    grouping = group(CLASSES, **sites)
    assert same(grouping.groups, ROWS % 7)
    assert count(grouping.specimens) == len(ROWS)
    assert count(group(CLASSES, ignored=[column.upper()], **sites).groups) == len(ROWS)


def test_what_a_specimen_column_keeps_apart_likeness_does_not_count_as_one():
    grouping = group(CLASSES, photograph(CLASSES, BURSTS, movement=0.6), individual_id=ROWS)
    assert count(grouping.specimens) == len(ROWS)


def test_an_unknown_individual_is_not_one_animal():
    assert count(group(CLASSES, individual=["unknown"] * 238 + ["7", "7"]).groups) == 239


def test_two_regions_do_not_hide_their_cameras():
    assert same(group(CLASSES, site=ROWS % 2, camera=ROWS % 8).groups, ROWS % 8)


@pytest.mark.parametrize("cameras", [1, 3])
def test_few_cameras_fall_back_on_their_days_and_say_so(cameras):
    dates = [f"2024-05-{1 + burst % 7:02}" for burst in BURSTS]
    grouping = group(CLASSES, occasion="deployment", deployment=BURSTS % cameras, date=dates)
    assert same(grouping.groups, cross(BURSTS % cameras, BURSTS % 7))
    assert "promise covers those cameras" in grouping.warnings[0]


def test_few_sites_with_no_dates_fall_back_on_their_videos():
    grouping = group(CLASSES, occasion="site", site=BURSTS % 2, video=BURSTS // 2)
    assert same(grouping.groups, BURSTS)


def test_one_camera_with_no_times_falls_back_on_bursts():
    looks = photograph(CLASSES, BURSTS, 0 * ROWS, animal=0.2, movement=0.2)
    grouping = group(CLASSES, looks, camera=0 * ROWS)
    assert same(grouping.groups, BURSTS)
    assert "promise covers those cameras" in grouping.warnings[0]


def test_a_class_at_one_site_falls_back_alone():
    sites = np.where(CLASSES == 0, 0, BURSTS % 6)
    grouping = group(CLASSES, photograph(CLASSES, BURSTS), site=sites)
    assert same(grouping.groups, np.where(CLASSES == 0, 10 + BURSTS, sites))
    assert "learnt from: 0." in grouping.warnings[0]


def test_a_class_of_one_day_is_not_parted_as_it_may_be_known_by_its_tray():
    assert same(group(CLASSES, occasion="day", day=CLASSES).groups, CLASSES)


def test_observations_of_one_scene_share_a_fold_and_remain_specimens():
    bursts, scenes = ROWS // 4, ROWS // 8
    grouping = group(CLASSES, photograph(CLASSES, bursts, scenes, animal=0.5), observation=bursts)
    assert same(grouping.groups, scenes)
    assert same(grouping.specimens, bursts)


@pytest.mark.parametrize("in_events", [False, True])
def test_empty_frames_do_not_chain_a_cameras_events(in_events):
    looks, empty = photograph(CLASSES, BURSTS, 0 * ROWS, animal=0.15), ROWS % 8 > 4
    background = photograph(CLASSES, BURSTS, 0 * ROWS, animal=0.01, movement=0.01)
    looks.vectors[empty], looks.sketches[empty] = background.vectors[empty], background.sketches[0]
    events = {"observation": BURSTS} if in_events else {}
    grouping = group(np.where(empty, "blank", CLASSES), looks, **events)
    assert same(grouping.groups[~empty], BURSTS[~empty])


def test_a_copy_with_another_label_stays_with_its_original():
    looks = photograph(CLASSES, ROWS)
    looks.vectors[-1], looks.sketches[-1] = looks.vectors[0] + 0.01, looks.sketches[0]
    grouping = group(CLASSES, looks)
    assert grouping.groups[0] == grouping.groups[-1]


def test_bursts_are_found_in_classes_too_large_to_compare_whole_and_in_little_memory():
    rows = np.random.default_rng(0).permutation(12_000)
    looks = photograph(rows % 2, rows % 1500)
    tracemalloc.start()
    grouping, peak = group(rows % 2, looks), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 1480 < count(grouping.groups) < 1530
    assert (variety(grouping.groups, rows % 1500) == 1).mean() > 0.98
    assert peak < 300e6  # every pair of one class would take 144 MB for each of several tables
