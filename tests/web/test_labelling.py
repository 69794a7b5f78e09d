"""The labelling page, in a real browser."""

import re
import shutil
import socket
import threading
from contextlib import ExitStack
from pathlib import Path

import httpx
import polars as pl
import pytest
import uvicorn
from playwright.sync_api import expect

import keyout
from keyout.api.label import LabellingJob
from keyout.inputs.labels.reading import read_labelled
from keyout.options import InputOptions
from keyout.web.app import make_app
from tests import tiny


@pytest.fixture
def label(page, quick, tmp_path, monkeypatch):
    """Open the page on a server in this process, which starts far sooner than another would."""
    monkeypatch.chdir(tmp_path)
    page.set_viewport_size({"width": 1280, "height": 650})
    with ExitStack() as stack:

        def start(inputs, model=None, **options):
            job = LabellingJob([inputs], model, None, False, options if model else quick | options)
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            app = make_app(None, stack.enter_context(job.routes()))
            server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
            (thread := threading.Thread(target=server.run, args=([listener],))).start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}/")
            shown(page)

        yield start


def shown(page):
    """The species of the squares on the screen, by their files, once the page is ready."""
    page.locator("body[aria-busy=false] :is(.photo, #steps button)").first.wait_for()
    titles = page.locator(".photo").evaluate_all("all => all.map(photo => photo.title)")
    return {Path(own).name: tiny.SPECIES[int(own[-8:-4]) % 6] for own in titles}


def press(page, keys):
    shown(page)
    page.keyboard.type(keys) if keys.endswith("\n") else page.keyboard.press(keys)
    page.locator("body[aria-busy=false]").wait_for()


def go_to(page, tab):
    page.locator("body[aria-busy=false]").wait_for()
    page.locator("#views").get_by_text(tab).click()
    page.locator("body[aria-busy=false]").wait_for()


def name_rightly(page):
    species = list(shown(page).values())
    for place, own in enumerate(species):
        if own != species[0]:
            page.locator(".photo").nth(place).click()
    press(page, species[0] + "\n")


def finished(page):
    expect(page.locator("#question")).to_have_text(re.compile("[Ff]inished"), timeout=120_000)
    assert page.inner_text("#question") == "Finished.", page.inner_text("#remark")


def saved(column="species"):
    table = pl.read_csv("reviewed.csv")
    return {Path(image).name: cell for image, cell in table.select("image", column).rows()}


def folder_of(squares):
    return str(Path(squares["image"][0]).parent)


def test_from_no_labels_to_a_model_that_answers(label, page, squares):
    squares = squares[:72]
    label(squares.select("image"), max_error=0.15)
    expect(page.locator("#question")).to_contain_text("that look alike")
    screens = 0
    while shown(page):
        name_rightly(page)
        screens += 1
    assert screens < 25
    press(page, "Enter")
    finished(page)
    expect(page.locator("#remark")).to_contain_text("of those answers were wrong")
    assert pl.read_csv("reviewed-answers.csv")["answer"].to_list() == squares["species"].to_list()
    assert keyout.load("reviewed.keyout").estimate["ranks"]["species"]["answered"] > 0.5
    assert Path("reviewed.html").exists()


def test_a_few_labels_and_a_spot_check_answer_for_the_rest(label, page, squares):
    label(folder_of(squares), max_error=0.5)
    while not page.get_by_text("Start the spot check").is_visible():
        name_rightly(page)
    page.get_by_text("Start the spot check").click()
    for number in range(10):
        expect(page.locator("#remark")).to_contain_text(f"Checked {number} of 10")
        name_rightly(page)
    page.get_by_text("Go to Finish").click()
    expect(page.locator("#question")).to_have_text("Ready to finish.")
    press(page, "Enter")
    finished(page)
    final = pl.read_csv("reviewed-answers.csv").with_columns(truth=squares["species"])
    by_model = final.filter(pl.col("decided_by") == "model")
    assert len(by_model) == len(squares) - len(saved()) > 20
    assert (by_model["answer"] == by_model["truth"]).mean() > 0.8


def test_no_key_or_click_labels_a_photo_that_was_not_seen(label, page, new_squares):
    label(folder_of(new_squares))
    first = shown(page)
    press(page, ".")
    assert shown(page).keys().isdisjoint(first)
    press(page, "Control+z")
    assert shown(page) == first

    press(page, "surf scoter\n")  # its letters were once the keys to skip, undo and leave out
    assert saved() == dict.fromkeys(first, "surf scoter")
    second = shown(page)
    page.locator("#keys").get_by_text("surf scoter").last.dblclick(delay=250)
    shown(page)
    assert saved().keys() == {*first, *second}

    third = shown(page)
    press(page, "surf scotter\n")
    expect(page.locator("#status")).to_contain_text("Did you mean surf scoter?")
    press(page, "Escape")
    press(page, "not sure\n")
    assert {saved()[image] for image in third} == {"unknown"}
    expect(page.locator("#classes li")).to_have_count(1)


def test_decisions_are_found_changed_and_merged(label, page, new_squares):
    label(folder_of(new_squares))
    foxes = shown(page)
    press(page, "fox\n")
    hares = shown(page)
    press(page, "hare\n")
    go_to(page, "Labelled")
    page.get_by_label("Search").fill(one := min(foxes))
    expect(page.locator(".photo")).to_have_count(1)
    page.locator(".photo").click()
    press(page, "Ariidae\n")
    assert (saved("family")[one], saved()[one]) == ("Ariidae", None)

    page.locator("#classes").get_by_text("hare").click()
    page.once("dialog", lambda dialog: dialog.accept("Fox"))
    page.get_by_text("Rename or merge hare").click()
    expect(page.locator("#status")).to_have_text("Saved: hare is now fox.")
    assert saved() == dict.fromkeys([*foxes, *hares], "fox") | {one: None}


def test_nothing_is_lost_to_a_kill_a_second_tab_or_a_new_photo(
    serve, page, new_squares, quick, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    page.set_viewport_size({"width": 1280, "height": 600})
    shutil.copytree(folder_of(new_squares), "card")
    command = "card", "--backbone", quick["backbone"]
    server, address = serve(*command, verb="label")
    (other := page.context.new_page()).goto(address)
    first = shown(other)
    page.goto(address)
    assert shown(page) == first
    press(page, "fox\n")
    press(other, "hare\n")
    expect(other.locator("#status")).to_contain_text(re.compile("Not saved.*another tab.*now fox"))

    second = shown(page)
    server.kill()
    server.wait()
    press(page, "0")
    expect(page.get_by_text("Not saved")).to_be_in_viewport(ratio=1)
    shutil.copy(new_squares["image"][0], "card/0-0000.png")
    serve(*command, verb="label", port=httpx.URL(address).port)
    press(page, "0")
    assert saved() == dict.fromkeys(first, "fox") | dict.fromkeys(second, "blank")
    for path in ("0/0", "..%2Freviewed.csv/0"):
        assert httpx.get(f"{address}/photos/{path}").status_code == 404


def test_every_frame_of_an_observation_can_be_enlarged(label, page, squares):
    label(squares.gather_every(6)[:7].select("image", observation=pl.lit("burst")))
    press(page, "+")
    expect(page.locator("#viewer-frames img")).to_have_count(7)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#viewer-title")).to_contain_text("Frame 7 of 7")


def test_the_spot_check_judges_a_family_rightly_and_moves_on(label, page, squares, quick):
    """A model that can't tell its two genera apart answers with their family."""
    red = squares.filter(pl.col("species") == "Rubra rubra")["image"]
    green = squares.filter(pl.col("genus") == "Viridia")["image"]
    rows = [(own, "Rubridae", f"{'Alpha' if n % 2 else 'Beta'} rubra") for n, own in enumerate(red)]
    rows += [(own, "Viridae", "Viridia viridis") for own in green]
    table = pl.DataFrame(rows, ["image", "family", "species"], orient="row")
    model = keyout.train(table, **quick)
    new = tiny.squares(Path("new"), 24, seed=5).gather_every(6)
    given = new.select("image", family=pl.lit("Rubridae"), species=pl.lit("Alpha rubra"))
    label(given, model, threshold=0.99)
    go_to(page, "Spot check")
    expect(page.locator("#question")).to_have_text("Is this Rubridae?")

    (first,) = shown(page)
    press(page, "Gammarus pulex\n")
    expect(page.locator("#status")).to_contain_text("Which family is Gammarus in?")
    press(page, "1")
    expect(page.locator("#remark")).to_contain_text("0 wrong of 1")
    assert (saved("family")[first], saved("reviewed_as")[first]) == ("Rubridae", "spot-check")

    (second,) = shown(page)
    press(page, "Enter")
    assert saved()[second] == "Alpha rubra"  # agreeing to the family keeps the input's species
    (third,) = shown(page)
    press(page, "Delete")
    assert third not in shown(page)
    press(page, "0")
    press(page, "Enter")
    finished(page)
    assert "Gammarus pulex" in pl.read_csv("reviewed-answers.csv")["answer"]


def test_only_the_accepted_findings_of_an_audit_are_applied(label, page, squares):
    """The audit is as version 0.1 wrote it."""
    table = squares[:12].with_columns(family=pl.lit("Quadridae"))
    table[0, "family"] = "Quadrdae"
    images = table["image"]
    findings = [
        (images[0], "spelling", "Quadridae", "family", "Quadrdae", "", images[0]),
        (images[1], "duplicate", "remove", "", "Rubra aurantia", images[7], images[1]),
        (images[2], "label", "Rubra rubra", "species", "Viridia viridis", "", images[2]),
        (images[3], "outlier", "remove", "", "", "", images[3]),
        (None, "imbalance", "", "species", "Rubra rubra", "", None),
    ]
    columns = "image", "kind", "proposed", "column", "current", "other_image", "path"
    audit = pl.DataFrame(findings, columns, orient="row")
    audit.with_columns(suspicion=0.9, evidence=pl.lit("Odd.")).write_csv("audit.csv")
    label("audit.csv")
    expect(page.locator("#question")).to_have_text("Change the family from Quadrdae to Quadridae?")
    press(page, "Enter")
    assert list(shown(page)) == [Path(images[own]).name for own in (1, 7)]
    assert page.evaluate("[...document.querySelectorAll('.photo img')].every(i => i.naturalWidth)")
    for key in ("Enter", "1", "1"):
        press(page, key)
    expect(page.locator("#question")).to_have_text("Every finding is decided.")

    wanted = squares[:12].filter(pl.col("image") != images[1])["species"].to_list()
    for inputs, corrections in (([table, "reviewed.csv"], None), (table, Path("reviewed.csv"))):
        labels = read_labelled(inputs, InputOptions(), corrections).labels
        assert (labels["species"].to_list(), set(labels["family"])) == (wanted, {"Quadridae"})


def test_a_released_review_opens_whole_and_is_no_fair_sample_yet(
    label, page, small_model, new_squares
):
    shutil.copytree(folder_of(new_squares), "card")
    earlier = (
        "image,genus,species,reviewed_as,observation,model_said,reviewed_at\n"
        "card/1-0000.png,Rubra,Rubra rubra,group,,unknown,2026-12-01T10:00:00+00:00\n"
        "card/1-0001.png,Rubra,,one,,Rubra,2026-12-01T10:00:01+00:00\n"
        "card/1-0002.png,,,removed,,unknown,2026-12-01T10:00:02+00:00\n"
        "card/1-0003.png,Viridia,Viridia marina,spot-check,,Viridia viridis,"
        "2026-12-01T10:00:03+00:00\n"
        "other/9.png,Rubra,Rubra rubra,one,other/8.png,unknown,2026-12-01T10:00:04+00:00\n"
    )
    Path("reviewed.csv").write_text(earlier)
    label("card", small_model)
    expect(page.locator("#progress")).to_contain_text("4 of 24 decided")
    name_rightly(page)
    assert Path("reviewed.csv").read_text().startswith(earlier)
    go_to(page, "Spot check")
    expect(page.locator("#remark")).to_contain_text("1 wrong of 1")
    assert read_labelled("reviewed.csv", InputOptions()).in_split("").sum() == 1
    go_to(page, "Finish")
    expect(page.locator("#question")).to_have_text("First, the error must be measured.")
