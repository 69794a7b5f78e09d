"""Every command and Python block in the docs runs, and every link leads somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import pytest

import keyout
from keyout.cli import main
from keyout.encoders import presets
from tests import cluster, formats

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SET_UP = ("pip install", "ray start")
"""The suite has been installed already, and `tests.cluster` starts Ray on loopback alone."""
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture(scope="module")
def files(tmp_path_factory, squares, new_squares, quick):
    """The files that the docs speak of."""
    home, rng = tmp_path_factory.mktemp("desk"), np.random.default_rng(0)
    shutil.copytree(ROOT / "examples", home / "examples")
    for path, species in squares.select("image", "species").rows():
        for folder in (home / "photos" / species / Path(path).stem, home / "labelled" / species):
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder)
    for folder in ("new-photos", "unsorted"):
        (home / folder).mkdir()
        for number, path in enumerate(new_squares["image"][:6]):
            shutil.copy(path, home / folder / f"{number}.jpg")
    for folder in (home / "cameras/north", home / "season/north"):
        folder.mkdir(parents=True)
        for number, path in enumerate(new_squares["image"][:6]):
            shutil.copy(path, folder / f"20240401_0{number}0000.jpg")
    (home / "cameras.csv").write_text(
        "deployment,start,end,latitude,longitude,habitat\nnorth,2024-03-30,2024-04-09,47,11,forest"
    )
    (home / "clocks.csv").write_text("deployment,offset\nnorth,+1h")
    (home / "checked.csv").write_text("image,label\n0.jpg,Rubra rubra")
    for name in ("side.jpg", "top.jpg"):
        shutil.copy(new_squares["image"][0], home / name)
    for folder in (home / "labelled", home / "season"):
        found = {str(path.relative_to(folder)): [("1", 1, 0)] for path in folder.rglob("*.*")}
        formats.detections(home, found).rename(folder.with_suffix(".json"))

    choices = {"date": [f"2024-{month:02}-15" for month in range(1, 13)]}
    choices |= {"latitude": [1, 2], "longitude": [3, 4]}
    choices |= {"habitat": ["reef", "sand"], "length_mm": [10, 20, 30], "spines": [0, 1]}
    choices |= {"origin": ["wild", "farmed"]}
    survey = squares[:60].with_columns(
        pl.Series(name, rng.choice(own, 60)) for name, own in choices.items()
    )
    survey.write_csv(home / "survey.csv")
    survey.select("image", "spines").write_csv(home / "scenes.csv")
    kinds = pl.Series(["Sparus aurata", "Dicentrarchus labrax"] * 30)
    market = survey.select("image", "origin", species=kinds)
    market[:40].write_csv(home / "market.csv")
    market[40:].write_csv(home / "other-market.csv")
    survey.select("species", file="image").write_excel(home / "collection.xlsx")
    names = squares.select("genus", "species", family=pl.lit("Quadratidae")).unique()
    names.write_csv(home / "names.csv")
    for name in ("test", "local", "catches"):
        new_squares.with_columns(country=pl.lit("Fiji")).write_csv(home / f"{name}.csv")
    (home / "lake.txt").write_text("Rubra")
    (home / "by-country.csv").write_text("species,Fiji\nRubra rubra,1\nViridia marina,0")

    keyout.train(survey, context="date", fusion="prior", **quick).save(home / "fish.keyout")
    for name in ("last-month", "reviewed"):
        shutil.copy(home / "fish.keyout", home / f"{name}.keyout")
    return home


class Terminal:
    """Runs a line as written, but for a small backbone and stand-ins for other machines."""

    def __init__(self, fixture, home):
        self.fixture, self.home, self.address = fixture, home, None

    def __call__(self, line):
        match shlex.split(line):
            case ["keyout", "serve", *rest]:
                self.serve(rest)
            case ["keyout", "label", *rest]:
                small = ["--backbone", self.fixture("quick")["backbone"]]
                self.serve(rest if "--model" in rest else rest + small, "label")
            case ["keyout", "fetch", table, *rest]:
                self.link_to_photos(table)
                main(["fetch", table, *rest, "--private", "--rate", "1000"])
            case ["keyout", "export", *rest] if "web" in rest:
                main(["export", *rest, "--runtime", str(self.fixture("runtime"))])
            case ["keyout", *rest] if "--ray" in rest:
                given = (word.replace("s3://bucket", self.home.as_uri()) for word in rest)
                cluster.run(self.home / "cluster", *given)
            case ["keyout", *rest]:
                main(rest)
            case ["curl", *rest]:
                given = (word.replace("http://127.0.0.1:8000/", self.address) for word in rest)
                subprocess.run(["curl", "--fail", "--noproxy", "*", *given], check=True)
            case ["python", *rest]:
                subprocess.run([sys.executable, *rest], check=True)
            case ["accelerate", "launch", *rest]:
                launch = [sys.executable, "-m", "accelerate.commands.launch"]
                backbone = self.fixture("quick")["backbone"]
                subprocess.run([*launch, *rest, "--backbone", backbone], check=True)
            case _:
                assert line.startswith(SET_UP)

    def serve(self, arguments, verb="serve"):
        """On the labelling page, answer the first screen of the spot check and of the rest."""
        address = self.fixture("serve")(*arguments, verb=verb)[1]
        self.address = address.removesuffix("review")
        for mode in ("spot-check", "label") if address.endswith("review") else ():
            screen = {"kind": "wait"}
            while screen["kind"] == "wait":
                screen = httpx.get(f"{address}/next", params={"mode": mode}).json()["screen"]
            if screen["tiles"]:
                action = "reject" if screen["kind"] == "finding" else "name"
                items = {screen["tiles"][0]["id"]: ""}
                made = {"action": action, "items": items, "name": "Rubra rubra", "mode": mode}
                httpx.post(f"{address}/decisions", json=made).raise_for_status()

    def link_to_photos(self, table):
        photos = self.fixture("squares")[:36]
        folder = Path(photos["image"][0]).parent
        links = pl.col("image").str.replace(f"{folder}/", self.fixture("host")(folder)[1])
        photos.with_columns(links, license=pl.lit("CC0")).write_csv(table)


@each_page
def test_a_page_s_commands_run(page, files, quick, clip, request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path, dirs_exist_ok=True))
    monkeypatch.setitem(presets._PRESETS, "fast", (quick["backbone"], None))
    monkeypatch.setattr(presets, "_IMAGE_TEXT", clip)
    terminal = Terminal(request.getfixturevalue, tmp_path)
    for kind, block in blocks(page):
        assert kind in ("sh", "python", "toml", "text")
        if kind == "python":
            exec(block, {})
        for line in block.replace("\\\n", "").splitlines() if kind == "sh" else ():
            terminal(line)


@each_page
def test_a_page_s_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M) if anchor else ()
        anchors = [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings]
        assert not anchor or anchor in anchors
