"""The review's table, when others write to it too."""

import mimetypes
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from fastapi.testclient import TestClient

import keyout
from keyout.files import Writer
from keyout.options import PredictOptions
from keyout.web.app import make_app
from keyout.web.decisions import Decisions, is_review
from keyout.web.service import Service


def review(path, overwrite=False):
    return Decisions(Writer("serve", overwrite=overwrite).claim(path, is_review), ["species"])


def named(image, species="fox"):
    return {(image,): {"image": image, "species": species, "reviewed_as": "one"}}


def test_reviews_at_once_keep_every_decision(tmp_path):
    def decide(person):
        decisions = review(tmp_path / "reviewed.csv")
        for number in range(30):
            decisions.add(named(f"{person}{number:02}.jpg"))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(decide, "abc"))
    assert pl.read_csv(tmp_path / "reviewed.csv")["image"].n_unique() == 90
    assert [path.name for path in tmp_path.iterdir()] == ["reviewed.csv"]


def test_an_undo_spares_what_another_review_decided_since(tmp_path):
    first, second = review(tmp_path / "r.csv"), review(tmp_path / "r.csv")
    first.add(named("1.jpg"))
    second.add(named("1.jpg", "hare"))
    with pytest.raises(keyout.KeyoutError, match="since"):
        first.undo([("1.jpg",)])
    assert pl.read_csv(tmp_path / "r.csv")["species"].to_list() == ["hare"]


def test_overwrite_replaces_another_table_but_adds_to_a_reviews(tmp_path):
    (tmp_path / "r.csv").write_text("image,species\n")
    with pytest.raises(keyout.KeyoutError, match="--overwrite"):
        review(tmp_path / "r.csv")
    for image in ("1.jpg", "2.jpg"):
        review(tmp_path / "r.csv", overwrite=True).add(named(image))
    assert pl.read_csv(tmp_path / "r.csv")["image"].to_list() == ["1.jpg", "2.jpg"]


def test_the_pages_types_are_right_whatever_the_system_says(small_model):
    for suffix in (".js", ".css", ".html"):
        mimetypes.add_type("text/plain", suffix)
    app = make_app(Service(keyout.load(small_model), PredictOptions()))
    client = TestClient(app, base_url="http://localhost")
    for path, kind in {"app.js": "javascript", "style.css": "css", "": "html"}.items():
        assert client.get(f"/{path}").headers["content-type"].startswith(f"text/{kind}")
