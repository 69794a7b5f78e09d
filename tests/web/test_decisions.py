"""The review's table, when others write to it too."""

import mimetypes
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from fastapi.testclient import TestClient

import keyout
from keyout.files import Writer
from keyout.web.app import make_app
from keyout.web.decisions import Decisions, is_review


def review(path, overwrite=False):
    return Decisions(Writer("serve", overwrite=overwrite).claim(path, is_review), ["species"])


def named(image, species="fox"):
    return {(image,): {"image": image, "species": species, "reviewed_as": "one"}}


def test_reviews_at_once_keep_every_decision(tmp_path):
    def decide(person):
        decisions = review(tmp_path / "reviewed.csv")
        for number in range(30):
            decisions.change(named(f"{person}{number:02}.jpg"))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(decide, "abc"))
    assert pl.read_csv(tmp_path / "reviewed.csv")["image"].n_unique() == 90
    assert [path.name for path in tmp_path.iterdir()] == ["reviewed.csv"]


def test_an_undo_spares_what_another_review_decided_since(tmp_path):
    first, second = review(tmp_path / "r.csv"), review(tmp_path / "r.csv")
    token = first.change(named("1.jpg"))
    second.refresh()
    second.change(named("1.jpg", "hare"))
    with pytest.raises(keyout.KeyoutError, match="since"):
        first.undo(token)
    assert pl.read_csv(tmp_path / "r.csv")["species"].to_list() == ["hare"]


def test_a_new_decision_is_appended_and_the_rest_is_not_written_again(tmp_path):
    decisions = review(path := tmp_path / "r.csv")
    decisions.change(named("1.jpg"))
    with path.open() as opened_before:
        decisions.change(named("-2.jpg", "=hare"))
        assert opened_before.read().endswith("'-2.jpg,'=hare,one\n")
    decisions.change(named("3.jpg", "r\u00e6v"))
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert review(path).rows == decisions.rows


def test_a_table_that_a_spreadsheet_saved_is_added_to_whole(tmp_path):
    decisions = review(path := tmp_path / "r.csv")
    decisions.change(named("1.jpg"))
    path.write_bytes("image;species;reviewed_as;note\r\n1.jpg;r\u00e6v;one;mine".encode("cp1252"))
    decisions.change(named("2.jpg"))
    assert pl.read_csv(path).rows() == [
        ("1.jpg", "r\u00e6v", "one", "mine"),
        ("2.jpg", "fox", "one", None),
    ]


def test_overwrite_replaces_another_table_but_adds_to_a_reviews(tmp_path):
    (tmp_path / "r.csv").write_text("image,species\n")
    with pytest.raises(keyout.KeyoutError, match="--overwrite"):
        review(tmp_path / "r.csv")
    for image in ("1.jpg", "2.jpg"):
        review(tmp_path / "r.csv", overwrite=True).change(named(image))
    assert pl.read_csv(tmp_path / "r.csv")["image"].to_list() == ["1.jpg", "2.jpg"]


def test_the_pages_types_are_right_whatever_the_system_says():
    for suffix in (".js", ".css", ".html"):
        mimetypes.add_type("text/plain", suffix)
    app = make_app(None)
    client = TestClient(app, base_url="http://localhost")
    for path, kind in {"app.js": "javascript", "style.css": "css", "index.html": "html"}.items():
        assert client.get(f"/{path}").headers["content-type"].startswith(f"text/{kind}")
