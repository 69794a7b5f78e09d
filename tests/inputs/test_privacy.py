import zipfile

import numpy as np
import polars as pl
import pytest

import keyout
from keyout.errors import KeyoutError
from keyout.inputs.context import context_columns, read_context
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.privacy import secret_in
from keyout.inputs.labels.traits import may_be_trait, read_traits
from keyout.inputs.sample import Sample

ROWS = 24


def dataset(**columns):
    cells = pl.DataFrame({name: np.resize(own, ROWS).tolist() for name, own in columns.items()})
    return Dataset([Sample("", "", "t.csv")] * ROWS, cells=cells)


def numbers(low, high, decimals):
    return [f"{n:.{decimals}f}" for n in np.random.default_rng(0).uniform(low, high, ROWS)]


@pytest.mark.parametrize(
    "values",
    [
        numbers(51.2, 51.9, 5),
        [text.replace(".", ",") for text in numbers(-3.4, -3.1, 4)],
        numbers(5_600_000, 5_700_000, 0),
        numbers(412_000, 431_000, 1),
        ["51.50712, -0.12781", "51.60712, -0.22781"],
        ["POINT (4.35171 50.85034)", "POINT (4.1 50.2)"],
        ["51°30'26\"N", "51°31'02\"N"],
        ["51.5071 N", "51.6071 N"],
        ["33U 412345 6123456", "33U 412399 6123401"],
        ["SU 1234 5678", "NT276734"],
        ["Jane Smith", "Tom Jones"],
        ["jane smith", "tom jones"],
        ["Okonkwo, N.", "unknown"],
        ["Nkechi Okonkwo", "Thandiwe Dlamini", "Siobhán O'Brien"],
        ["Anna", "Pieter", "Xolani"],
        ["rain; found by Jane Smith", "dry; calm"],
        ["a@example.org", "none given"],
        ["+44 20 7946 0000", "+44 20 7946 0001"],
        ["12 Mill Lane, Anytown", "the pond"],
        ["Hauptstraße 5", "Kerkstraat 12"],
    ],
)
def test_a_secret_shows_in_its_values_whatever_the_heading(values):
    data = dataset(v1=values)
    assert not may_be_trait(data, "v1")
    for use in (read_traits, context_columns):
        with pytest.raises(KeyoutError, match="'v1' seems to hold"):
            use(data, ["v1"])


@pytest.mark.parametrize(
    "pair",
    [
        (numbers(-60, 70, 5), numbers(-170, 170, 5)),
        (numbers(51, 52, 4), numbers(0.1, 0.9, 4)),
        (numbers(100_000, 600_000, 0), numbers(20_000, 900_000, 0)),
    ],
)
def test_coordinates_from_far_and_wide_show_as_a_pair(pair):
    data = dataset(a=pair[0], b=pair[1])
    assert [secret_in(data, name) for name in "ab"] == ["coordinates"] * 2


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("northing_m", ["1200", "3400"]),
        ("y_m", numbers(5_600_000, 5_700_000, 0)),
        ("observer", ["jsmith", "tj"]),
        ("recordedBy", ["JS", "TJ"]),
        ("Postcode", ["1000", "9000"]),
    ],
)
def test_a_secret_shows_in_its_heading_where_the_values_leave_doubt(heading, values):
    assert secret_in(dataset(**{heading: values}), heading)


def test_true_traits_and_context_pass():
    data = dataset(
        length=numbers(50, 55, 5),
        depth=numbers(2, 90, 4),
        weight_g=numbers(20_000, 22_000, 0),
        v1=numbers(1, 100, 6),
        sex=["Male", "Female"],
        ratio_a=numbers(0, 1, 5),
        v2=numbers(0, 1, 5),
        v3=numbers(0, 1, 5),
        Troph=["3.51999998092651", "3.40000009536743", "3.66000008583069"],
        habitat=["Mixed Woodland", "Salix Carr", "Calluna Moor"],
        host=["E. coli", "Quercus robur"],
        v4=["Adult Male", "Adult Female"],
        v5=["N. Atlantic", "S. Pacific"],
        v6=["spots; fin clip", "none"],
        v7=["1.25-2.50", "2.50-3.75"],
        v8=["2024-03-04 10:00:00", "2024-03-05 11:00:00"],
        v9=["1995", "2003"],
        country=["Sri Lanka", "Costa Rica", "U.S. Virgin Islands"],
        site_id=["100234", "100235"],
        person=["1", "0"],
        observer_count=["2", "3"],
    )
    assert {name: own for name in data.cells.columns if (own := secret_in(data, name))} == {}


def test_a_place_under_any_usual_heading_is_rounded():
    data = dataset(GPSLatitude=["51.54321"], GPSLongitude=["-3.98765"])
    columns = context_columns(data, data.cells.columns)
    assert [column.kind for column in columns] == ["place"]
    np.testing.assert_allclose(read_context(data, columns)[0, 0], [51.5, -4.0])


def test_all_traits_leaves_secrets_out_of_the_model_and_says_so(squares, quick, tmp_path, capsys):
    secrets = {"who": ["Jane Smith", "Tom Jones"], "reply": ["a@example.org", "b@example.org"]}
    columns = secrets | {"n": numbers(5_600_000, 5_700_000, 0), "sex": ["male", "female", "male"]}
    table = squares.with_columns(
        pl.Series(name, np.resize(own, len(squares))) for name, own in columns.items()
    )
    model = keyout.train(table, traits="all", **quick)
    assert model.bundle.traits == ["sex"]
    assert "'reply' (addresses)" in capsys.readouterr().err
    model.save(tmp_path / "m.keyout")
    manifest = zipfile.ZipFile(tmp_path / "m.keyout").read("manifest.json").decode().casefold()
    assert "smith" not in manifest
    assert "example.org" not in manifest
