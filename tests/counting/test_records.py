"""From a folder of cameras' photos to records and counts."""

import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from PIL import ExifTags, Image

import keyout
from keyout import KeyoutError
from keyout.api.count import count_survey
from keyout.inputs.cameras import read_offset
from keyout.inputs.readers import read
from keyout.media.times import time_in_name
from keyout.options import InputOptions
from tests.tiny import SPECIES, square

FIRST, SECOND, THIRD = SPECIES[0], SPECIES[2], SPECIES[4]
START = datetime(2024, 3, 30, 22, 0)
VISITS = {
    "north": [(FIRST, 0), (SECOND, 5), (FIRST, 20), (FIRST, 45), (FIRST, 300), (THIRD, 2000)],
    "south": [(FIRST, 10), (SECOND, 3000)],
}
"""Each camera's species, and minutes from the start."""


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("field") / "season", np.random.default_rng(5)
    for camera, visits in VISITS.items():
        (folder / camera).mkdir(parents=True)
        for number, (species, minutes) in enumerate(visits):
            exif, when = Image.Exif(), START + timedelta(minutes=minutes)
            exif.get_ifd(ExifTags.IFD.Exif)[0x9003] = f"{when:%Y:%m:%d %H:%M:%S}"
            square(species, rng).save(folder / camera / f"IMG_{number}.jpg", exif=exif, quality=98)
    return folder


@pytest.fixture(scope="module")
def squares_model(small_model):
    return keyout.load(small_model)


@pytest.fixture
def written(tmp_path):
    def write(name, *lines):
        (tmp_path / name).write_text("\n".join(lines), "utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def cameras(written):
    return written(
        "cameras.csv",
        "Station;Setup_date;Retrieval_date;Lat;Long;habitat",
        "North;30/03/2024;09/04/2024;47,1;11,2;forest",
        "South;30/03/2024;04/04/2024;47,0;11,3;meadow",
        "East;30/03/2024;04/04/2024;47,2;11,4;scree",
    )


@pytest.fixture
def truth(written):
    rows = (f"{c}\\IMG_{n}.jpg,{own[0]}" for c in VISITS for n, own in enumerate(VISITS[c]))
    return written("truth.csv", "file,species", *rows)


def test_plain_photos_get_no_new_columns(squares_model, new_squares):
    columns = squares_model.identify(new_squares["image"].to_list()).columns
    assert not {"time", "deployment", "photos", "decided_by"} & set(columns)


def test_a_persons_label_wins_however_it_is_written(squares_model, season, written, tmp_path):
    genus = THIRD.split()[0]
    given = [THIRD.lower().replace(" ", "_"), genus, "Lutra lutra", "Blank", "unknown", ""]
    rows = [f"north/IMG_{number}.jpg,{label}" for number, label in enumerate(given)]
    labels = written("labels.csv", "image,label", *rows, f"south/IMG_0.jpg,a {SECOND.lower()}")
    answers = keyout.identify(squares_model, season, labels=labels, sort_into=tmp_path / "sorted")
    assert answers["answer"].gather([0, 1, 2, 3, 4, 6]).to_list() == [
        *(THIRD, genus, "Lutra lutra", "blank", "unknown", SECOND)
    ]
    assert answers["rank"][:5].to_list() == ["species", "genus", "species", None, None]
    assert answers["decided_by"].to_list() == [*["person"] * 5, "model", "person", "model"]
    assert answers["best_genus"][:3].to_list() == [genus, genus, "Lutra"]
    assert answers["confidence"][:5].null_count() == 5
    assert (tmp_path / "sorted/Lutra lutra/IMG_2.jpg").exists()


def test_labels_reach_other_programs_formats(squares_model, season, written, tmp_path):
    labels = written("labels.csv", "image,species", "north/IMG_0.jpg,Lutra lutra")
    for name, file in (("dwc", "d.csv"), ("camtrap", "c.csv"), ("megadetector", "m.json")):
        keyout.identify(squares_model, season, labels=labels, format=name, output=tmp_path / file)
    occurrence, observation = (pl.read_csv(tmp_path / own)[0] for own in ("d.csv", "c.csv"))
    assert occurrence.select("genus", "identifiedBy").row(0) == ("Lutra", None)
    assert observation.select("scientificName", "classificationMethod").row(0) == (
        "Lutra lutra",
        "human",
    )
    detections = json.loads((tmp_path / "m.json").read_text())
    ((code, confidence),) = detections["images"][0]["detections"][0]["classifications"]
    assert (detections["classification_categories"][code], confidence) == ("Lutra lutra", 1)


def test_an_observation_takes_its_label_and_two_labels_part_it(squares_model, new_squares, written):
    photos = new_squares.filter(species=FIRST).select("image", observation=pl.Series(list("aabb")))
    rows = f"{photos['image'][2]},{SECOND}", f"{photos['image'][3]},{THIRD}"
    parted = squares_model.identify(photos, labels=written("two.csv", "image,species", *rows))
    assert parted.select("answer", "also", "photos").row(1) == (SECOND, THIRD, 1)
    named = squares_model.identify(
        photos, labels=written("o.csv", "observation,label", f"a,{THIRD}")
    )
    assert named.select("answer", "decided_by", "photos").row(0) == (THIRD, "person", 2)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["image,label", "IMG_0.jpg,fox"], "could be any of"),
        (["image,label", "other.jpg,fox"], "labels none of these photos"),
        (["image,answer", "north/IMG_0.jpg,fox"], "has no labels"),
    ],
)
def test_labels_that_fit_no_one_photo_are_refused(squares_model, season, written, lines, message):
    with pytest.raises(KeyoutError, match=message):
        squares_model.identify(season, labels=written("labels.csv", *lines))


def test_clocks_are_put_right_and_summer_time_is_followed(squares_model, season, written):
    offsets = written("clocks.csv", "camera,offset", "SOUTH,-1h 30m")
    answers = squares_model.identify(season, clock_offset=str(offsets), timezone="Europe/Vienna")
    assert answers["time"].gather([0, 5, 6]).to_list() == [
        *("2024-03-30T22:00:00+01:00", "2024-04-01T07:20:00+02:00", "2024-03-30T20:40:00+01:00")
    ]
    assert squares_model.identify(season, clock_offset="+1y")["time"][0] == "2025-03-30T22:00:00"
    with pytest.raises(KeyoutError, match="with its units"):
        read_offset("60", "--clock-offset")
    with pytest.raises(KeyoutError, match="no time zone"):
        squares_model.identify(season, timezone="Vienna")


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("CAM3__2024-03-31__14-30-05(1).JPG", "2024-03-31T14:30:05"),
        ("PXL_20240331_143005123.jpg", "2024-03-31T14:30:05"),
        ("20240331143005.mp4", "2024-03-31T14:30:05"),
        ("Photo 2024-03-31 at 2.30.05 PM.png", "2024-03-31T14:30:05"),
        ("2024-03-31_0012.jpg", "2024-03-31"),
        ("NHM20120304.jpg", None),
        ("IMG_20241331_143005.jpg", None),
        ("2007_000027.jpg", None),
    ],
)
def test_times_in_file_names(name, time):
    found = time_in_name(name)
    assert (found and found.isoformat()) == time


def test_a_file_with_no_metadata_is_timed_by_its_name(squares_model, tmp_path):
    square(FIRST, np.random.default_rng(0)).save(path := tmp_path / "IMG_20240331_143005.png")
    assert squares_model.identify(path)["time"][0] == "2024-03-31T14:30:05"


def test_camtraprs_table_has_independent_records(squares_model, season, truth, tmp_path):
    output = tmp_path / "records.csv"
    keyout.identify(
        squares_model, season, labels=truth, independence=30, format="camtrapr", output=output
    )
    records = pl.read_csv(output).filter(Species=FIRST)
    assert records.select("Station", "DateTimeOriginal", "delta.time.mins", "n_images").rows() == [
        ("north", "2024-03-30 22:00:00", 0, 3),
        ("north", "2024-03-31 03:00:00", 300, 1),
        ("south", "2024-03-30 22:10:00", 0, 1),
    ]


def test_a_folder_becomes_a_package_that_reads_back(
    squares_model, season, truth, cameras, tmp_path
):
    options = {"labels": truth, "format": "camtrap", "output": tmp_path / "package"}
    with pytest.raises(KeyoutError, match="--timezone"):
        keyout.identify(squares_model, season, deployments=cameras, **options)
    keyout.identify(
        squares_model, season, deployments=cameras, timezone="UTC+1", independence=30, **options
    )
    deployments, media, observations = (
        pl.read_csv(tmp_path / f"package/{name}.csv")
        for name in ("deployments", "media", "observations")
    )
    assert deployments["deploymentEnd"][0] == "2024-04-09T23:59:59+01:00"
    assert media.select("deploymentID", "filePath").row(0) == ("North", "north/IMG_0.jpg")
    assert observations["observationID"].n_unique() == len(observations) == 6
    assert set(observations["mediaID"].drop_nulls()) <= set(media["mediaID"])
    assert observations["eventEnd"][0] == "2024-03-30T22:45:00+01:00"
    assert len(read(tmp_path / "package", InputOptions(photos=season))) >= 8


def test_rates_count_the_days_on_which_nothing_came(squares_model, season, truth, cameras):
    options = {"labels": truth, "deployments": cameras, "independence": 30}
    counts = keyout.count(squares_model, season, by="habitat", **options).filter(taxon=FIRST)
    assert counts.columns[:6] == ["habitat", "taxon", "rank", "count", "low", "high"]
    assert counts.select("habitat", "low", "high", "trap_days", "rate").rows() == [
        *(("forest", 2, 2, 10, 20), ("meadow", 1, 1, 5, 20), ("scree", 0, 0, 5, 0))
    ]
    weeks = keyout.count(squares_model, season, by="week", **options).filter(taxon=FIRST)
    assert weeks.select("week", "count", "trap_days").rows() == [
        *(("2024-W13", 3, 4.5), ("2024-W14", 0, 14), ("2024-W15", 0, 1.5))
    ]


def test_a_deployment_that_is_not_listed_is_refused(squares_model, season, written):
    cameras = written("one.csv", "camera,start,end", "north,2024-03-01,2024-05-01")
    with pytest.raises(KeyoutError, match="no row for the photos of south"):
        keyout.count(squares_model, season, deployments=cameras)


def test_count_uses_a_spot_check_and_writes_a_page(small_model, season, written, tmp_path):
    labels = written(
        "reviewed.csv",
        "image,species,reviewed_as",
        f"north/IMG_0.jpg,{FIRST},spot-check",
        "north/IMG_1.jpg,<b>Lutra lutra</b>,spot-check",
        "north/IMG_2.jpg,blank,doubtful",
        "north/IMG_3.jpg,,removed",
    )
    counted = count_survey(small_model, season, tmp_path / "counts.csv", False, {"labels": labels})
    summary, counts = counted.summary, pl.read_csv(tmp_path / "counts.csv")
    assert (summary.observations, summary.sampled, summary.picked) == (7, 2, 1)
    deepest = counts.filter(pl.col("rank").ne_missing("genus"))
    assert deepest["count"].sum() == pytest.approx(7, abs=0.4)
    assert deepest.filter(pl.col("taxon").is_in(["blank", "other species"]))["low"].to_list() == [
        1,
        1,
    ]
    page = (tmp_path / "counts.html").read_text("utf-8")
    assert all(part in page for part in ("By deployment", "By day", "by hour", "Angelopoulos"))
    assert "<b>" not in page
    options = {"labels": labels, "random_sample": True}
    assert count_survey(small_model, season, None, False, options).summary.sampled == 3


def test_people_are_taken_out_of_folders_and_crops(
    squares_model, season, written, tmp_path, monkeypatch
):
    monkeypatch.setattr("keyout.pipeline.people.LEAST", 1.0)  # the finder has not seen squares
    photos = pl.DataFrame({"image": [str(season / f"north/IMG_{n}.jpg") for n in range(3)]})
    boxes = photos.with_columns(bboxX=0.0, bboxY=0.0, bboxWidth=0.5, bboxHeight=1.0)
    folders = {"sort_into": tmp_path / "sorted", "crops_into": tmp_path / "crops", "crop": True}
    keyout.identify(squares_model, boxes, **folders)
    crops = list(tmp_path.glob("crops/*/*"))
    assert len(crops) == len(list(tmp_path.glob("sorted/*/*"))) == 3
    with Image.open(crops[0]) as crop:
        assert crop.width < 0.7 * crop.height
        assert not crop.getexif()
    labels = written("labels.csv", "image,label", "IMG_1.jpg,human")
    keyout.identify(squares_model, boxes, labels=labels, without_people=True, **folders)
    assert sorted(path.name[:5] for path in tmp_path.glob("*/*/*")) == [
        *["IMG_0"] * 2,
        *["IMG_2"] * 2,
    ]


def test_the_finder_keeps_people_out_with_any_model(squares_model, real_data, tmp_path):
    people = pl.read_csv(real_data / "voc/test.csv").filter(person=1)["image"][:3]
    frames = pl.read_csv(real_data / "camera-traps/labels.csv")["image"][:3]
    photos = [*(real_data / "voc" / own for own in people)]
    photos += [real_data / "camera-traps" / own for own in frames]
    keyout.identify(squares_model, photos, sort_into=tmp_path, without_people=True)
    assert {path.name for path in tmp_path.glob("*/*")} == {path.name for path in photos[3:]}


def test_labels_that_the_model_learnt_from_are_no_sample(small_model, squares, tmp_path):
    squares[:6].write_csv(labels := tmp_path / "labels.csv")
    options = {"labels": labels, "random_sample": True}
    summary = count_survey(small_model, squares[:12], None, False, options).summary
    assert (summary.sampled, summary.picked) == (0, 6)
