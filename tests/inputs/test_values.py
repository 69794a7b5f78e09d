from datetime import date

import numpy as np
import polars as pl
import pytest

from keyout.errors import KeyoutError
from keyout.inputs.context import complete, context_columns, read_context
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.traits import read_traits
from keyout.inputs.sample import Sample
from keyout.inputs.tables.values import read_dates, read_numbers
from keyout.media.photos import Capture

WHERE = "row {}".format


def dataset(**columns):
    cells = pl.DataFrame(columns)
    rows = pl.int_range(2, len(cells) + 2, eager=True)
    return Dataset([Sample("", "", "t.csv", row) for row in rows], cells=cells)


@pytest.mark.parametrize(
    "texts",
    [
        ["1234.5", "-2", "NA"],
        ["1234,5", "\u22122", ""],
        ["1,234.5", "-2", "None"],
        ["1 234,5", "-2", "-"],
    ],
)
def test_numbers_are_read_in_any_usual_style(texts):
    np.testing.assert_equal(read_numbers(texts, WHERE), [1234.5, -2, np.nan])


@pytest.mark.parametrize(
    ("texts", "message"),
    [(["12", "1,234"], "row 1.*1234.0 or 1.234"), (["1", "2x"], "row 1: '2x'")],
)
def test_a_doubtful_number_is_not_guessed(texts, message):
    with pytest.raises(KeyoutError, match=message):
        read_numbers(texts, WHERE)


@pytest.mark.parametrize(
    "texts",
    [
        ["2024-03-04 10:00:00 UTC", "2024-03-25T01:02:03+02:00"],
        ["04/03/2024", "25/03/2024"],
        ["3/4/24 1:00 PM", "3/25/24"],
        ["4 Mar 2024", "March 25, 2024"],
        ["04.03.2024", "20240325"],
        ["45355", "45376"],
    ],
)
def test_dates_are_read_in_any_usual_style(texts):
    assert read_dates(texts, WHERE, None) == [date(2024, 3, 4), date(2024, 3, 25)]


def test_a_date_that_could_be_either_way_round_needs_the_option():
    data = dataset(date=["", "03/04/2024"])
    columns = context_columns(data, ["date"])
    with pytest.raises(KeyoutError, match=r"t\.csv, row 3, column 'date'.*--dates day-first"):
        read_context(data, columns)
    assert read_dates(["03/04/2024"], WHERE, "day-first") == [date(2024, 4, 3)]


def test_a_latitude_of_200_is_pointed_at():
    data = dataset(lat=["55", "200"], lon=["10", "10"])
    with pytest.raises(KeyoutError, match="row 3, column 'lat': 200 is not between -90 and 90"):
        read_context(data, context_columns(data, ["lat", "lon"]))


def test_a_new_category_and_an_absent_column_are_missing():
    columns = context_columns(
        dataset(habitat=["reef", "NA"], depth=["3", ""]), ["habitat", "depth"]
    )
    values = read_context(dataset(Habitat=["Reef", "NA", "sand"]), columns)
    np.testing.assert_equal(values[:, :, 0], [[1, np.nan], [0, np.nan], [np.nan, np.nan]])


def test_exif_fills_gaps_coarsely_and_for_the_whole_observation():
    data = dataset(other=["", "", ""])
    columns = context_columns(data, ["place"])
    captures = [Capture(), Capture(latitude=55.12345, longitude=-3.98765), Capture()]
    values = complete(read_context(data, columns), columns, captures, np.array([0, 0, 1]))
    np.testing.assert_allclose(values[:, 0], [[55.1, -4.0], [55.1, -4.0], [np.nan, np.nan]])


def test_a_traits_kind_shows_in_its_values_and_blank_is_not_no():
    data = dataset(
        spines=["1", "", "no"],
        mass=["2.5", "", "7"],
        origin=["Wild", "", "farmed"],
        marks=["a; b", "", "b"],
    )
    traits = read_traits(data, data.cells.columns)
    nan = np.nan
    np.testing.assert_equal(
        traits.flags, {"spines": [1, nan, 0], "a": [1, nan, 0], "b": [1, nan, 1]}
    )
    np.testing.assert_equal(traits.numbers, {"mass": [2.5, nan, 7]})
    assert traits.categories == {"origin": ["Wild", "", "farmed"]}
