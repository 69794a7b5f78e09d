"""A camera trap's card as it comes: which photos become one observation with no option given."""

import shutil
import struct
from collections import Counter
from datetime import datetime, timedelta

import pytest
from PIL import ExifTags, Image

import keyout
from keyout.inputs import events
from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.readers import read
from keyout.options import InputOptions

TAG, START = ExifTags.Base, datetime(2024, 5, 1, 3, 0, 0)


def shoot(path, second, make="BUSHNELL", **tags):
    exif = Image.Exif()
    exif[TAG.Make] = make
    own = exif.get_ifd(ExifTags.IFD.Exif)
    own.update({TAG[name]: value for name, value in tags.items()})
    if second is not None:
        own[TAG.DateTimeOriginal] = f"{START + timedelta(seconds=second):%Y:%m:%d %H:%M:%S}"
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8, 8)).save(path, exif=exif)


def card(folder, seconds, **tags):
    for number, second in enumerate(seconds):
        shoot(folder / f"IMG_{number:04}.JPG", second, **tags)
    return folder


def observations(inputs, **options):
    return read(inputs, InputOptions(**options)).observations.tolist()


def hyperfire(burst, shot):
    return b"\x01\xf1".ljust(0x0E, b"\0") + struct.pack("<4H", shot, 3, 0, burst) + bytes(90)


def ultrafire(burst, shot):
    return b"RECONYXUF".ljust(0x35, b"\0") + struct.pack("<2BI", shot, 3, burst) + bytes(90)


def test_a_burst_runs_on_into_the_card_s_next_folder_but_not_into_another_camera_s(tmp_path):
    for site in ("Oakwood", "Hilltop"):
        card(tmp_path / site / "DCIM/100RECNX", [0, 1, 2, 500], make="RECONYX")
        card(tmp_path / site / "DCIM/101RECNX", [501, 502, 900], make="RECONYX")
    dataset = read(tmp_path, InputOptions())
    assert dataset.observations.tolist() == [0, 0, 0, 1, 1, 1, 2, 3, 3, 3, 4, 4, 4, 5]
    assert [own.occasion for own in dataset.samples] == ["Hilltop"] * 7 + ["Oakwood"] * 7
    assert "12 photos from camera traps into 4 bursts" in dataset.omissions[0]
    zipped = shutil.make_archive(tmp_path / "z", "zip", tmp_path / "Oakwood")
    assert sorted(Counter(observations(zipped)).values()) == [1, 3, 3]


@pytest.mark.parametrize("given", ["Oakwood", "Oakwood/DCIM", "Oakwood/DCIM/100RECNX"])
def test_the_folder_above_dcim_is_the_deployment_wherever_reading_starts(tmp_path, given):
    card(tmp_path / "Oakwood/DCIM/100RECNX", [0])
    assert read(tmp_path / given, InputOptions()).samples[0].occasion == "Oakwood"


@pytest.mark.parametrize("note", [hyperfire, ultrafire])
@pytest.mark.parametrize("seconds", [[0, 1, 2, 2, 30, 60], [None] * 6])
def test_the_camera_s_own_numbers_outrank_the_times(tmp_path, note, seconds):
    for n, second in enumerate(seconds):
        shoot(tmp_path / f"{n}.jpg", second, "", MakerNote=note(7 + n // 3, 1 + n % 3))
    assert observations(tmp_path) == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("folder", "tags", "joined"),
    [
        ("photos", {"make": "BROWNING", "FocalLength": 4.0}, True),
        ("DCIM/100MEDIA", {"make": ""}, True),
        ("DCIM/100EK113", {"make": "Acme", "FocalLength": 4.0}, True),
        ("photos", {"make": "Acme"}, False),
        ("DCIM/100MEDIA", {"make": "Acme", "FocalLength": 4.0}, False),
        ("DCIM/100MEDIA", {"make": "DJI"}, False),
        ("DCIM/100CANON", {"make": ""}, False),
        ("DCIM/Camera", {"make": ""}, False),
        ("DCIM/100RECNX", {"make": "Apple"}, False),
    ],
)
def test_only_a_camera_trap_s_photos_are_joined(tmp_path, folder, tags, joined):
    card(tmp_path / folder, [0, 1], **tags)
    assert observations(tmp_path) == ([0, 0] if joined else [0, 1])


def test_a_phone_s_photos_among_a_trap_s_stay_apart(tmp_path):
    card(tmp_path, [0, 1])
    shoot(tmp_path / "x.jpg", 1, "Apple"), shoot(tmp_path / "y.jpg", 2, "Apple")
    assert observations(tmp_path) == [0, 0, 1, 2]


def test_a_time_lapse_is_no_burst(tmp_path):
    assert observations(card(tmp_path, range(0, 200, 5))) == list(range(40))


def test_photos_that_are_listed_one_by_one_stay_apart(tmp_path):
    photos = sorted(card(tmp_path / "DCIM/100RECNX", [0, 1]).iterdir())
    (tmp_path / "t.csv").write_text("\n".join(["image", *map(str, photos)]))
    assert observations(photos) == observations(tmp_path / "t.csv") == [0, 1]


def test_events_overrule_bursts_and_zero_keeps_every_photo_apart(tmp_path):
    card(tmp_path / "DCIM/100RECNX", [0, 0, 5])
    card(tmp_path / "DCIM/101RECNX", [50])
    assert observations(tmp_path) == [0, 0, 0, 1]
    assert observations(tmp_path, events=60) == [0, 0, 0, 0]
    assert observations(tmp_path, events=2) == [0, 0, 1, 2]
    assert not read(tmp_path, InputOptions(events=0)).has_observations


def test_a_burst_that_was_sorted_into_classes_is_still_one_unless_it_holds_two_species(tmp_path):
    card(tmp_path / "badger", [300, 900])
    card(tmp_path / "blank", [2, 600, 601])
    card(tmp_path / "fox", [0, 1, 901])
    dataset = read_labelled(tmp_path, InputOptions())
    assert dataset.observations.tolist() == [0, 1, 2, 3, 3, 2, 2, 4]
    assert dataset.samples[1].event == dataset.samples[-1].event != ""


def test_a_folder_of_ordinary_photos_has_few_headers_read(tmp_path, monkeypatch):
    card(tmp_path, range(50), make="Canon")
    opened, open_image = [], Image.open
    monkeypatch.setattr(Image, "open", lambda *a, **k: opened.append(a) or open_image(*a, **k))
    assert observations(tmp_path) == list(range(50))
    assert len(opened) == events._TRIED_A_FOLDER


def test_identify_says_which_photos_it_joined(small_model, tmp_path, capsys):
    for number, second in enumerate([0, 1, 2, 600]):
        shoot(tmp_path / f"DCIM/100EK113/{number}.JPG", second)
    assert len(keyout.identify(small_model, tmp_path)) == 2
    assert "Joined 3 photos from camera traps into 1 burst" in capsys.readouterr().err
    assert len(keyout.identify(small_model, tmp_path, events=0)) == 4
