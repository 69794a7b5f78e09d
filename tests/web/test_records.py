"""The page as an inspector uses it. The offline page shares all of this but its backend."""

import re
import shutil
import zlib

import polars as pl
import pytest
from PIL import ExifTags, Image
from pillow_heif import from_pillow
from playwright.sync_api import expect

import keyout
from keyout.media.drawings import probe_photos
from keyout.web import guard
from tests.pages import HELD, ids, submit


@pytest.fixture
def opened(serve, page, small_model):
    page.goto(serve(small_model)[1])
    expect(page.locator("#about")).to_contain_text("6 names")
    return page


def test_what_is_entered_during_a_wait_belongs_to_the_next_specimen(opened, new_squares):
    page, photos, held = opened, new_squares["image"], []
    page.route("**/identify", lambda route: held.append(route), times=1)
    submit(page, photos[0], sample="K-1")
    expect(page.locator(HELD)).to_contain_text("Identifying")
    page.set_input_files("#files", photos[2])
    page.get_by_label("Sample id").fill("K-")
    held[0].continue_()
    expect(ids(page)).to_have_text(["K-1"])
    page.keyboard.type("2\n")
    expect(ids(page)).to_have_text(["K-2", "K-1"])
    expect(page.locator("article h2")).to_have_text(["Viridia viridis", "Rubra rubra"])
    expect(page.locator("#chosen")).to_be_hidden()


def test_no_two_records_share_an_id(opened, new_squares):
    page, photos = opened, new_squares["image"].to_list()
    for files, sample in ((photos[:2], "K"), (photos[2], "K-1"), (photos[3], ""), (photos[4], "")):
        submit(page, files, sample=sample)
    expect(ids(page)).to_have_count(5)
    shown = ids(page).all_inner_texts()
    assert shown[2:] == ["K-1-2", "K-1", "K-2"]
    assert len(set(shown)) == 5


def test_records_outlast_the_page_until_deleted_and_download_as_a_table(opened, new_squares):
    page, photos, address = opened, new_squares["image"], opened.url
    submit(page, photos[0], sample='=1+1, "Å"')
    submit(page, photos[2], sample="B")
    expect(ids(page)).to_have_count(2)
    page.goto("about:blank")
    page.go_back()
    page.reload()
    expect(ids(page)).to_have_text(["B", '=1+1, "Å"'])
    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    assert pl.read_csv(download.value.path())["sample", "answer", "common_name"].rows() == [
        ('\'=1+1, "Å"', "Rubra rubra", "a rubra rubra"),
        ("B", "Viridia viridis", "a viridia viridis"),
    ]

    page.on("dialog", lambda dialog: dialog.accept())
    page.locator("article").last.get_by_text("Delete").click()
    expect(ids(page)).to_have_text(["B"])
    page.goto(address)
    expect(ids(page)).to_have_text(["B"])
    page.get_by_text("Delete all").click()
    expect(ids(page)).to_have_count(0)


def test_the_browser_prints_the_current_record_with_its_id_on_every_page(opened, new_squares):
    page, photos = opened, new_squares["image"].to_list()
    submit(page, photos[2], sample="EARLIER")
    page.locator("article h2").click()
    submit(page, photos[::6] * 4, sample="LATEST", together=True)
    expect(ids(page)).to_have_count(2)
    page.emulate_media(media="print")
    printed = page.inner_text("body")
    assert "LATEST" in printed
    assert "SHA-256" in printed
    assert "EARLIER" not in printed

    page.locator(".current .id").evaluate("(id) => { id.style.color = 'red'; }")
    pdf = page.pdf(format="A6")
    packed = re.findall(rb"/FlateDecode\s+/Length \d+>> stream\n(.*?)\nendstream", pdf, re.DOTALL)
    with_red = [own for own in map(zlib.decompress, packed) if b"1 0 0 rg" in own]
    assert len(with_red) == len(re.findall(rb"/Type /Page\b", pdf)) > 1


def test_the_maps_are_for_the_answer_and_say_of_which_photo(opened, new_squares, tmp_path):
    page, photos = opened, new_squares["image"]
    submit(page, [photos[2], photos[0], photos[6]], together=True)
    expect(page.locator("article h2")).to_have_text("Rubra rubra")
    page.get_by_text("Show why").click()
    caption = re.compile(r"For Rubra rubra, in photo [23] of 3, 1-000[06].png")
    expect(page.locator("figcaption").first).to_have_text(caption, timeout=30_000)

    probe_photos(32)[-1].save(tmp_path / "other.png")
    submit(page, tmp_path / "other.png")
    expect(page.locator("article").first).to_contain_text("unlike any training photo")
    expect(page.locator("article").first.get_by_text("Show why")).to_have_count(0)


def test_the_record_shows_a_heic_and_lists_all_that_shaped_the_answer(
    serve, browser, rich, tmp_path
):
    model, table = rich
    model.save(tmp_path / "m.keyout")
    (tmp_path / "lake.txt").write_text("Rubra 0\nRubra 1\n")
    exif = Image.Exif()
    exif[ExifTags.Base.DateTime] = "2024:03:31 10:00:00"
    from_pillow(Image.open(table["image"][0])).save(tmp_path / "a.heic", exif=exif.tobytes())
    with browser.new_context(timezone_id="Asia/Kolkata") as context:
        page = context.new_page()
        page.goto(serve("m.keyout", "--checklist", "lake.txt")[1])
        page.select_option("[name=water]", "salt")
        page.fill("[name=depth]", "2.5")
        submit(page, tmp_path / "a.heic")
        expect(page.locator("article img")).to_have_js_property("naturalWidth", 32)
        page.get_by_role("button", name="Record").click()
        record = page.inner_text(".record")
    for fact in (
        "2024-03-31 (from the photo)",
        "salt (as entered)",
        "2.5 (as entered)",
        "Latitude\tnot given",
        "lake.txt: it rules out 4",
        "(UTC+05:30)",
    ):
        assert fact in record


def test_a_guess_gets_no_error_rate_and_a_caveat_stays(serve, page, squares, quick, tmp_path):
    model = keyout.train(squares[:12], **quick | {"folds": 2})
    model.save(tmp_path / "m.keyout")
    page.goto(serve("m.keyout", "--max-error", "0.01")[1])
    submit(page, squares["image"][20])
    expect(page.locator("article h2")).to_have_text("Unknown")
    expect(page.locator(".record")).to_contain_text("Not named. The best guess is")
    expect(page.locator(".record")).not_to_contain_text("In tests")
    expect(page.locator("#caveats p").first).to_be_in_viewport()


def test_each_failure_is_said_on_screen_and_can_be_tried_again_or_cancelled(
    opened, new_squares, tmp_path
):
    page, photos = opened, new_squares["image"]
    page.set_viewport_size({"width": 360, "height": 400})
    page.context.set_offline(True)
    submit(page, photos[0], sample="K-1")
    expect(page.get_by_text("The server can't be reached")).to_be_in_viewport()
    page.context.set_offline(False)
    page.get_by_text("Try again").click()
    expect(ids(page)).to_have_text(["K-1"])

    page.route("**/identify", lambda _: None, times=1)
    submit(page, [photos[1], photos[2]], sample="L")
    page.locator(HELD).first.get_by_text("Cancel").click()
    expect(ids(page)).to_have_text(["L-2", "K-1"])

    with (tmp_path / "huge.png").open("wb") as file:
        file.truncate(guard.MAX_PHOTO_BYTES + 1)
    submit(page, [tmp_path / "huge.png", shutil.copy(photos[0], tmp_path)], sample="M")
    expect(page.get_by_text("huge.png is over 32 MB")).to_be_in_viewport(timeout=30_000)
    expect(ids(page)).to_have_text(["M-2", "L-2", "K-1"])


def test_an_address_with_no_token_gets_a_plain_page(serve, page, small_model):
    page.goto(serve(small_model, "--token", "secret")[1].partition("?")[0])
    expect(page.locator("h1")).to_have_text("This address is not complete")


def test_long_names_are_not_broken_on_a_narrow_phone(serve, page, squares, quick, tmp_path):
    long = {
        "Rubra rubra": "Carcharhinus amblyrhynchos",
        "Rubra aurantia": "Myripristis quadrimaculatissima",
    }
    table = squares.select("image", pl.col("species").replace(long))
    keyout.train(table, **quick).save(tmp_path / "m.keyout")
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(serve("m.keyout")[1])
    submit(page, squares["image"][:2].to_list())
    expect(page.locator("article h2")).to_have_text(list(long.values()))
    broken = page.eval_on_selector_all(
        "h2, .lineage td:not(.share)",
        """(cells) => cells.flatMap(({ firstChild: text }) =>
          [...text.data.matchAll(/\\S+/g)].filter((word) => {
            const range = new Range();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            return range.getClientRects().length > 1;
          }))""",
    )
    assert not broken
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
