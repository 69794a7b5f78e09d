"""Training and splitting on real frames of bursts, with nothing but their labels."""

import numpy as np
import polars as pl
import pytest
from PIL import Image

import keyout


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """Six frames of each of 36 scenes, under shuffled names. A scene's label is arbitrary."""
    folder, rng = tmp_path_factory.mktemp("frames"), np.random.default_rng(0)
    scenes, rows = rng.uniform(20, 235, (36, 4, 4, 3)), []
    for frame, number in enumerate(rng.permutation(6 * len(scenes))):
        scene, path = frame // 6, folder / f"{number:03}.png"
        pixels = (scenes[scene] + rng.normal(0, 11, (4, 4, 3))).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).resize((32, 32), Image.Resampling.NEAREST).save(path)
        rows.append((str(path), f"kind {scene % 3}", scene))
    return pl.DataFrame(rows, ["image", "label", "scene"], orient="row")


def test_a_label_that_only_its_burst_gives_away_is_not_reported_as_learnt(frames, quick):
    model = keyout.train(frames.drop("scene"), **quick)
    assert model.estimate["accuracy"]["label"] < 0.6
    assert model.estimate["specimens"] < 45
    assert "column called observation" in model.estimate["warnings"][-1]
    assert len(model.identify(frames.select("image"))) == len(frames)


def test_a_specimen_column_groups_the_folds_and_leaves_a_row_for_each_photo(frames, quick):
    named = frames.rename({"scene": "individual_id"})
    model = keyout.train(named, **quick)
    assert model.estimate["specimens"] == 36
    assert len(model.identify(named)) == len(frames)


def test_splits_keep_a_site_whole_without_looking_at_the_photos(frames):
    tables = keyout.split(frames.with_columns(site=pl.col("scene") // 3), quick=True)
    sites = [set(tables[name]["site"]) for name in ("train", "validation", "test")]
    assert all(sites)
    assert sum(map(len, sites)) == 12
