import hashlib
import shutil

import httpx
import polars as pl
import pytest
from playwright.sync_api import expect

import keyout
from keyout.files import Writer
from keyout.inputs.labels.reading import read_labelled
from keyout.model.file import model_hash
from keyout.options import InputOptions, PredictOptions
from keyout.web.queue import make_queue
from keyout.web.review import Review
from tests import tiny


def test_from_upload_to_answer_map_and_record_by_keyboard(
    serve, page, small_model, new_squares, tmp_path
):
    _, address = serve(small_model)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(address)
    odd = shutil.copy(new_squares["image"][0], tmp_path / "<img src=x>.png")
    with page.expect_file_chooser() as chooser:
        page.get_by_text("Choose photos").press("Enter")
    chooser.value.set_files([odd, new_squares["image"][6]])
    page.get_by_label("These show one specimen").press("Space")
    page.get_by_label("Sample id").fill("K-17")
    page.keyboard.press("Enter")
    expect(page.locator("article h2")).to_have_text("Rubra rubra")
    expect(page.locator("article h2")).to_be_focused()

    page.get_by_text("Show why").press("Enter")
    expect(page.locator("figure img")).to_have_count(2, timeout=30_000)
    page.get_by_text("Print or save").press("Enter")
    page.emulate_media(media="print")
    printed = page.inner_text("body")
    for fact in (
        "K-17",
        "<img src=x>.png",
        hashlib.sha256(odd.read_bytes()).hexdigest(),
        model_hash(keyout.load(small_model).bundle),
        "threshold",
    ):
        assert fact in printed
    assert "Choose photos" not in printed
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert all(
        url.removeprefix("blob:").startswith(address)
        for url in asked
        if not url.startswith("data:")
    )


def test_a_review_survives_a_killed_server_and_trains_the_next_model(
    serve, page, squares, quick, tmp_path
):
    known = squares.filter(pl.col("genus") != "Caerula")
    keyout.train(known, **quick).save(tmp_path / "m.keyout")
    run = tiny.squares(tmp_path / "run", 48, seed=4).filter(pl.col("species") != "Caerula violacea")
    run.select("image").write_csv(tmp_path / "run.csv")
    server, address = serve("m.keyout", "--review", "run.csv")
    page.goto(address)
    expect(page.locator("#question")).to_have_text("8 that look alike")
    page.keyboard.press("n")
    page.keyboard.type("Caerula caerulea")
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_have_text("Saved: 8 photos as Caerula caerulea.")
    expect(page.locator("#progress")).to_contain_text("8 of 40")

    server.kill()
    server.wait()
    page.keyboard.press("1")
    expect(page.locator("#status")).to_contain_text("Not saved")
    serve("m.keyout", "--review", "run.csv", port=httpx.URL(address).port)
    page.reload()
    expect(page.locator("#progress")).to_contain_text("8 of 40")
    with pytest.raises(keyout.KeyoutError, match="picked by doubt"):
        keyout.calibrate(tmp_path / "m.keyout", tmp_path / "reviewed.csv")

    page.get_by_text("Spot check").click()
    expect(page.locator("#progress")).to_contain_text("A random sample")
    for key, found in (
        ("1", "0 wrong of 1"),
        ("2", "1 wrong of 2"),
        ("u", "0 wrong of 1"),
        ("1", "0 wrong of 2"),
    ):
        page.keyboard.press(key)
        expect(page.locator("#progress")).to_contain_text(found)
    assert (
        keyout.calibrate(tmp_path / "m.keyout", tmp_path / "reviewed.csv").estimate["photos"] == 2
    )
    model = keyout.train([known, tmp_path / "reviewed.csv"], **quick)
    assert model.identify(squares[4])["best_species"][0] == "Caerula caerulea"
    assert model.estimate["ranks"]["species"]["tested"] == len(known) + 2

    with httpx.Client(base_url=address.removesuffix("review")) as client:
        paths = (
            "review/photos/0",
            "review/photos/40",
            "review/photos/-1",
            "review/photos/..%2Fm.keyout",
            "..%2F..%2Fapp.py",
        )
        assert [client.get(path).status_code for path in paths] == [200, 404, 404, 404, 404]


def test_the_audit_s_suspects_can_be_relabelled_or_left_out(
    serve, small_model, squares, quick, tmp_path
):
    table = squares.clone()
    table[0, "species"], table[2, "species"] = "Rubra aurantia", "Viridia marina"
    keyout.audit(table, output=tmp_path / "audit.csv", **quick)
    _, address = serve(small_model, "--review", "audit.csv")
    with httpx.Client(base_url=f"{address}/") as client:
        for _ in range(2):
            shown = client.get("next").json()
            (item,) = shown["items"]
            assert "Held out" in item["remark"]
            name = shown["guesses"][1] if item["name"] == table["image"][0] else "remove"
            client.post(
                "decisions", json={"items": [item["item"]], "name": name}
            ).raise_for_status()

    mended = read_labelled([table, tmp_path / "reviewed.csv"], InputOptions())
    assert (
        mended.labels["species"].to_list()
        == squares["species"].to_list()[:2] + squares["species"].to_list()[3:]
    )


def test_a_spot_check_skips_what_was_learnt_and_its_undo_restores(
    small_model, squares, new_squares, tmp_path
):
    model = keyout.load(small_model)
    queue = make_queue(
        model, [squares[:6], new_squares[:1]], InputOptions(), PredictOptions(threshold=0.1)
    )
    review = Review(queue, Writer("serve").claim(tmp_path / "r.csv"))
    assert [own["item"] for own in review.upcoming(True, 0)["items"]] == [6]
    assert not review.upcoming(True, 1)["items"]
    for name, spot_check in (("Lethrinus sp.", False), ("Rubra rubra", True), ("", False)):
        review.decide([6], name, spot_check)
    assert pl.read_csv(tmp_path / "r.csv").select("genus", "reviewed_as").rows() == [
        ("Lethrinus", "one")
    ]
