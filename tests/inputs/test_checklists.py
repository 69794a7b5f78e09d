"""Checklists as people write them, and what is said of the names that match nothing."""

import polars as pl
import pytest

from keyout.inputs.checklist import read_checklist
from keyout.inputs.dataset import Dataset
from keyout.inputs.sample import Sample
from keyout.inputs.taxa.taxonomy import Taxonomy

LINEAGES = [
    ("Esocidae", "Esox", "Esox lucius"),
    ("Salmonidae", "Salmo", "Salmo salar"),
    ("Salmonidae", "Salmo", "Salmo trutta"),
]


def checklist(path, text=None, region=None):
    if text is not None:
        path.write_text(text)
    taxonomy = Taxonomy.of(("family", "genus", "species"), LINEAGES)
    return read_checklist(path, region, taxonomy, Dataset([Sample("a.jpg", "a.jpg")]))


@pytest.mark.parametrize(
    "text",
    [
        "Esox lucius (Northern pike)\nSalmo trutta (Salmonidae)\n",
        "Pike (Esox lucius)\nBrown trout (Salmo trutta)\n",
        "1. Esox lucius - pike\n2. Salmo trutta fario - brown trout\n",
        "Esox lucius, Salmo trutta\n",
        "Esox lucius\nSalmo trutta Linnaeus, 1758\n",
        "species\nEsox lucius\nSalmo trutta Linnaeus, 1758\n",
        "genus,species\nEsox,lucius\nSalmo,trutta\n",
        "Family;Genus;specificEpithet\nEsocidae;Esox;\nSalmonidae;Salmo;trutta\n",
        "genus,species\nEsox.,lucius.\n\uff33almo,trutta\n",
        "genus,species\nEsox,sp.\nSalmo,S. trutta\n",
        "species,scientific name\nPike,Esox lucius\nTrout,Salmo trutta\n",
        "Esocidae (pikes)\nSalmo (Trutta) trutta\n",
    ],
)
def test_names_are_read_whatever_stands_beside_them(tmp_path, text):
    found = checklist(tmp_path / "list.txt", text)
    assert (found.allowed.tolist(), found.notes) == ([[True, False, True]], ())


def test_a_workbook_is_a_checklist_too(tmp_path):
    pl.DataFrame({"Esox lucius": ["Salmo trutta"]}).write_excel(tmp_path / "list.xlsx")
    assert checklist(tmp_path / "list.xlsx").allowed.tolist() == [[True, False, True]]


@pytest.mark.parametrize("typo", ["Salmo truta", "Slamo trutta (Brown trout)", "salmo trutae"])
def test_a_misspelling_comes_first_however_many_names_the_model_lacks(tmp_path, typo):
    others = [f"Barbus {letter}us" for letter in "bcdfghklmn"]
    typos, rest = checklist(tmp_path / "l.txt", "\n".join([*others, "Esox lucius", typo])).notes
    assert f"{typo!r} for Salmo trutta" in typos
    assert "ruled out" in typos
    assert rest.startswith("10 names")
    assert rest.count("nearest: ") == 5


def test_a_name_like_one_that_is_listed_anyway_is_no_misspelling(tmp_path):
    (note,) = checklist(tmp_path / "list.txt", "Salmo salar\nSalmo salax\n").notes
    assert note.endswith("can't be answers: Salmo salax (nearest: Salmo salar).")


@pytest.mark.parametrize(("no", "yes"), [("0.00", "1.00E+00"), ("", "X"), ("\uff10", "n/a")])
def test_a_matrix_s_marks_may_be_spelt_in_any_usual_way(tmp_path, no, yes):
    text = f"species,north\nEsox lucius,{no}\nSalmo trutta,{yes}"
    assert checklist(tmp_path / "m.csv", text, "north").allowed.tolist() == [[False, True, True]]


def test_a_matrix_reports_its_misspellings_too(tmp_path):
    found = checklist(
        tmp_path / "m.csv", "genus,species,north\nEsox,lucius,0\nSalmo,truta,0", "north"
    )
    assert found.allowed.tolist() == [[False, True, True]]
    assert "'Salmo truta' for Salmo trutta" in found.notes[0]
