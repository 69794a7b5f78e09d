"""A model with a finder, in both exports and on the served page."""

import json

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import keyout
from keyout.inputs.boxes import BOX_COLUMNS
from keyout.regions.weights import CREDIT
from tests import scenes
from tests.pages import SLOW, downloaded, submit

ONE, OTHER, _ = scenes.SPECIES


@pytest.fixture(scope="module")
def finding(tmp_path_factory):
    card = scenes.sequences(tmp_path_factory.mktemp("card"), each=10)
    return keyout.train(card, find=True, max_error=0.2, folds=5)


@pytest.fixture(scope="module")
def bursts(tmp_path_factory):
    """One has two species, of which one stays for a second frame. The other is empty."""
    folder, rows = tmp_path_factory.mktemp("bursts"), []
    pair = [[(ONE, (0.2, 0.6)), (OTHER, (0.75, 0.5))], [(ONE, (0.48, 0.3))], []]
    for name, frames in (("pair", pair), ("empty", [[], [], []])):
        for second, animals in enumerate(frames):
            scenes.scene(200, second, animals).save(path := folder / f"{name}-{second}.png")
            rows.append((str(path), name))
    return pl.DataFrame(rows, ["image", "observation"], orient="row")


def drawn_boxes(page):
    """Left, top, width and height, as shares of the photo on the screen."""
    for frame in page.locator("article .boxed").all():
        photo = frame.locator("img").bounding_box()
        for box in frame.locator(".box").all():
            within = np.subtract([*box.bounding_box().values()], (photo["x"], photo["y"], 0, 0))
            yield within / ((photo["width"], photo["height"]) * 2)


def assert_draws_the_box(page, expected):
    boxes = np.array([*drawn_boxes(page)])
    assert len(boxes) == 3
    assert abs(boxes - expected[BOX_COLUMNS].row(0)).max(axis=1).min() < 0.02


def test_the_script_finds_what_the_model_finds(finding, bursts, python, tmp_path):
    keyout.export(finding, tmp_path)
    found = json.loads(python(tmp_path / "identify.py", *bursts["image"][:3]).stdout)
    expected, boxes = finding.identify(bursts[:3]).row(0, named=True), found.pop("boxes")
    assert found == pytest.approx({name: expected[name] for name in found}, abs=1e-3)
    assert (found["answer"], found["also"]) == (ONE, OTHER)
    photo = bursts["image"].index_of(expected["best_photo"])
    assert {"photo": photo} | {name: expected[name] for name in BOX_COLUMNS} in boxes
    assert CREDIT in (tmp_path / "MODEL_CARD.md").read_text()


def test_an_export_with_other_boxes_is_not_kept(finding, tmp_path, monkeypatch):
    monkeypatch.setattr("keyout.exporting.example.found_square", lambda *_: (0, 0, 1, 1))
    with pytest.raises(keyout.KeyoutError, match="disagrees"):
        keyout.export(finding, tmp_path)


def test_the_offline_page_finds_and_draws_what_the_model_finds(
    finding, bursts, page, host, runtime, tmp_path
):
    keyout.export(finding, tmp_path, format="web", runtime=runtime)
    page.goto(host(tmp_path)[1])
    expect(page.locator("#status")).to_contain_text("Ready", **SLOW)
    for burst in bursts.partition_by("observation"):
        submit(page, [*burst["image"]], together=True)
    columns, expected = ["answer", "also", "note", "animals"], finding.identify(bursts)
    assert downloaded(page, 2)[columns].rows() == expected[columns].rows()
    assert_draws_the_box(page, expected)


def test_the_served_page_draws_the_boxes(finding, bursts, page, serve, tmp_path):
    finding.save(tmp_path / "m.keyout")
    page.goto(serve("m.keyout")[1])
    submit(page, [*bursts["image"][:3]], together=True)
    expect(page.locator(".box")).to_have_count(3, **SLOW)
    assert_draws_the_box(page, finding.identify(bursts[:3]))
