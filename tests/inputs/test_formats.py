"""Each format, on a small file made here from its specification."""

import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import ExifTags, Image

from keyout.errors import KeyoutError
from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.labels.targets import read_labels
from keyout.inputs.listing import as_table
from keyout.inputs.readers import read
from keyout.inputs.tables import limits
from keyout.media.photos import Photo, within
from keyout.media.sources import Absent
from keyout.options import InputOptions, TrainOptions
from tests.formats import BOXES, camtrap, coco, darwin_core, detections, photo, voc, zipped


def load(path, **input_options):
    return read_labelled(path, InputOptions(**input_options))


def lineages(dataset):
    target = read_labels(dataset, InputOptions(), TrainOptions()).targets[0]
    return [target.taxonomy.tips[tip] if tip >= 0 else None for tip in target.tips]


def colour(source):
    return np.asarray(Photo(source).pixels(within(8))).mean(axis=(0, 1)).argmax()


@pytest.fixture
def table(tmp_path):
    names = [photo(tmp_path / f"{n}.jpg").name for n in range(3)]
    columns = {"Label": ["001", "NA", "Ærø"], "n": [1.0, None, 2.5], "date": [date(2024, 3, 1)] * 3}
    return pl.DataFrame({"File": names} | columns)


def test_a_workbook_with_a_title_and_other_sheets_reads_as_its_table(table, tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("notes").write(0, 0, "Read me")
        table.write_excel(book, "survey", position="B3")
        book.get_worksheet_by_name("survey").write(0, 1, "Survey of 2024")
    table.write_parquet(tmp_path / "t.parquet")
    for name in ("t.xlsx", "t.parquet"):
        dataset = load(tmp_path / name, where=["date>=2024-03-01"])
        assert dataset.lineages == [("001",), ("NA",), ("Ærø",)]
        assert dataset.cells["n"].to_list() == ["1", "", "2.5"]
    assert load(tmp_path / "t.xlsx").where(0).endswith("row 4")

    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        table.write_excel(book, "spring")
        table.write_excel(book, "autumn")
    with pytest.raises(KeyoutError, match="spring, autumn"):
        load(tmp_path / "t.xlsx")


def test_parquet_may_hold_the_photos_themselves(tmp_path):
    content = photo(tmp_path / "a.jpg", "blue").read_bytes()
    pl.DataFrame({"image": [{"bytes": content, "path": "a"}], "label": [3]}).write_parquet(
        tmp_path / "t.parquet"
    )
    assert colour(load(tmp_path / "t.parquet").sources[0]) == 2


def test_zipped_and_split_folders_read_as_the_folders_do(tmp_path):
    for name in (
        "train/cat/1.jpg",
        "train/dog/1.jpg",
        "Valid/cat/1.jpg",
        "test/dog/2.jpg",
        "train/__MACOSX/._1.jpg",
    ):
        photo(tmp_path / "set" / name, "green")
    for dataset in (load(tmp_path / "set"), load(zipped(tmp_path / "set"))):
        found = sorted(
            zip([own.split for own in dataset.samples], dataset.labels["label"], strict=True)
        )
        assert found == [("test", "dog"), ("train", "cat"), ("train", "dog"), ("validation", "cat")]
        assert colour(dataset.sources[0]) == 1
    listed = pl.DataFrame({"image": dataset.images})
    assert read(listed, InputOptions()).sources == dataset.sources


@pytest.mark.parametrize("pack", [Path, zipped])
def test_an_archive_follows_its_own_description(tmp_path, pack):
    dataset = load(pack(darwin_core(tmp_path / "dwc")))
    assert [own.observation for own in dataset.samples] == ["a", "a", "b", "c"]
    assert lineages(dataset) == [
        *[("Animalia", "Salmonidae", "Salmo", "Salmo trutta")] * 2,
        ("Animalia", "Percidae", "", ""),
        ("Animalia", "Salmonidae", "Salmo", "Salmo salar"),
    ]
    assert dataset.cells["license"].to_list()[:2] == ["CC0", ""]
    assert dataset.cells["record_license"][1] == "CC-BY, mostly"
    assert not dataset.occasion
    assert dataset.sources[3] == Absent("the path leads out of the package")


@pytest.mark.parametrize("pack", [Path, zipped])
def test_camtrap_photos_take_their_own_label_or_their_event_s(tmp_path, pack):
    package = pack(camtrap(tmp_path / "dp"))
    assert [own.observation for own in read(package, InputOptions()).samples] == [
        "e1",
        "e1",
        "e1",
        "e2",
        "",
    ]
    dataset = load(package)
    fox, hare = ("Vulpes", "Vulpes vulpes"), ("Lepus", "Lepus europaeus")
    assert lineages(dataset) == [fox, hare, ("", "blank"), ("", "human"), None]
    assert set(dataset.cells["latitude"]) == {"51.5"}
    assert [colour(source) for source in load(package, crop=True).sources] == [2]


def test_coco_gives_a_row_a_photo_or_a_row_a_box(tmp_path):
    whole = load(coco(tmp_path))
    assert whole.lineages == [("",), ("fox",), ("empty",)]
    assert "1 photos show several species" in whole.notes[-2]
    assert whole.notes[-1].endswith("--crop: hare.")
    assert [own.occasion for own in whole.samples] == ["7", "7", "8"]
    boxes = load(coco(tmp_path), crop=True)
    assert [
        (colour(own), name) for own, (name,) in zip(boxes.sources, boxes.lineages, strict=True)
    ] == [(0, "fox"), (2, "hare")]
    assert "1 of 2 photos that are labelled as an animal have no box" in boxes.notes[-1]


def test_voc_gives_flags_with_the_difficult_left_blank_or_else_boxes(tmp_path):
    dataset = load(voc(tmp_path) / "Annotations")
    flags = read_labels(dataset, InputOptions(), TrainOptions()).traits.flags
    np.testing.assert_array_equal([flags["fox"], flags["hare"]], [[1, 0, 1], [1, 1, 0]])
    assert dataset.cells["owl"].to_list() == ["0", "", "0"]
    assert [own.split for own in dataset.samples] == ["train", "train", "validation"]
    boxes = load(voc(tmp_path), crop=True)
    assert [colour(source) for source in boxes.sources[:2]] == [0, 2]
    assert boxes.sources[0].box == tuple(BOXES[0])


def test_a_detector_s_boxes_go_to_the_right_photo_though_file_names_repeat(tmp_path):
    for name in ("a/1.jpg", "b/1.jpg", "b/2.jpg", "c/1.jpg"):
        photo(tmp_path / "photos" / name)
    boxes = detections(
        tmp_path,
        {
            "D:\\trap\\a\\1.jpg": [("1", 0.9, 1), ("1", 0.05, 0)],
            "b/1.jpg": [("2", 0.8, 0)],
            "b/2.jpg": [],
        },
    )
    dataset = read([tmp_path / "photos", boxes], InputOptions())
    assert [own.region.detected for own in dataset.samples] == ["", "human", "blank", ""]
    assert colour(dataset.sources[0]) == 2
    assert dataset.sources[3] == Absent("not in the detector's file")
    assert len(read(boxes, InputOptions(photos=tmp_path / "photos"))) == 3
    with pytest.raises(KeyoutError, match="no boxes"):
        read(tmp_path / "photos", InputOptions(crop=True))


def test_a_box_is_of_the_upright_photo(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.open(photo(tmp_path / "a.jpg")).rotate(90, expand=True).save(
        tmp_path / "a.jpg", exif=exif
    )
    assert (
        colour(read(detections(tmp_path, {"a.jpg": [("1", 1, 1)]}), InputOptions()).sources[0]) == 2
    )


def test_events_come_from_the_folder_and_the_gaps_in_time(tmp_path):
    for name, time in {
        "a/1": "00:00",
        "a/2": "02:00",
        "a/3": "00:50",
        "b/1": "00:01",
        "b/2": None,
    }.items():
        exif = Image.Exif()
        if time:
            exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = (
                f"2024:05:01 10:{time}"
            )
        photo(tmp_path / f"{name}.jpg", exif=exif)
    assert read(tmp_path, InputOptions(events=60)).observations.tolist() == [0, 1, 0, 2, 3]


def test_where_filters_by_text_number_and_licence(table, tmp_path):
    licences = ["http://creativecommons.org/licenses/by-nc/4.0/", "CC_BY_4_0", "CC-BY-NC"]
    table.with_columns(licence=pl.Series(licences)).write_csv(tmp_path / "t.csv")
    for where, kept in {
        "licence=cc-by-nc": "02",
        "LICENCE != CC-BY-NC": "1",
        "n>2": "2",
        "label=001,na": "01",
    }.items():
        assert "".join(name[0] for name in load(tmp_path / "t.csv", where=[where]).images) == kept
    for where, message in {
        "label=x": "holds",
        "stage=adult": "no column 'stage'",
        "adult": "no condition",
    }.items():
        with pytest.raises(KeyoutError, match=message):
            load(tmp_path / "t.csv", where=[where])


def test_a_later_label_replaces_an_earlier_one_for_the_whole_observation(table, tmp_path):
    table.with_columns(
        observation=pl.Series([1, 1, 2]), Label=pl.Series(["cat", "cat", "dog"])
    ).write_csv(tmp_path / "old.csv")
    (tmp_path / "later").mkdir()
    (tmp_path / "later/new.csv").write_text("image,label\n../1.jpg,lynx\n../2.jpg,\n")
    dataset = load([tmp_path / "old.csv", tmp_path / "later/new.csv"])
    assert dataset.lineages == [("lynx",), ("lynx",), ("dog",)]
    assert "replaces that of 1: 1.jpg (cat to lynx)" in dataset.notes[-1]


CHECKLIST = """taxonID\tparentNameUsageID\tacceptedNameUsageID\tscientificName\ttaxonRank
1\t\t\tAnimalia\tkingdom
2\t1\t\tSalmonidae\tfamily
3\t2\t\tOncorhynchus Suckley, 1861\tgenus
4\t3\t\tOncorhynchus mykiss (Walbaum, 1792)\tspecies
5\t\t4\tSalmo gairdneri Richardson, 1836\tspecies
6\t1\t\tSulidae\tfamily
7\t6\t\tMorus\tgenus
8\t\t\tPlantae\tkingdom
9\t8\t\tMorus\tgenus
"""
TABLE = """kingdom,family,genus,species,synonyms
Animalia,Salmonidae,Oncorhynchus,mykiss,Salmo gairdneri; Salmo irideus
Animalia,Sulidae,Morus,Morus\u00a0serrator,
Plantae,Moraceae,Morus,Morus alba,
"""


@pytest.mark.parametrize("content", [CHECKLIST, TABLE])
def test_a_taxonomy_supplies_higher_ranks_and_accepted_names(table, tmp_path, content):
    (tmp_path / "taxa.txt").write_text(content)
    table.with_columns(
        Label=pl.Series(["Salmo gairdneri", "Morus bassanus", "Esox lucius"])
    ).write_csv(tmp_path / "t.csv")
    dataset = load(tmp_path / "t.csv", taxonomy=tmp_path / "taxa.txt")
    assert lineages(dataset) == [
        ("Animalia", "Salmonidae", "Oncorhynchus", "Oncorhynchus mykiss"),
        ("Animalia", "Sulidae", "Morus", "Morus bassanus"),
        ("", "", "Esox", "Esox lucius"),
    ]
    assert "Salmo gairdneri as Oncorhynchus mykiss" in dataset.notes[1]
    assert "Esox lucius" in dataset.notes[2]


def test_what_is_past_a_limit_is_refused_from_its_size_alone(table, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("cat/1.jpg", bytes(70 << 20))
    with pytest.raises(KeyoutError, match="expands to over 200 times"):
        load(tmp_path / "a.zip")
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        table.write_excel(book, "one")
        book.get_worksheet_by_name("one").write("XFD1048576", "stray")
    table.write_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(limits, "MAX_CELLS", 10)
    for name in ("t.xlsx", "t.parquet"):
        with pytest.raises(KeyoutError, match="limit of 10 cells"):
            load(tmp_path / name)


def test_a_later_table_adds_what_a_folder_cannot_say(tmp_path):
    for name in ("p/Salmo trutta/1.jpg", "p/Salmo trutta/2.jpg", "p/3.jpg"):
        photo(tmp_path / name)
    (tmp_path / "t.csv").write_text("image,observation,video,split\np/Salmo trutta/1.jpg,7,v,test")
    (tmp_path / "r.csv").write_text(
        "image,species,reviewed_as\np/3.jpg,Esox lucius,group\np/Salmo trutta/2.jpg,Esox lucius,one"
    )
    dataset = load([tmp_path / name for name in ("p", "t.csv", "r.csv")])
    assert [(own.observation, own.occasion, own.split) for own in dataset.samples] == [
        ("", "", "picked"),
        ("7", "v", "test"),
        ("", "", ""),
    ]


def test_a_review_s_table_needs_none_of_the_other_inputs_options_and_mends_any_rank(tmp_path):
    photo(tmp_path / "p/1.jpg")
    (tmp_path / "t.csv").write_text("jpeg,family,species,site\n1.jpg,Percidae,Salmo trutta,a")
    (tmp_path / "r.csv").write_text(
        "image,family,species,reviewed_as\np/1.jpg,Salmonidae,Salmo trutta,one"
    )
    dataset = load(
        [tmp_path / "t.csv", tmp_path / "r.csv"], image="jpeg", group="site", photos=tmp_path / "p"
    )
    assert dataset.lineages == [("Salmonidae", "Salmo trutta")]


def test_cameras_that_number_their_photos_alike_are_never_mixed_up(tmp_path):
    files = [
        detections(photo(tmp_path / name / "1.jpg").parent, {"1.jpg": [("1", 1, box)]})
        for box, name in enumerate("ab")
    ]
    assert [colour(own) for own in read(files, InputOptions()).sources] == [0, 2]
    with pytest.raises(KeyoutError, match="has none of these photos"):
        read([tmp_path / "b", detections(tmp_path, {"a/1.jpg": []})], InputOptions())


def test_a_correction_finds_its_own_photo_box_and_row(tmp_path):
    for name in "ab":
        photo(tmp_path / name / "1.jpg")
        (tmp_path / name / "t.csv").write_text("image,label\n1.jpg,cat\n1.jpg,dog")
    tables, fixes = [tmp_path / name / "t.csv" for name in "ab"], tmp_path / "c.csv"
    fixes.write_text("image,proposed\n1.jpg,fox")
    with pytest.raises(KeyoutError, match="several inputs"):
        read_labelled(tables, InputOptions(), fixes)
    fixes.write_text("image,kind,proposed,current,path\n1.jpg,duplicate,remove,cat,b/1.jpg")
    assert read_labelled(tables, InputOptions(), fixes).lineages == [("cat",), ("dog",), ("dog",)]
    fixes.write_text("image,proposed,bboxX,bboxY,bboxWidth,bboxHeight\n0.jpg,owl,0.75,0.5,0.25,0.5")
    assert read_labelled(coco(tmp_path), InputOptions(crop=True), fixes).lineages == [
        ("fox",),
        ("owl",),
    ]


def test_a_table_s_own_boxes_survive_a_detector_s_and_a_listing(tmp_path):
    boxes = load(coco(tmp_path), crop=True)
    as_table(boxes, tmp_path).write_csv(tmp_path / "t.csv")
    again = load([tmp_path / "t.csv", detections(tmp_path, {"0.jpg": [("1", 1, 1)]})])
    assert (again.lineages, [own.box for own in again.sources]) == (
        boxes.lineages,
        list(map(tuple, BOXES)),
    )


def test_photos_of_an_event_with_several_occurrences_are_not_guessed_at(tmp_path):
    meta = (
        (darwin_core(tmp_path) / "meta.xml")
        .read_text()
        .replace("<core ", "<extension ")
        .replace("</core>", "</extension>")
    )
    core = '<core rowType="Event"><files><location>o.csv</location></files><id index="0"/></core>'
    (tmp_path / "meta.xml").write_text(meta.replace("</archive>", f"{core}</archive>"))
    (tmp_path / "o.csv").write_text("a,Salmo trutta\na,Esox lucius")
    with pytest.raises(KeyoutError, match="several occurrences"):
        load(tmp_path)


def test_a_zip_s_names_are_utf_8_though_it_does_not_say_so(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("XXglefin/1.jpg", "cod/1.jpg"):
            archive.writestr(name, b"")
    (tmp_path / "a.zip").write_bytes(
        (tmp_path / "a.zip").read_bytes().replace(b"XXg", "Ég".encode())
    )
    assert load(tmp_path / "a.zip").lineages == [("cod",), ("Églefin",)]
