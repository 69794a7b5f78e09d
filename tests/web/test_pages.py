import hashlib
import shutil

from playwright.sync_api import expect

import keyout
from keyout.model.file import model_hash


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
