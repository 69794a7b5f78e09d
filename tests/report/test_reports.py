"""The reports, in a real browser."""

import shutil

import polars as pl

import keyout

HOSTILE = "<img src=x onerror=alert(1)> $\\frac$"


def opened(browser, path):
    """The page's text, once it has been checked at a phone's width."""
    page, requests = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    return page


def test_the_training_report_tells_what_happened_and_keeps_names_as_text(
    browser, labelled, tmp_path
):
    (tmp_path / "broken.jpg").touch()
    label, row = pl.col("label"), pl.int_range(pl.len())
    frame = labelled.select("image", label="family").with_columns(
        label=pl.when(row == 0).then(pl.lit("Loner"))
        .when(row == 1).then(label.str.to_uppercase())
        .when(row % 7 == 0).then(pl.lit(HOSTILE))
        .otherwise(label)
    )  # fmt: skip
    twin = shutil.copy(frame["image"][2], tmp_path)
    extra = pl.DataFrame({"image": [str(tmp_path / "broken.jpg"), twin], "label": "Fictipiscidae"})
    keyout.train([frame, extra], output=tmp_path / "fish.keyout")
    page = opened(browser, tmp_path / "fish.html")
    text = page.inner_text("body")
    expected = HOSTILE, "macro-F1", "Not validated (1)", "Merged 'FICTALIDAE'", "the file is empty"
    for phrase in (*expected, "look like one photo, but their labels differ"):
        assert phrase in text
    assert page.locator(".pair img").count() >= 2


def test_the_evaluation_report_has_every_open_set_plot(browser, model, fresh, tmp_path):
    keyout.evaluate(model, fresh, output=tmp_path / "test.html")
    captions = " ".join(
        opened(browser, tmp_path / "test.html").locator("figcaption").all_inner_texts()
    )
    for plot in ("ROC", "DET", "Rates against", "known classes", "Confusion matrix", "Top-N"):
        assert plot in captions
