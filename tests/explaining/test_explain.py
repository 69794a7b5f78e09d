import numpy as np
import polars as pl
from PIL import ExifTags, Image

import keyout
from keyout.explaining.heat import SIDE, HiddenViews, _masks
from keyout.exporting.example import Identifier
from keyout.media.drawings import draw_specimen
from tests import formats
from tests.conftest import KNOWN


def test_the_regression_finds_a_planted_cause():
    masks, cause = _masks(44, np.random.default_rng(0)), np.zeros((SIDE, SIDE))
    cause[4:10, 20:26] = 1
    heat = HiddenViews(masks, masks).heat(-np.sum(masks * cause, axis=(1, 2)))
    assert np.corrcoef(heat.ravel(), cause.ravel())[0, 1] > 0.75


def test_the_map_lies_on_the_animal_and_hiding_that_changes_the_answer(model, labelled, tmp_path):
    rng, scene = np.random.default_rng(5), Image.new("RGB", (400, 256), (180, 180, 180))
    scene.paste(draw_specimen(KNOWN[0], rng), (144, 0))
    scene.save(tmp_path / "a.png")
    hide = ["0.35,0,0.65,1", "0,0,0.2,1"]
    (found,) = keyout.explain(model, tmp_path / "a.png", hide=hide, data=labelled)
    assert found.answer == model.identify(tmp_path / "a.png").row(0, named=True)
    heat, contrast = found.maps.values()
    assert np.unravel_index(heat.argmax(), heat.shape)[1] > 0.4 * SIDE
    assert not np.allclose(heat, contrast, atol=0.1 * heat.max())
    assert found.what_ifs[0].after < 0.5 < found.what_ifs[1].after
    assert found.neighbours[0].label == KNOWN[0].name


def test_the_page_shows_context_and_keeps_names_as_text(page, squares, quick, tmp_path):
    depth = (
        pl.int_range(pl.len()) % 2 + pl.Series(np.random.default_rng(0).normal(0, 0.4, 150))
    ).round(2)
    names = pl.format("<b>{}</b> {}", "genus", (pl.int_range(pl.len()) // 6) % 2)
    table = squares.select("image", label=names).with_columns(
        depth=(pl.int_range(pl.len()) // 6) % 2 + depth / 4
    )
    model = keyout.train(table, context="depth", fusion="prior", **quick)
    (found,) = keyout.explain(model, table[:1], each=True, output=tmp_path / "e.html")
    assert found.context[0].before > found.context[0].after
    page.goto((tmp_path / "e.html").as_uri())
    assert "<b>Rubra</b> 0" in page.inner_text("body")
    assert "Without depth" in page.inner_text("body")


def test_a_set_gets_views_that_respond_and_a_background_check(
    page, model, fresh, small_model, new_squares, tmp_path
):
    found = keyout.explain(model, fresh[::3], output=tmp_path / "set.html")
    assert found.background.hidden < 0.4 < 0.8 < found.background.whole
    assert [own.shape for own in found.views.values()] == [(36, 2)] * 2
    page.goto((tmp_path / "set.html").as_uri())
    page.locator("canvas").hover()
    assert "best guess" in page.inner_text("#card")
    before = page.locator("canvas").screenshot()
    page.select_option("#view", "1")
    assert page.locator("canvas").screenshot() != before
    # A square is all background, and the check must say so.
    assert keyout.explain(small_model, new_squares).background.hidden > 0.6


def test_a_sideways_photo_is_explained_and_exported_as_the_upright_one(small_model, tmp_path):
    upright, exif = Image.open(formats.photo(tmp_path / "up.png")), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright.rotate(90, expand=True).save(tmp_path / "side.png", exif=exif)
    paths = [tmp_path / "up.png", tmp_path / "side.png"]
    one, other = keyout.explain(small_model, paths)
    np.testing.assert_equal(one.maps, other.maps)
    keyout.export(small_model, tmp_path / "export")
    np.testing.assert_equal(*map(Identifier(tmp_path / "export").embed, paths))
