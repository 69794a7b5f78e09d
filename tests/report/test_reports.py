"""The reports, in a real browser."""

import re
import shutil

import polars as pl

import keyout
from keyout.assess.classes import Mistake
from keyout.files import Writer
from keyout.report.page import write_page
from keyout.report.section import names_for_matrix
from keyout.report.words import rounded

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
    expected = HOSTILE, "Not tested (1)", "Merged 'FICTALIDAE'", "the file is empty"
    for phrase in (*expected, "look like one photo, but their labels differ"):
        assert phrase in text
    assert page.locator(".pair img").count() >= 2


def test_the_evaluation_report_has_every_open_set_plot(browser, model, fresh, tmp_path):
    keyout.evaluate(model, fresh, output=tmp_path / "test.html")
    page = opened(browser, tmp_path / "test.html")
    assert not re.search(r"AUROC|macro-F1|softmax|\bclass", page.inner_text("body"))
    page.get_by_text("For specialists").click()
    captions = " ".join(page.locator("figcaption").all_inner_texts())
    for plot in ("ROC", "DET", "Rates against", "known species", "Confusion", "first few guesses"):
        assert plot in captions
    assert "AUROC" in page.inner_text("body")


def test_the_evaluation_names_its_model_and_input_and_opens_with_its_own_figures(
    browser, small_model, new_squares, tmp_path
):
    new_squares.write_csv(tmp_path / "river.csv")
    figures = keyout.evaluate(small_model, tmp_path / "river.csv", output=tmp_path / "test.html")
    page, species = opened(browser, tmp_path / "test.html"), figures["ranks"]["species"]
    first = page.locator("p").first.inner_text()
    assert small_model.name in first
    assert "river.csv" in first
    quality, coverage, _ = page.locator(".summary dd").all_inner_texts()
    assert f"{rounded(species['accuracy'])} of {species['tested']} photos" in quality
    assert f"the species for {rounded(species['answered'])}" in coverage


def test_tables_sort_by_number_with_empty_cells_last(browser, tmp_path):
    counts = {"Taxon 10": 1200, "Taxon 9": 9, "taxon 1": 0, "12 spot": 30}
    numbers = {
        name: {"tested": count, "mean_error": count, "guessing": 1, "reach": 1, "coverage": 1}
        for name, count in counts.items()
    }
    figures = {"warnings": [], "photos": 1, "numbers": numbers}
    output = Writer("evaluate", [], False).claim(tmp_path / "test.html")
    write_page("evaluation.html", output, figures=figures, summary={}, model={"encoders": []})
    page = opened(browser, tmp_path / "test.html")

    def after_click(heading):
        page.get_by_role("button", name=re.compile(rf"^{heading}\W*$")).click()
        return page.locator("td:first-child").all_inner_texts()

    assert after_click("tested") == ["taxon 1", "Taxon 9", "12 spot", "Taxon 10"]
    assert after_click("mean error") == ["Taxon 9", "12 spot", "Taxon 10", "taxon 1"]
    assert after_click("mean error") == ["Taxon 10", "12 spot", "Taxon 9", "taxon 1"]
    assert after_click("trait") == ["12 spot", "taxon 1", "Taxon 9", "Taxon 10"]


def test_a_matrix_of_many_species_holds_the_commonest_mistakes_in_taxonomic_order():
    names = [f"s{number:03}" for number in range(355)]
    wrong = [Mistake(names[354 - n], names[n], 100 - n, 100) for n in range(50)]
    assert names_for_matrix(names, wrong) == names[:10] + names[-10:]
    assert names_for_matrix(names[:5], []) == names[:5]
