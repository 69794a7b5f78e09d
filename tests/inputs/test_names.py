import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keyout.inputs.taxa.lineages import tidy
from keyout.inputs.taxa.names import Name, mostly_binomials, read_name
from keyout.inputs.taxa.taxonomy import BLANK, UNSEEN, Taxonomy

RANKS = ("family", "genus", "species")


@pytest.mark.parametrize(
    "label",
    [
        "Salmo  trutta ",
        "Salmo_trutta",
        "Salmo\u00a0trutta",
        "Salmo trutta Linnaeus, 1758",
        "Salmo trutta (Müller & Henle, 1839)",
        "Salmo trutta L.",
        "Salmo trutta de Buen, 1926",
    ],
)
def test_a_scientific_name_is_freed_of_spacing_and_authority(label):
    assert read_name(label) == Name("Salmo trutta")


@pytest.mark.parametrize(
    "label",
    [
        *("Quercus parvula shrevei", "african giant swallowtail", "an 88", "NA", "None", "001"),
        *(
            "Brown trout (Juvenile)",
            "Great blue Heron",
            "brown_trout",
            "Carabus sp. 1",
            "Tomato leaf No. 1",
            "鯉",
        ),
    ],
)
def test_any_other_name_stays_as_written(label):
    assert read_name(label) == Name(label)


@pytest.mark.parametrize("label", ["Salmo sp.", "Salmo spp", "Salmo cf. trutta", "Salmo indet."])
def test_a_doubtful_species_names_only_its_genus(label):
    assert tidy(RANKS, [("", "", label)]).lineages == [("", "Salmo", "")]


@pytest.mark.parametrize("label", ["unknown", "Unidentified", "indet.", "sp.", "cf. trutta", "?"])
def test_words_for_ignorance_never_become_a_species(label):
    assert tidy(RANKS, [("Salmonidae", "Salmo", label)]).lineages == [("Salmonidae", "Salmo", "")]


def test_a_higher_name_among_binomials_goes_to_its_own_rank():
    rows = [("", "", name) for name in ("Salmo trutta", "Esox lucius", "Perca", "Labridae")]
    assert tidy(RANKS, rows).lineages[2:] == [("", "Perca", ""), ("Labridae", "", "")]


def test_spellings_merge_and_the_merge_is_reported():
    tidied = tidy(["species"], [("salmo  trutta",), ("salmo  trutta",), ("Salmo_trutta",)])
    assert set(tidied.lineages) == {("Salmo trutta",)}
    assert "Merged 'Salmo_trutta', 'salmo  trutta' as Salmo trutta." in tidied.notes


def test_codes_that_differ_as_text_stay_apart():
    rows = [("001",), ("1",), ("NA",), ("None",)]
    assert tidy(["label"], rows).lineages == rows


def test_the_na_that_r_writes_for_an_empty_cell_is_no_species():
    rows = [("Salmo", "NA"), ("Esox", "NA"), ("Esox", "Esox lucius")]
    assert tidy(RANKS[1:], rows).lineages == [("Salmo", ""), ("Esox", ""), rows[2]]


def test_common_names_are_not_taken_for_latin():
    assert not mostly_binomials(["Brown trout", "Canada goose", "Snow goose", "Roe deer"])
    assert mostly_binomials(["Salmo trutta", "Esox lucius", "Perca", "Salmo sp."])


def test_a_revised_family_is_settled_by_the_majority_and_reported():
    rows = [("Labridae", "Scarus", "Scarus niger")] * 2 + [("Scaridae", "Scarus", "Scarus dubius")]
    tidied = tidy(RANKS, rows)
    assert {family for family, *_ in tidied.lineages} == {"Labridae"}
    assert tidied.notes == ["Scarus is under both Labridae and Scaridae: kept under Labridae."]


def test_a_bird_and_a_tree_of_one_name_stay_apart():
    rows = [("Sulidae", "Morus", "Morus bassanus"), ("Moraceae", "Morus", "Morus alba")]
    taxonomy = Taxonomy.of(RANKS, tidy(RANKS, rows).lineages)
    assert taxonomy.names[1] == ["Morus (Moraceae)", "Morus (Sulidae)"]


def test_bare_epithets_stay_apart_and_match_only_within_their_genus():
    rows = [("Sturnus", "vulgaris"), ("Octopus", "vulgaris")]
    taxonomy = Taxonomy.of(RANKS[1:], tidy(RANKS[1:], rows).lineages)
    matched = taxonomy.match([*rows, ("Beta", "vulgaris")])
    assert matched.tolist() == [[1, 1], [0, 0], [UNSEEN, UNSEEN]]


def test_a_gap_is_filled_from_other_rows():
    rows = [("Salmonidae", "Salmo", "Salmo salar"), ("", "", "Salmo trutta")]
    assert tidy(RANKS, rows).lineages[1] == ("Salmonidae", "Salmo", "Salmo trutta")


def test_other_labels_are_matched_by_name_whatever_their_ancestors():
    taxonomy = Taxonomy.of(RANKS, [("A", "Esox", "Esox lucius"), ("B", "Salmo", "Salmo salar")])
    rows = [("Old", "", "salmo salar"), ("", "Salmo", "Salmo trutta"), ("A", "", "")]
    assert taxonomy.match(rows).tolist() == [[1, 1, 1], [1, 1, UNSEEN], [0, BLANK, BLANK]]


@settings(derandomize=True)
@given(
    st.text()
    | st.from_regex(
        r"[A-Z][a-z]{2,6}a[ _]{1,2}(sp\.|cf\. )?[a-z]{2,6}us( \(?L[a-z]*\.?, 1758\)?)? ?",
        fullmatch=True,
    )
)
def test_reading_any_name_again_or_with_other_spacing_changes_nothing(label):
    name = read_name(label)
    assert read_name(name.text).text == name.text
    assert read_name(f" {label.replace(' ', '  ')} ") == name
    assert not (name.text and name.above)
