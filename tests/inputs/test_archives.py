"""Darwin Core Archives and Camtrap DP packages as other programs write them."""

import gzip
import json
import re

import polars as pl
import pytest

from keyout.errors import KeyoutError
from keyout.inputs.listing import as_table
from keyout.inputs.readers import read
from keyout.options import InputOptions
from tests.formats import camtrap, darwin_core, photo

NAMES = ["Vulpes vulpes", "Lepus europaeus", "blank", "human", ""]
"""What the photos of `formats.camtrap` show."""


def edit(path, pattern, new):
    text, count = re.subn(pattern, new, path.read_text("latin-1"), flags=re.MULTILINE)
    assert count
    path.write_text(text, "latin-1")


def load(path, *where):
    return read(path, InputOptions(where=where), present=False)


def species(package):
    return load(package).labels["species"].to_list()


def events(folder, photos, observations):
    """Photos as a second and a method; events as a first and last second, and a species."""
    at = "2024-05-01T10:00:{:02}Z".format
    media = [f"m{n},d,{at(s)},{n}.jpg,{method}" for n, (s, method) in enumerate(photos)]
    seen = [
        f"d,e{n},{at(start)},{at(end)},event,{'animal' if name else 'blank'},{name}"
        for n, (start, end, name) in enumerate(observations)
    ]
    heads = (
        "mediaID,deploymentID,timestamp,filePath,captureMethod",
        "deploymentID,eventID,eventStart,eventEnd,observationLevel,observationType,scientificName",
    )
    (camtrap(folder) / "media.csv").write_text("\n".join([heads[0], *media]))
    (folder / "observations.csv").write_text("\n".join([heads[1], *seen]))
    return folder


def test_a_time_lapse_photo_inside_an_event_takes_nothing_from_it(tmp_path):
    photos = [(0, ""), (3, "activityDetection"), (3, "timeLapse"), (9, ""), (15, ""), (16, "")]
    package = events(tmp_path, photos, [(0, 15, "Vulpes vulpes"), (3, 3, "")])
    fox = "Vulpes vulpes"
    assert species(package) == [fox, fox, "blank", fox, fox, ""]


def test_a_photo_in_two_events_shows_the_species_of_both(tmp_path):
    seen = [(0, 20, "Anas crecca"), (5, 10, "Anas acuta")]
    package = events(tmp_path, [(0, ""), (7, ""), (20, "")], seen)
    assert species(package) == ["Anas crecca", "Anas sp.", "Anas crecca"]


@pytest.mark.parametrize(
    ("table", "pattern", "new"),
    [
        ("media", r"(\d)T(\d)", r"\1 \2"),
        ("media", r"Z,", ".750Z,"),
        ("observations", r"(\d)T([\d:]+)Z", r"\1 \2"),
        ("observations", r"T1(\d)([\d:]+)Z", lambda time: f"T1{int(time[1]) + 2}{time[2]}"),
        ("observations", r"(?<=,)(?=,|$)", "NA"),
        ("observations", r"(?<=,)(?=,|$)", "NaN"),
    ],
)
def test_times_and_blanks_may_be_spelt_as_r_and_pandas_do(tmp_path, table, pattern, new):
    edit(camtrap(tmp_path) / f"{table}.csv", pattern, new)
    assert species(tmp_path) == NAMES


def test_photos_times_with_no_offset_take_their_deployment_s(tmp_path):
    package = events(tmp_path, [(1, "")], [(0, 5, "Vulpes vulpes")])
    edit(package / "media.csv", "T10:00:01Z", "T05:00:01")
    (package / "deployments.csv").write_text(
        "deploymentID,deploymentStart\nd,2024-04-01T09:00-05:00"
    )
    assert species(package) == ["Vulpes vulpes"]


def test_a_table_may_be_compressed_but_not_without_bounds(tmp_path):
    table = camtrap(tmp_path) / "media.csv"
    (tmp_path / "media.csv.gz").write_bytes(gzip.compress(table.read_bytes()))
    table.unlink()
    edit(tmp_path / "datapackage.json", "media.csv", "media.csv.gz")
    assert species(tmp_path) == NAMES
    (tmp_path / "media.csv.gz").write_bytes(gzip.compress(bytes(70 << 20)))
    with pytest.raises(KeyoutError, match="expands to over"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("table", "pattern", "new", "message"),
    [
        ("media", "^m1", "m0", "row 3: the mediaID 'm0'"),
        ("media", "T15:00:00Z", "", "row 6, column timestamp.*no time of day"),
        ("media", "filePath", "link", "no column filePath"),
        ("observations", ",event,human", ",,human", "row 6, column observationLevel"),
    ],
)
def test_a_package_that_would_mislabel_photos_is_refused(tmp_path, table, pattern, new, message):
    edit(camtrap(tmp_path) / f"{table}.csv", pattern, new)
    with pytest.raises(KeyoutError, match=message):
        load(tmp_path)


def test_what_a_package_has_beside_labelled_photos_is_counted(tmp_path):
    edit(camtrap(tmp_path) / "observations.csv", "d,m2,", "d,lost,")
    edit(tmp_path / "media.csv", "^m3,d", "m3,other")
    notes = " ".join(load(tmp_path).omissions)
    assert "1 sounds are left out: v.wav." in notes
    assert "2 observations match no photo, and are left out: row 5, row 6." in notes
    assert "1 photos are of unlisted deployments: media/3.jpg." in notes


def test_a_package_s_photos_have_the_licence_of_its_media(tmp_path):
    described = json.loads((camtrap(tmp_path) / "datapackage.json").read_text())
    described["licenses"] = [
        {"name": "CC-BY-4.0", "scope": "media"},
        {"name": "CC0-1.0", "scope": "data"},
    ]
    (tmp_path / "datapackage.json").write_text(json.dumps(described))
    assert len(load(tmp_path, "license=CC-BY")) == 5
    with pytest.raises(KeyoutError, match="No row meets"):
        load(tmp_path, "license=CC0")


@pytest.mark.parametrize("condition", ["license=CC0", "licence!=CC-BY-NC"])
def test_a_record_s_licence_never_passes_for_its_photo_s(tmp_path, condition):
    edit(darwin_core(tmp_path) / "o.csv", '"CC-BY, mostly"', "CC0")
    dataset = load(tmp_path, condition)
    assert dataset.images == ["1.jpg"]
    assert "3 photos state no licence of their own" in dataset.notes[-2]
    credit = as_table(load(tmp_path), tmp_path).select("license", "record_license")
    assert credit.rows()[:2] == [("CC0", "CC0"), ("", "CC0")]


def test_a_photo_s_licence_stays_its_own_where_gbif_s_records_have_none(tmp_path):
    gbif = "".join(
        f'<field term="{t}" default="1"/>' for t in ("gbifID", "datasetKey", "basisOfRecord")
    )
    edit(
        darwin_core(tmp_path) / "meta.xml",
        r'<field index="5"[^>]*>',
        f'<field index="5" term="x"/>{gbif}',
    )
    as_table(load(tmp_path), tmp_path).write_csv(tmp_path / "fetched.csv")
    for path in (tmp_path, tmp_path / "fetched.csv"):
        assert len(load(path, "license=CC0")) == 1


def test_an_inaturalist_export_says_nothing_of_its_photos_licences(tmp_path):
    links = ["https://example.org/1.jpg", "https://example.org/2.jpg"]
    export = pl.DataFrame({"id": [1, 2], "taxon_id": 7, "image_url": links, "license": "CC0"})
    with pytest.raises(KeyoutError, match=r"no licence for any photo.*record_license"):
        load(export, "license=CC0")
    assert "license" not in as_table(load(export), tmp_path).columns
    assert len(load(export, "record_license=CC0")) == 2
    assert len(load(export.with_columns(photo_license=pl.Series(["", "cc0"])), "license=CC0")) == 1
    own = photo(tmp_path / "own/fox/mine.jpg").parents[1]
    together = load([export, darwin_core(tmp_path / "dwc"), own], "license=CC0")
    assert [name[-5:] for name in together.images] == ["1.jpg", "e.jpg"]


def test_what_an_archive_has_beside_photos_with_records_is_counted(tmp_path):
    edit(darwin_core(tmp_path) / "m.txt", r"\Z", "z\t9.jpg\t\t\nb\tclip.mp4\t\t\nb\t\t\t\n")
    notes = " ".join(load(tmp_path).omissions)
    assert "1 sounds and documents are left out: call.mp3." in notes
    assert "1 photos belong to no record, and are left out: 9.jpg." in notes
    assert "1 records have no photo: d." in notes
    assert "1 media have no link" in notes


def test_a_name_of_a_rank_in_between_is_reported(tmp_path):
    edit(darwin_core(tmp_path) / "o.csv", "Percidae,family", "Percoidei,suborder")
    assert load(tmp_path).omissions[-1].endswith("only the ranks above them are used: Percoidei.")


def test_an_archive_s_quotes_mean_what_its_description_says(tmp_path):
    edit(darwin_core(tmp_path) / "m.txt", "CC0$", '"Big Pond')
    edit(tmp_path / "m.txt", "3.jpg\tStillImage\t", '3.jpg\tStillImage\tdepth 5"')
    assert load(tmp_path).cells["license"].to_list() == ['"Big Pond', "", 'depth 5"', ""]
    edit(tmp_path / "meta.xml", 'fieldsEnclosedBy=""', "")
    with pytest.raises(KeyoutError, match=r"m\.txt, row 2: a quote opens"):
        load(tmp_path)


def test_a_short_first_row_cuts_no_column_from_the_others(tmp_path):
    edit(darwin_core(tmp_path) / "o.csv", r"\A", "z,Esox\n")
    assert load(tmp_path).labels["family"][0] == "Salmonidae"


@pytest.mark.parametrize(
    ("table", "pattern", "new", "message"),
    [
        ("o.csv", "Salmo salar,", "Salmo salar L., 1758,species,x", "row 3 has 8 cells"),
        ("m.txt", "\t", ";", "as meta.xml describes"),
        ("m.txt", "link\ttype", "type\tidentifier", "as meta.xml describes"),
    ],
)
def test_cells_that_have_slipped_are_refused(tmp_path, table, pattern, new, message):
    edit(darwin_core(tmp_path) / table, pattern, new)
    with pytest.raises(KeyoutError, match=message):
        load(tmp_path)
