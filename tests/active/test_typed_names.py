"""What a typed name means, and when an answer counts as wrong."""

import pytest

from keyout.active.names import Names, UnclearName, is_wrong
from keyout.inputs.taxa.taxonomy import Taxonomy

EMPEROR = {"family": "Lethrinidae", "genus": "Lethrinus", "species": "Lethrinus nebulosus"}


def names():
    return Names((), Taxonomy.of(list(EMPEROR), [tuple(EMPEROR.values())]))


@pytest.mark.parametrize(
    ("typed", "label"),
    [
        ("lethrinus  NEBULOSUS", EMPEROR),
        ("Lethrinus nebulosus (Forssk\u00e5l, 1775)", EMPEROR),
        ("lethrinus harak", EMPEROR | {"species": "Lethrinus harak"}),
        ("Lethrinus sp.", {"family": "Lethrinidae", "genus": "Lethrinus"}),
        ("Ariidae", {"family": "Ariidae"}),
        ("ariidae > Arius sp.", {"family": "Ariidae", "genus": "Arius"}),
        ("? > Arius maculatus", {"genus": "Arius", "species": "Arius maculatus"}),
        ("Blank", {"species": "blank"}),
        ("red fox", {"species": "red fox"}),
        *((words, {}) for words in ("not sure", "Don't know", "?", "unknown", "can\u2019t tell")),
    ],
)
def test_a_name_goes_to_its_own_rank(typed, label):
    assert list(names().read(typed, ()).items()) == list(label.items())


@pytest.mark.parametrize(
    ("typed", "first_choice"),
    [
        ("Lethrinus nebulosis", "Lethrinus nebulosus"),
        ("Arius", "Arius sp."),
        ("Arius maculatus", "? > Arius maculatus"),
    ],
)
def test_an_unclear_name_is_asked_about(typed, first_choice):
    with pytest.raises(UnclearName) as asked:
        names().read(typed, ())
    assert asked.value.choices[0].name == first_choice


def test_a_family_is_judged_only_by_a_label_that_has_one():
    said, new = {"family": "Lethrinidae"}, {"genus": "Monotaxis", "species": "Monotaxis sp2"}
    assert is_wrong(said, new) is None
    assert is_wrong(said, said | new) is False
    assert is_wrong(EMPEROR, new) is True
    assert is_wrong(said, {"species": "blank"}) is True
