import shutil

import polars as pl
import pytest
from PIL import Image

import keyout
from keyout.inputs.labels.reading import read_labelled
from keyout.options import InputOptions


def test_each_planted_fault_is_found_and_the_corrections_mend_them(run, page, labelled, tmp_path):
    Image.open(labelled["image"][0]).resize((150, 150)).save(tmp_path / "copy.jpg", quality=60)
    shutil.copy(labelled["image"][20], tmp_path / "twin.jpg")
    Image.effect_noise((256, 256), 60).save(tmp_path / "junk.jpg")
    extra = labelled[[0, 200, 60]].with_columns(
        image=pl.Series(["copy.jpg", "twin.jpg", "junk.jpg"])
    )
    table = pl.concat([labelled, extra]).with_columns(
        split=pl.Series(["train"] * 224 + ["test"] * 3)
    )
    for column in ("family", "genus", "species"):
        table[30, column] = labelled[column][150]
    table[100, "species"] = labelled["species"][100][:-1]
    table[120, "family"] = labelled["family"][0]
    table.write_csv(tmp_path / "t.csv")
    original = (tmp_path / "t.csv").read_bytes()

    assert "duplicate" in run("audit", tmp_path / "t.csv", "-o", tmp_path / "audit.csv").out
    found = pl.read_csv(tmp_path / "audit.csv")
    assert found["suspicion"].is_sorted(descending=True)

    def of(kind):
        return found.filter(kind=kind).select("image", "proposed").rows()

    assert (table["image"][30], labelled["species"][30]) in of("label")[:2]
    assert sorted(of("duplicate")) == [("copy.jpg", "remove"), ("twin.jpg", "remove")]
    assert "across the splits" in found.filter(image="copy.jpg")["evidence"][0]
    assert of("outlier") == [("junk.jpg", "remove")]
    assert of("spelling") == [(table["image"][100], labelled["species"][100])]
    assert of("taxonomy") == [(table["image"][120], labelled["family"][120])]
    assert found.filter(kind="imbalance")["current"].to_list() == [table["species"][100]]

    assert (
        read_labelled(tmp_path / "t.csv", InputOptions(), tmp_path / "audit.csv").lineages
        == labelled.drop("image").rows()
    )
    assert (tmp_path / "t.csv").read_bytes() == original
    page.goto((tmp_path / "audit.html").as_uri())
    assert page.evaluate("[...document.images].filter((own) => own.naturalWidth).length") >= 8
    assert "--corrections audit.csv" in page.inner_text("body")
    assert page.get_by_text("Your photo, to check").count() == page.locator(".finding").count() > 0


def test_traits_that_contradict_the_photo_or_the_species_are_listed(squares, quick):
    table = squares.with_columns(tone=pl.col("genus").str.to_lowercase())
    table[3, "tone"] = "rubra"
    found = keyout.audit(table, traits="tone", **quick).filter(kind="trait")
    assert set(found["image"]) == {table["image"][3]}
    assert found["proposed"].to_list() == ["viridia", None]


def test_corrections_for_other_photos_or_with_a_fault_are_refused(squares, tmp_path):
    for row, message in {
        "else.jpg,label,x": "none of these photos",
        f"{squares['image'][0]},duplicate,x": "row 2",
    }.items():
        (tmp_path / "c.csv").write_text(f"image,kind,proposed\n{row}")
        with pytest.raises(keyout.KeyoutError, match=message):
            keyout.train(squares, corrections=tmp_path / "c.csv")
