"""Video clips, from the input to the answers."""

import json
import shutil

import numpy as np
import pytest
from fastapi.testclient import TestClient

import keyout
from benchmarks.clips import encode_clip
from keyout.media import decoding, videos
from keyout.web.app import make_app
from keyout.web.service import Service
from tests import tiny

KINDS = ["Caerula caerulea", "Rubra rubra", "Viridia viridis"]


def clips(folder, each, seed):
    """Class folders of clips, each of four squares for a second apiece."""
    rng = np.random.default_rng(seed)
    for species in KINDS:
        (folder / species).mkdir(parents=True)
        for number in range(each):
            squares = [tiny.square(species, rng) for _ in range(4)]
            encode_clip(squares, folder / species / f"{number}.mp4", rate=2, hold=2)
    return folder


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """A clip of each kind, then a broken one and a photo."""
    folder = clips(tmp_path_factory.mktemp("card"), 1, seed=1)
    (folder / "x.mp4").write_bytes((folder / KINDS[0] / "0.mp4").read_bytes()[:500])
    tiny.square(KINDS[1], np.random.default_rng(2)).save(folder / "y.png")
    return folder


def test_a_clip_gets_one_row_with_its_best_second_and_a_broken_one_its_reason(small_model, card):
    answers = keyout.identify(small_model, card)
    assert answers["best_species"].to_list() == [*KINDS, None, KINDS[1]]
    assert answers["second"].is_between(0, 3.5).to_list() == [True] * 3 + [None] * 2
    assert "cut off before its index" in answers["problem"][3]


def test_a_second_run_decodes_nothing(small_model, card, monkeypatch):
    first = keyout.identify(small_model, card)
    monkeypatch.setattr(videos, "_recent", videos._RecentFrames())
    monkeypatch.delattr(decoding, "_frames")
    assert keyout.identify(small_model, card).equals(first)


def test_clips_are_trained_on_and_evaluated_as_observations(quick, tmp_path):
    seen, new = clips(tmp_path / "seen", 8, seed=3), clips(tmp_path / "new", 2, seed=4)
    model = keyout.train(seen, **quick)
    figures = keyout.evaluate(model, [new, seen])
    assert (figures["photos"], figures["trained_on"]) == (6, 24)
    assert figures["accuracy"]["species"] == 1


def test_sorting_places_the_clip_itself_once(small_model, card, tmp_path):
    zipped = shutil.make_archive(tmp_path / "card", "zip", card / KINDS[1])
    keyout.identify(small_model, [card / KINDS[0], zipped], sort_into=tmp_path / "sorted")
    placed = [path.read_bytes() for path in (tmp_path / "sorted").rglob("*.mp4")]
    assert sorted(placed) == sorted((card / kind / "0.mp4").read_bytes() for kind in KINDS[:2])


def test_megadetector_s_json_numbers_a_clip_s_frames(small_model, card, tmp_path):
    keyout.identify(small_model, card, output=tmp_path / "a.json")
    clip, *_, broken, photo = json.loads((tmp_path / "a.json").read_text())["images"]
    assert (clip["frame_rate"], clip["frames_processed"]) == (2, list(range(8)))
    assert {own["frame_number"] for own in clip["detections"]} <= set(range(8))
    assert "failure" in broken
    assert "frame_rate" not in photo


def test_the_server_answers_for_a_clip_as_identify_does_and_keeps_no_frame(
    small_model, card, monkeypatch
):
    model, path = keyout.load(small_model), card / KINDS[2] / "0.mp4"
    expected = model.identify(path).select("answer", "second").row(0, named=True)
    monkeypatch.setattr(videos, "_recent", videos._RecentFrames())
    client = TestClient(make_app(Service(model.predictor())), base_url="http://localhost")
    [answer] = client.post("/identify", files={"photos": path.read_bytes()}).json()["answers"]
    assert expected.items() <= answer.items()
    assert client.post("/explain", files={"photo": path.read_bytes()}).json()["maps"]
    assert not videos._recent._videos
