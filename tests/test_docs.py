"""The commands in the docs run as written.

A block marked `sh` needs a server, a tool or a download, so its `keyout` lines are only parsed.
"""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from keyout.cli import main
from keyout.encoders import presets
from tests import formats

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(page, kind):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
    lines = [line for own, block in blocks if own == kind for line in block.splitlines()]
    return [shlex.split(line)[1:] for line in lines if line.startswith("keyout ")]


@pytest.fixture(scope="module")
def desk(tmp_path_factory, squares, new_squares, small_model):
    """The files that the docs speak of."""
    home, rng = tmp_path_factory.mktemp("desk"), np.random.default_rng(0)
    for path, species in squares[:60].select("image", "species").rows():
        for folder in (home / "photos" / species / Path(path).stem, home / "labelled" / species):
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder)
    for folder in ("new-photos", "season"):
        (home / folder).mkdir()
        shutil.copy(new_squares["image"][0], home / folder / "1.jpg")
    for folder in ("labelled", "season"):
        found = {
            str(path.relative_to(home / folder)): [("1", 1, 0)]
            for path in (home / folder).rglob("*.*")
        }
        formats.detections(home, found).rename(home / f"{folder}.json")
    choices = {
        "date": ["2024-01-15", "2024-07-15"],
        "latitude": [1, 2],
        "longitude": [3, 4],
        "habitat": ["reef", "sand"],
    }
    choices |= {"origin": ["wild", "farmed"], "length_mm": [10, 20, 30], "spines": [0, 1]}
    survey = squares[:60].with_columns(
        pl.Series(name, rng.choice(own, 60)) for name, own in choices.items()
    )
    survey.write_csv(home / "survey.csv")
    survey.select("image", "spines").write_csv(home / "scenes.csv")
    for name in ("test", "local", "catches"):
        new_squares.with_columns(country=pl.lit("Fiji")).write_csv(home / f"{name}.csv")
    (home / "lake.txt").write_text("Rubra")
    (home / "by-country.csv").write_text("species,Fiji\nRubra rubra,1\nViridia marina,0")
    for name in ("fish", "last-month"):
        shutil.copy(small_model, home / f"{name}.keyout")
    return home


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_commands_run_and_its_links_lead_somewhere(
    page, desk, quick, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))
    monkeypatch.setitem(presets._PRESETS, "fast", (quick["backbone"], None))
    for command in commands(page, ""):
        main(command)
    main(["--version"])
    from keyout.cli.app import app

    for command in commands(page, "sh"):
        app.parse_args(command, exit_on_error=False)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M) if anchor else ()
        assert not anchor or anchor in [own.lower().replace(" ", "-") for own in headings]
