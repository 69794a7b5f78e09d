"""Boxes from COCO Camera Traps, and from each program that runs MegaDetector."""

import json

import pytest
from PIL import ExifTags, Image

from keyout.inputs.labels.targets import read_labels
from keyout.inputs.readers import read
from keyout.media.sources import Absent
from keyout.options import InputOptions, TrainOptions
from tests.formats import BOXES, coco, detections, photo

SHARES, CORNERS = BOXES[1], [60, 20, 80, 40]
FOUND = {"a.jpg": [0], "b.jpg": [1], "c.jpg": []}
"""For each photo, its kinds of box, counted from 0: an animal, a person, and nothing."""


def megadetector(first=1, **more):
    images = [
        {
            "file": file,
            "detections": [{"category": str(k + first), "conf": 0.9, "bbox": SHARES} for k in own],
        }
        for file, own in FOUND.items()
    ]
    return {"images": images} | more


def speciesnet():
    whole = {"category": "0", "conf": 1.0, "bbox": [0, 0, 1, 1]}
    images = megadetector()["images"]
    return {
        "predictions": [
            {"filepath": i["file"], "detections": [whole, *i["detections"]]} for i in images
        ]
    }


def pytorch_wildlife(prefix, categories):
    annotations = [
        {
            "img_id": file,
            "bbox": [CORNERS] * len(own),
            f"{prefix}category": own,
            f"{prefix}confidence": [0.9] * len(own),
        }
        for file, own in FOUND.items()
    ]
    return {"annotations": annotations, f"{prefix}categories": categories}


def command_line():
    kinds = ("animal", "person")
    return [
        {
            "file": file,
            "detections": [{"category": kinds[k], "confidence": 0.9, "bbox": CORNERS} for k in own],
        }
        for file, own in FOUND.items()
    ]


def saved(path, document):
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize(
    "document",
    [
        megadetector(),
        megadetector(0, detection_categories={"0": "Animal", "1": "Human"}),
        megadetector(0, detection_categories=None),
        speciesnet(),
        pytorch_wildlife("", None),
        pytorch_wildlife("det_", {"0": "animal", "1": "person"}),
        command_line(),
    ],
)
def test_every_program_s_layout_gives_the_same_boxes(tmp_path, document):
    for name in FOUND:
        photo(tmp_path / "photos" / name)
    dataset = read([tmp_path / "photos", saved(tmp_path / "found.json", document)], InputOptions())
    assert [own.region.detected for own in dataset.samples] == ["", "human", "blank"]
    assert dataset.sources[0].box == tuple(SHARES)


def test_a_category_that_the_file_does_not_list_is_no_detection_and_is_counted(tmp_path):
    photo(tmp_path / "a.jpg")
    dataset = read(detections(tmp_path, {"a.jpg": [("4", 0.9, 0), ("1", 0.9, 1)]}), InputOptions())
    assert [source.box for source in dataset.sources] == [tuple(BOXES[1])]
    assert "1 boxes count as no detection" in dataset.omissions[-1]


@pytest.mark.parametrize("with_folder", [False, True])
def test_of_several_files_for_one_folder_the_last_word_on_a_photo_stands(tmp_path, with_folder):
    for name in FOUND:
        photo(tmp_path / "site" / name)
    first = megadetector()
    first["images"][2] = {"file": "c.jpg", "failure": "Failure image access"}
    again = [
        {"file": "D:\\site\\a.jpg", "detections": []},
        {"file": "D:\\site\\b.jpg", "failure": "Failure image access"},
        {"file": "D:\\site\\c.jpg", "detections": [{"category": 3, "conf": 1, "bbox": SHARES}]},
    ]
    files = [
        saved(tmp_path / "site/1.json", first),
        saved(tmp_path / "site/2.json", {"images": again}),
    ]
    dataset = read([tmp_path / "site"] * with_folder + files, InputOptions())
    assert [own.region.detected for own in dataset.samples] == ["blank", "human", "vehicle"]


def test_detections_of_other_photos_are_counted(tmp_path):
    photo(tmp_path / "photos/a.jpg")
    dataset = read(
        [tmp_path / "photos", saved(tmp_path / "md.json", megadetector())], InputOptions()
    )
    assert dataset.omissions[-1].endswith("2 of its files are not among the photos: b.jpg, c.jpg.")


def test_boxes_in_a_file_with_no_sizes_are_measured_against_the_upright_photo(tmp_path):
    document = json.loads(coco(tmp_path).read_text())
    for image in document["images"]:
        del image["width"], image["height"]
    document["annotations"][1]["bbox"] = [0, 0, 5, 5]
    (tmp_path / "1.jpg").write_bytes(b"")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.open(tmp_path / "0.jpg").rotate(90, expand=True).save(tmp_path / "0.jpg", exif=exif)
    dataset = read(saved(tmp_path / "coco.json", document), InputOptions(crop=True))
    assert [list(source.box) for source in dataset.sources[:2]] == list(BOXES)
    assert dataset.sources[2] == Absent("the file is empty")


@pytest.mark.parametrize(
    ("names", "found"),
    [
        (
            ["panthera onca", "puma_concolor"],
            [("Panthera", "Panthera onca"), ("Puma", "Puma concolor")],
        ),
        (["gray_wolf", "red deer"], [("gray_wolf",), ("red deer",)]),
    ],
)
def test_lower_case_categories_bring_their_genus_only_if_latin(tmp_path, names, found):
    document = json.loads(coco(tmp_path).read_text())
    document["categories"] = [{"id": n, "name": name} for n, name in enumerate(["empty", *names])]
    document["annotations"] = [{"image_id": f"i{n}", "category_id": n} for n in (0, 1, 2, 2_000)]
    dataset = read(saved(tmp_path / "coco.json", document), InputOptions())
    target = read_labels(dataset, InputOptions(), TrainOptions()).targets[0]
    assert [target.taxonomy.tips[tip] for tip in target.tips[1:]] == found
    assert "1 annotations of images that it does not list" in dataset.omissions[0]
