import pytest

from keyout.inputs.taxa.names import read_name


@pytest.mark.parametrize(
    ("name", "rest"),
    [
        ("Aloe vera", " (L.) Burm. f."),
        ("Parus major", " d'Orbigny, 1837"),
        ("Parus major", " van der Hoeven, 1855"),
        ("Parus major", " Smith et al., 2001"),
        ("Parus major", ", Linnaeus 1758"),
        ("Parus major", " s.l."),
        ("Pieris napi", " ([Denis & Schifferm\u00fcller], 1775)"),
        ("Quercus parvula var. shrevei", " (C.H.Mull.) Nixon"),
        ("Motacilla alba yarrellii", " Gould, 1837"),
        ("Salmonidae", " Cuvier in Cuvier & Valenciennes, 1848"),
    ],
)
def test_an_authority_is_dropped_however_it_is_written(name, rest):
    assert read_name(name + rest).text == name


@pytest.mark.parametrize(
    "label", ["Carabus (Megodontus) Solier, 1848", "Rosa canina cv. Alba", "Poa annua auct. non L."]
)
def test_what_would_lose_more_than_an_authority_stays_as_written(label):
    assert read_name(label).text == label
