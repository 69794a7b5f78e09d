"""The examples of docs/developing.md, each added by the one line that the page gives."""

import re
import sys
from pathlib import Path
from types import ModuleType

import polars as pl
import pytest
from PIL import Image

import keyout
from keyout.outputs.formats import FORMATS
from keyout.regions import stage
from keyout.tasks import KINDS
from tests import tiny

PAGE = (Path(__file__).parents[1] / "docs/developing.md").read_text()


@pytest.fixture
def example(monkeypatch):
    def module(heading):
        made = ModuleType("example")
        monkeypatch.setitem(sys.modules, "example", made)
        exec(re.search(rf"### {heading}.*?```python\n(.*?)```", PAGE, re.S)[1], vars(made))
        return made

    return module


def test_an_output_format(example, monkeypatch, small_model, new_squares, tmp_path):
    monkeypatch.setitem(FORMATS, "names", example("An output format").FORMAT)
    keyout.identify(small_model, new_squares, output=tmp_path / "seen.txt")
    assert set(tiny.SPECIES) <= set((tmp_path / "seen.txt").read_text().splitlines())


def test_a_source_of_regions(example, monkeypatch, small_model, new_squares, tmp_path):
    border, middle = (Image.open(new_squares["image"][row]) for row in (0, 4))
    photo = border.resize((128, 128))
    photo.paste(middle.resize((72, 72)), (28, 28))
    for name in ("feeder.png", "wood.png"):
        photo.save(tmp_path / name)
    monkeypatch.setattr(stage, "SOURCES", [example("A source of regions").middle, *stage.SOURCES])
    feeder, wood = keyout.identify(small_model, tmp_path)["best_genus"]
    assert feeder == new_squares["genus"][4] != wood


def test_a_kind_of_task(example, squares, new_squares, quick, tmp_path):
    def counted(table):
        spots = pl.col("genus").replace_strict({"Rubra": 2, "Viridia": 5, "Caerula": 9})
        return table.with_columns(spot_count=spots, length=spots * 1.5)

    KINDS.insert(2, example("A kind of task").Count)
    try:
        keyout.train(counted(squares), traits="spot_count,length", **quick).save(tmp_path / "m")
        answers = keyout.identify(tmp_path / "m", new_squares)
        figures = keyout.evaluate(tmp_path / "m", counted(new_squares))
    finally:
        del KINDS[2]
    assert (answers["spot_count"] == counted(new_squares)["spot_count"]).mean() > 0.9
    assert "length_low" in answers.columns
    assert "spot_count_low" not in answers.columns
    assert figures["counts"]["spot_count"] < 0.5
