"""What the offline page does for itself: pixels, EXIF, the graphs, and keeping its files."""

import shutil
from functools import partial

import numpy as np
import polars as pl
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect
from polars.testing import assert_frame_equal

import keyout
from keyout.media.drawings import probe_photos
from keyout.media.photos import Photo
from keyout.media.pixels import FOUND_SIDE
from keyout.media.sources import Crop
from tests.pages import SLOW, downloaded, ids, submit, wait_until_ready

_PIXELS = """async ([size, box, side]) => {
  const { open, pixelsOf } = await import("./pixels.js");
  return pixelsOf(await open(document.getElementById("file").files[0]), size, box, side).join();
}"""


@pytest.fixture(scope="module")
def exported(rich, runtime, tmp_path_factory):
    folder = tmp_path_factory.mktemp("offline")
    keyout.export(rich[0], folder, format="web", runtime=runtime)
    return folder


def assert_same_answers(records, expected):
    columns = [name for name in records.columns if name in expected.columns]
    assert {"answer", "note", "confidence"} <= set(columns)
    assert_frame_equal(records[columns], expected[columns], check_dtypes=False, abs_tol=0.01)


def test_the_pixels_are_those_of_the_model(page, host, exported, tmp_path):
    page.goto(host(exported)[1])
    page.evaluate("document.body.insertAdjacentHTML('beforeend', '<input id=file type=file>')")
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (1403, 1811, 3), np.uint8))
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6

    def difference(name, photo, size, box=None, **options):
        photo.save(path := tmp_path / name, **options)
        page.set_input_files("#file", path)
        found = np.array(page.evaluate(_PIXELS, [size, box, FOUND_SIDE]).split(","), int)
        source = Crop(str(path), box, True) if box else str(path)
        return abs(found - np.asarray(Photo(source).pixels(lambda _: size)).ravel())

    square = partial(difference, size=(224, 224))
    assert not square("small.jpg", noise.crop((0, 0, 431, 150))).any()
    assert not square("turned.jpg", noise.crop((0, 0, 300, 400)), exif=turned).any()
    assert not square("large.png", noise).any()
    assert not square("cut.png", noise, box=(0.9, 0.1234, 0.1, 0.3)).any()
    assert not difference("wide.png", noise, (364, 280)).any()
    # A large JPEG is decoded smaller, which a browser can only come close to.
    assert square("large.jpg", probe_photos(2000)[0]).mean() < 1


def test_exif_counts_and_is_flagged_out_of_range_as_on_the_server(
    page, host, exported, rich, tmp_path
):
    model, table = rich
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2023:08:15 09:00:00"
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "S", 2: (2, 30, 0), 3: "E", 4: (5, 0, 0)})
    dated = [tmp_path / name for name in ("a.jpg", "b.png", "c.webp")]
    for path in dated:
        Image.open(table["image"][0]).save(path, exif=exif.tobytes())
    page.goto(host(exported)[1])
    submit(page, dated)
    records = downloaded(page, 3)
    assert_same_answers(records, model.identify(dated))
    assert set(records["date", "latitude", "longitude"].rows()) == {("2023-08-15", -2.5, 5.0)}
    assert records["note"][0] == "out of its usual range: place"


def test_two_species_as_one_specimen_are_both_named(
    page, host, runtime, small_model, new_squares, tmp_path
):
    keyout.export(small_model, tmp_path, format="web", runtime=runtime)
    mixed = new_squares[[2, 0, 6]].select("image", observation=pl.lit("a"))
    page.goto(host(tmp_path)[1])
    submit(page, [*mixed["image"]], together=True)
    assert_same_answers(downloaded(page, 1), keyout.identify(small_model, mixed))
    expect(page.locator("article")).to_contain_text("Also seen: Viridia viridis")
    expect(page.locator("article")).to_contain_text("a rubra rubra")


def test_a_file_that_is_no_photo_is_named(page, host, exported, tmp_path):
    (tmp_path / "notes.jpg").write_text("no photo")
    page.goto(host(exported)[1])
    submit(page, tmp_path / "notes.jpg")
    expect(page.locator("article")).to_contain_text("notes.jpg is not a photo")


def test_a_new_export_waits_for_the_next_opening_and_spares_the_records(
    page, host, exported, rich, small_model, runtime, tmp_path
):
    shutil.copytree(exported, folder := tmp_path / "site")
    page.goto(host(folder)[1])
    submit(page, rich[1]["image"][0], sample="OLD")
    expect(ids(page)).to_have_text(["OLD"])
    keyout.export(small_model, folder, format="web", runtime=runtime, overwrite=True)
    page.reload()
    wait_until_ready(page)
    page.fill("#sample", "half typed")
    while not page.evaluate("navigator.serviceWorker.ready.then((own) => !!own.waiting)"):
        page.wait_for_timeout(100)
    expect(page.locator("#sample")).to_have_value("half typed")
    expect(page.locator("[name=water]")).to_have_count(1)

    page.reload()
    wait_until_ready(page)
    submit(page, rich[1]["image"][0], sample="NEW")
    assert downloaded(page, 2)["sample", "answer"].rows()[1] == ("NEW", "Rubra rubra")
    expect(ids(page)).to_have_text(["NEW", "OLD"])


def test_an_interrupted_first_download_says_so_and_is_made_good(page, host, exported, tmp_path):
    shutil.copytree(exported, folder := tmp_path / "site")
    (folder / "head.onnx").rename(tmp_path / "head.onnx")
    server, address = host(folder)
    page.goto(address)
    expect(page.locator("#status")).to_contain_text("did not load completely", **SLOW)
    (tmp_path / "head.onnx").rename(folder / "head.onnx")
    page.reload()
    wait_until_ready(page)
    server.shutdown()
    server.server_close()
    page.reload()
    wait_until_ready(page)
