import struct
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from PIL import ExifTags, Image

from keyout.inputs.captures import captures_of
from keyout.inputs.dataset import Dataset
from keyout.inputs.readers import read
from keyout.inputs.sample import Sample
from keyout.media.photos import Capture, capture_of
from keyout.media.times import parse_time
from keyout.options import InputOptions

TAG = ExifTags.Base
ZEROS = "0000:00:00 00:00:00"
SHOT = Capture("Trap", datetime(2024, 3, 25, 6, 7, 8), 10.5, 20.5, uncertainty=30)


def photo(path, detail=None, main=None, gps=None, **options):
    exif = Image.Exif()
    exif.update((main or {}) | {ExifTags.IFD.Exif: detail or {}, ExifTags.IFD.GPSInfo: gps or {}})
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8, 8)).save(path, exif=exif, **options)
    return str(path)


def decided(exif=SHOT, dates=None, **columns):
    cells = pl.DataFrame({name: [text] for name, text in columns.items()})
    dataset = Dataset([Sample("", "", "t.csv")], cells=cells, dates=dates)
    return captures_of(dataset, [exif])[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-25T14:30:05+02:00", "2024-03-25T14:30:05+02:00"),
        ("2024-03-25 14:30:05 -0330", "2024-03-25T14:30:05-03:30"),
        ("2024-03-25 14:30-05:00", "2024-03-25T14:30:00-05:00"),
        ("2024-03-25 14:30:05 UTC", "2024-03-25T14:30:05+00:00"),
        ("2024-03-25T14:30:05.250Z", "2024-03-25T14:30:05.250000+00:00"),
        ("2024:03:25 14:30:05", "2024-03-25T14:30:05"),
        ("2024-03-25 2:30:05 PM CDT", "2024-03-25T14:30:05"),
        ("20240325_143005", "2024-03-25T14:30:05"),
        ("20240325143005", "2024-03-25T14:30:05"),
        ("25/03/2024 12:30 am", "2024-03-25T00:30:00"),
        ("25.03.2024 14:30", "2024-03-25T14:30:00"),
        ("25-Mar-2024 14h30", "2024-03-25T14:30:00"),
        ("Mon Mar 25 2024 14:30:05 GMT-0500 (CDT)", "2024-03-25T14:30:05-05:00"),
        ("Mon Mar 25 14:30:05 2024", "2024-03-25T14:30:05"),
        ("45376.75", "2024-03-25T18:00:00"),
        ("1711377005", "2024-03-25T14:30:05+00:00"),
        ("2024-03-25", "2024-03-25"),
        ("2024-03-25/2024-03-27", "2024-03-25"),
    ],
)
def test_a_time_is_read_in_any_usual_style(text, expected):
    assert parse_time(text).isoformat() == expected


@pytest.mark.parametrize(
    "columns",
    [
        {"timestamp": "2023-05-14 21:03:00"},
        {"Date": "14/05/2023", "Time": "9:03 PM"},
        {"eventDate": "2023-05-14 00:00:00", "eventTime": "1899-12-31 21:03:00"},
        {"date": "45060", "time": "0.877083333"},
        {"year": "2023", "month": "5", "day": "14", "time": "2103"},
        {"date": "", "DateTimeOriginal": "2023:05:14 21:03:00"},
        {"time": "2023-05-14T21:03:00"},
    ],
)
def test_the_input_s_columns_outrank_the_photo(columns):
    assert decided(**columns).iso == "2023-05-14T21:03:00"


def test_a_plain_date_takes_the_photo_s_time_of_day_only_if_they_agree():
    assert decided(date="2024-03-25").iso == "2024-03-25T06:07:08"
    other = decided(date="1887-06-01")
    assert (other.iso, other.day, other.time) == ("1887-06-01", date(1887, 6, 1), SHOT.time)


@pytest.mark.parametrize(
    "text",
    ["", "NA", "soon", ZEROS, "1970-01-01 00:00:07", "2000-01-03 08:00:00", "2999-01-05"],
)
def test_the_photo_stands_in_for_a_cell_that_can_t_be_true(text):
    assert decided(date=text) == SHOT


def test_the_order_of_day_and_month_is_the_user_s():
    assert decided(date="03/04/2024", dates="month-first").day == date(2024, 3, 4)


@pytest.mark.parametrize(
    "columns",
    [
        {"lat": "-12,5", "long": "-130,75"},
        {"GPSLatitude": "12 deg 30' 0.00\" S", "GPSLongitude": "W 130°45'"},
        {"GPSLatitude": "12.5", "GPSLatitudeRef": "South", "lon_dd": "-130.75"},
        {"private_latitude": "1", "latitude": "-12.5", "lat_error": "3", "longitude": "-130.75"},
    ],
)
def test_a_place_is_read_in_any_usual_style(columns):
    found = decided(**columns)
    assert (found.latitude, found.longitude, found.uncertainty) == (-12.5, -130.75, None)


@pytest.mark.parametrize(("lat", "lon"), [("0", "0"), ("12", ""), ("200", "3")])
def test_the_photo_stands_in_for_a_place_that_is_none(lat, lon):
    assert decided(lat=lat, lon=lon) == SHOT


def test_a_real_camera_trap_s_time_comes_from_its_maker_note(real_data):
    found = capture_of(str(real_data / "files/camera-trap.jpg"))
    assert (found.iso, found.camera) == ("2020-03-16T10:00:00", "H500EE06130468")


@pytest.mark.parametrize(
    ("start", "offset", "packed"),
    [
        (b"\x01\xf1\x03\x00", 22, struct.pack("<6H", 8, 7, 6, 3, 4, 2024)),
        (b"\x01\xf1\x03\x00", 22, struct.pack(">6H", 8, 7, 6, 3, 4, 2024)),
        (b"RECONYXH2\0", 62, struct.pack("<6H", 8, 7, 6, 4, 3, 2024)),
        (b"RECONYXMF\0", 78, struct.pack("<6H", 8, 7, 6, 3, 4, 2024)),
        (b"RECONYXUF\0", 59, struct.pack("<5BH", 8, 7, 6, 4, 3, 2024)),
        (b"RECONYXHF4K\0", 47, struct.pack("<5BH", 8, 7, 6, 4, 3, 2024)),
    ],
)
def test_every_reconyx_maker_note_gives_its_time(tmp_path, start, offset, packed):
    note = start.ljust(offset, b"\0") + packed
    assert capture_of(photo(tmp_path / "a.jpg", {TAG.MakerNote: note})).iso == "2024-03-04T06:07:08"
    assert capture_of(photo(tmp_path / "b.jpg", {TAG.MakerNote: note[:-3]})).iso is None


@pytest.mark.parametrize("original", [ZEROS, "    :  :     :  :  ", "1980:04:01 10:00:00"])
@pytest.mark.parametrize(
    "sound",
    [
        {"detail": {TAG.DateTimeDigitized: "2024:03:04 06:07:08"}},
        {"main": {TAG.DateTime: "2024:03:04 06:07:08", TAG.Software: "BS683BWYx05209"}},
        {"xmp": b'<rdf:Description xmp:CreateDate="2024-03-04T06:07:08"/>'},
        {"xmp": b"<exif:DateTimeOriginal>2024-03-04T06:07:08</exif:DateTimeOriginal>"},
        {"gps": {29: "2024:03:04", 7: (6.0, 7.0, 8.0)}},
    ],
)
def test_a_sound_time_stands_in_for_an_original_that_is_not(tmp_path, original, sound):
    detail = {TAG.DateTimeOriginal: original} | sound.get("detail", {})
    found = capture_of(photo(tmp_path / "a.jpg", **sound | {"detail": detail}))
    assert found.time == datetime(2024, 3, 4, 6, 7, 8)


def test_the_day_on_which_a_photo_was_edited_is_not_when_it_was_taken(tmp_path):
    main = {TAG.DateTime: "2024:03:04 06:07:08", TAG.Software: "GIMP 2.10"}
    assert capture_of(photo(tmp_path / "a.jpg", main=main)).time is None


def events(tmp_path, times, details=None, **columns):
    names = [f"IMG_{number:04}.JPG" for number in range(len(times))]
    for name, time, detail in zip(names, times, details or [{}] * len(times), strict=True):
        photo(tmp_path / name, {TAG.DateTimeOriginal: time} | detail)
    pl.DataFrame({"image": names, **columns}).write_csv(tmp_path / "t.csv")
    return read(tmp_path / "t.csv", InputOptions(events=60))


@pytest.mark.parametrize("column", ["deployment", "camera_id", "Station"])
def test_events_never_cross_deployments(tmp_path, column):
    times = [f"2024:05:01 10:00:0{second}" for second in range(4)]
    assert events(tmp_path, times, **{column: list("abab")}).observations.tolist() == [0, 1, 0, 1]


def test_events_never_cross_cameras(tmp_path):
    serials = [{TAG.BodySerialNumber: serial} for serial in "aab"]
    assert events(tmp_path, ["2024:05:01 10:00:00"] * 3, serials).observations.tolist() == [0, 0, 1]


def test_events_go_by_the_table_s_times_and_their_zones(tmp_path):
    stamps = ["2024-05-01T12:00:00+02:00", "2024-05-01T10:00:30Z", "2024-05-01T12:00:00Z"]
    assert events(tmp_path, [ZEROS] * 3, timestamp=stamps).observations.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    "wrong",
    [
        ZEROS,
        "1970:01:01 00:00:00",
        "2000:01:01 03:00:00",
        "2999:05:01 10:00:00",
        "2025:01:01 12:00:00",
        "2019:01:01 17:20:00",
    ],
)
def test_a_time_that_can_t_be_true_joins_nothing(tmp_path, wrong):
    dataset = events(tmp_path, ["2024:05:01 10:00:00"] * 2 + [wrong] * 2)
    assert dataset.observations.tolist() == [0, 0, 1, 2]
    assert "2 photos have no time that can be true" in dataset.notes[-1]


def test_a_camera_that_runs_through_new_year_keeps_its_times(tmp_path):
    times = ["2023:12:31 10:00:00", "2024:01:01 09:00:00", "2024:01:01 09:00:05"]
    np.testing.assert_equal(events(tmp_path, times).observations, [0, 1, 1])
