import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from PIL import ExifTags, Image

from keyout.errors import KeyoutError
from keyout.files import Writer
from keyout.inputs.readers import read
from keyout.options import InputOptions
from keyout.outputs.camtrap import camtrap
from keyout.outputs.darwin_core import check_input, darwin_core
from keyout.outputs.megadetector import write_megadetector

RANKS = ("family", "genus", "species")
MODEL = SimpleNamespace(version="1", taxon=SimpleNamespace(taxonomy=SimpleNamespace(ranks=RANKS)))
FOX, BADGER = "Vulpes vulpes", "Meles meles"
WHY = "looks like more than one species"


def answers(*said):
    ranks = {FOX: "species", BADGER: "species", "Canidae": "family"}
    return pl.DataFrame(
        {
            "answer": said,
            "rank": pl.Series([ranks.get(own) for own in said], dtype=pl.String),
            "confidence": [None if own in ("unknown", None) else 0.9 for own in said],
            "best_family": "Canidae",
            "best_genus": "Vulpes",
            "why": pl.Series([WHY if own == "Canidae" else None for own in said], dtype=pl.String),
        }
    ).with_columns(
        candidates=pl.when(pl.col("why") == WHY).then(pl.lit(f"{FOX}; Canis lupus")),
        problem=pl.lit(None, pl.String),
        note=pl.lit(None, pl.String),
    )


def table(folder, count, name="t.csv", **columns):
    """Photos taken a second apart, at a place that their EXIF gives."""
    folder.mkdir(exist_ok=True)
    for number in range(count):
        exif = Image.Exif()
        exif[ExifTags.IFD.Exif] = {0x9003: f"2024:03:04 05:06:0{number}", 0x9011: "+01:00"}
        exif[ExifTags.IFD.GPSInfo] = {1: "S", 2: (12.0, 30.0, 0.0), 3: "E", 4: (130.0, 45.0, 0.0)}
        Image.new("RGB", (8, 8)).save(folder / f"{number}.jpg", exif=exif)
    images = [f"{number}.jpg" for number in range(count)]
    pl.DataFrame({"image": images, **columns}).write_csv(folder / name)
    return folder / name


def written(convert, inputs, *said, owners=None, **input_options):
    dataset = read(inputs, InputOptions(**input_options))
    dataset = dataset.each_alone() if dataset.cropped else dataset
    owners = dataset.observations if owners is None else np.array(owners)
    return convert(answers(*said), dataset, owners, MODEL)


def test_darwin_core_takes_time_and_place_from_the_photo_where_the_table_has_none(tmp_path):
    path = table(
        tmp_path,
        3,
        date=["", "05/04/2019", "1987-06"],
        lat=["", "51,5", ""],
        lon=["", "4", ""],
        coordinateUncertainty=["", "187", ""],
    )
    terms = written(darwin_core, path, FOX, FOX, FOX, dates="month-first")
    assert terms["eventDate"].to_list() == ["2024-03-04T05:06:00+01:00", "2019-05-04", "1987-06"]
    place = ["decimalLatitude", "geodeticDatum", "coordinateUncertaintyInMeters"]
    assert terms.select(place).rows()[:2] == [("-12.5", "WGS84", "30"), ("51.5", "WGS84", "187")]


def test_darwin_core_leaves_out_and_counts_what_has_no_name(tmp_path, capsys):
    terms = written(darwin_core, table(tmp_path, 5), "Canidae", "unknown", "unknown", "blank", None)
    assert terms.select("scientificName", "family", "genus").rows() == [("Canidae",) * 2 + (None,)]
    said = capsys.readouterr().err
    assert all(part in said for part in ("4 of 5", "2 unknown", "1 blank", "1 unreadable"))


def test_darwin_core_keeps_the_input_s_own_terms(tmp_path):
    own = {"occurrenceID": ["urn:7", ""], "basisOfRecord": ["PRESERVED_SPECIMEN", ""]}
    terms = written(darwin_core, table(tmp_path, 2, **own, countryCode=["BE", ""]), FOX, FOX)
    assert terms.select(*own, "countryCode").rows() == [
        ("urn:7", "PreservedSpecimen", "BE"),
        ("1.jpg", "MachineObservation", None),
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"basisOfRecord": ["photo"]}, "knows no basisOfRecord 'photo'"),
        ({"date": ["03/04/2024"]}, "--dates day-first"),
        ({"lat": ["91"], "lon": ["3"]}, "not between -90 and 90"),
    ],
)
def test_a_cell_that_would_be_published_wrong_is_refused(tmp_path, columns, message):
    with pytest.raises(KeyoutError, match=message):
        check_input(read(table(tmp_path, 1, **columns), InputOptions()))


@pytest.mark.parametrize("column", ["observation", "occurrenceID", "other"])
@pytest.mark.parametrize("second", ["t.csv", "u.csv"])
def test_two_tables_never_share_an_identifier_whatever_their_order(tmp_path, column, second):
    one = table(tmp_path / "a", 2, **{column: ["x", "X"]})
    other = table(tmp_path / "b", 2, second, **{column: ["x", "y"]})
    for convert in (darwin_core, camtrap):
        names, swapped = (
            written(convert, paths, *[FOX] * 4).to_series()
            for paths in ([one, other], [other, one])
        )
        assert names.str.to_lowercase().n_unique() == 4
        assert names.to_list() == swapped[[2, 3, 0, 1]].to_list()


@pytest.mark.parametrize("convert", [darwin_core, camtrap])
def test_each_species_of_an_event_has_its_own_lasting_identifier(tmp_path, convert):
    path = table(tmp_path, 4)
    records = written(convert, path, FOX, BADGER, owners=[0, 0, 1, 1], events=60)
    assert records["eventID"].to_list() == ["0.jpg", "0.jpg"]
    assert records.to_series().n_unique() == 2
    again = written(convert, path, BADGER, FOX, owners=[0, 1, 1, 1], events=60)
    assert again.to_series().to_list() == records.to_series().reverse().to_list()


def test_camtrap_s_times_span_the_photos_and_a_missing_zone_is_said(tmp_path, capsys):
    path = table(tmp_path, 3, event_id=list("aab"), timestamp=["", "", "2024-05-01 10:00:00"])
    assert written(camtrap, path, FOX, "unknown").select("eventStart", "eventEnd").rows() == [
        ("2024-03-04T05:06:00+01:00", "2024-03-04T05:06:01+01:00"),
        ("2024-05-01T10:00:00", "2024-05-01T10:00:00"),
    ]
    assert "1 observations have no time zone" in capsys.readouterr().err


def test_the_reason_and_the_candidates_go_into_each_standard_s_remarks(tmp_path):
    path, said = table(tmp_path, 2), f"{WHY} | candidates: {FOX}; Canis lupus"
    assert written(camtrap, path, FOX, "Canidae")["observationComments"].to_list() == [None, said]
    remarks = written(darwin_core, path, FOX, "Canidae")["identificationRemarks"]
    assert remarks.to_list() == ["confidence 0.9", f"confidence 0.9 | {said}"]


def test_camtrap_s_boxes_lie_within_the_photo(tmp_path):
    box = {"bboxX": ["-0,05"], "bboxY": [0.5], "bboxWidth": [0.25], "bboxHeight": [0.55]}
    seen = written(camtrap, table(tmp_path, 1, **box), FOX, crop=True)
    assert seen.select(*box).row(0) == ("0.0", "0.5", "0.2", "0.5")


def test_in_megadetector_s_json_an_unknown_photo_is_neither_sure_nor_empty(tmp_path):
    dataset, said = read(table(tmp_path, 3), InputOptions()), answers("unknown", FOX, "blank")
    file = Writer("identify").claim(tmp_path / "a.json")
    write_megadetector(said.iter_rows(named=True), dataset, "1", file)
    document = json.loads((tmp_path / "a.json").read_text())
    (unknown,), (fox,), blank = (image["detections"] for image in document["images"])
    ((code, sureness),) = unknown["classifications"]
    assert document["classification_categories"][code] == "unknown"
    info = document["info"]
    assert info["detector_metadata"]["typical_detection_threshold"] <= unknown["conf"] < fox["conf"]
    assert info["classifier_metadata"]["typical_classification_threshold"] <= sureness
    assert blank == []
