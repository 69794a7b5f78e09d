import re

import pytest
from PIL import Image

from keyout.api.identify import identifying
from keyout.errors import KeyoutError
from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.labels.targets import read_labels
from keyout.inputs.readers import read
from keyout.options import InputOptions, TrainOptions

FISH = ["Esox lucius", "Salmo salar", "Salmo trutta"]
MAMMALS = ["badger", "deer", "fox"]
RARE = ["genet", "potto", "serval"]
"""Animals that the vocabulary lacks."""


def crossed(uppers, lowers):
    return [f"{upper}/{lower}" for upper in uppers for lower in lowers]


def lay_out(root, folders, ending="jpg"):
    for number, folder in enumerate(folders):
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / f"{number}.{ending}").touch()
    return root


def classes(root, *ranks):
    input_options = InputOptions(ranks=ranks)
    taxonomy = (
        read_labels(read_labelled(root, input_options), input_options, TrainOptions())
        .targets[0]
        .taxonomy
    )
    return sorted(taxonomy.names[-1])


def test_sites_under_classes_are_occasions_that_the_classes_share(tmp_path):
    others = ["hare", "otter", "stoat"]
    lay_out(
        tmp_path, crossed(MAMMALS, ["Site A", "Site B"]) + crossed(others, ["Site C", "Site D"])
    )
    assert classes(tmp_path) == MAMMALS + others
    dataset = read_labelled(tmp_path, InputOptions())
    assert {own.occasion for own in dataset.samples} == {
        "Site A",
        "Site B",
        "Site C",
        "Site D",
    }


@pytest.mark.parametrize(
    ("folders", "roles", "expected"),
    [
        (crossed(MAMMALS, ["DCIM/100RECNX", "DCIM/101RECNX"]), "label", MAMMALS),
        (crossed(RARE, ["100MEDIA", "100_BTCF"]), "label", RARE),
        (crossed(RARE, ["Kibale/DCIM/100RECNX", "Bwindi/DCIM/100EK113"]), "label,deployment", RARE),
        (
            crossed(["Kibale/DCIM/100RECNX", "Bwindi/DCIM/100RECNX"], MAMMALS),
            "deployment,label",
            MAMMALS,
        ),
        (crossed(MAMMALS, ["Oakwood", "Riverside"]), "label,site", MAMMALS),
        (crossed(["Oakwood", "Riverside"], MAMMALS), "site,label", MAMMALS),
        (crossed(MAMMALS, ["Laguna seca", "Ribera alta"]), "label,site", MAMMALS),
        (["fox/1", "hare/1", "from Anna/fox/1"], "skip,label,subfolder", ["fox", "hare"]),
        (crossed(["K1", "K2"], MAMMALS), "site,label", MAMMALS),
        (crossed(MAMMALS, ["K1", "K2"]), "label,site", MAMMALS),
        (crossed(RARE, ["cam01", "cam02"]), "label,site", RARE),
        ([f"{name}/Site {n}" for n, name in enumerate(RARE)], "label,site", RARE),
        (crossed(RARE, ["2024-05-01", "3 June 2024"]), "label,day", RARE),
        (crossed(["2023", "2024"], crossed(RARE, ["North", "South"])), "day,label,site", RARE),
        (crossed(RARE, ["specimen 1", "specimen 2"]), "label,subfolder", RARE),
        (crossed(["001", "002"], ["Site A", "Site B"]), "label,site", ["001", "002"]),
        ([*MAMMALS, "fox/best", "fox/best", "fox/best"], "label,subfolder", MAMMALS),
        ([*RARE, *RARE, "potto/from Anna"], "label,subfolder", RARE),
        (crossed(["images"], RARE), "skip,label", RARE),
        (crossed(["Site A", "Site B/cam 1"], RARE), "site,site2,label", RARE),
        (["birds/robin", "birds/wren", "mammals/fox"], "group,label", ["fox", "robin", "wren"]),
        (["male", "female"], "label", ["female", "male"]),
        (crossed(["SiteA", "SiteB"], FISH), "site,species", FISH),
        (crossed(["SiteA"], FISH), "site,species", FISH),
        (crossed(["Alaska", "Corsica"], FISH), "site,species", FISH),
        (crossed(FISH, ["Tweed", "Spey"]), "species,site", FISH),
        (crossed(FISH, ["male", "female"]), "species,subfolder", FISH),
        (["Esox/Esox lucius", *crossed(["Salmo"], FISH[1:])], "genus,species", FISH),
        (
            ["Esocidae/Esox lucius", "Salmo/Salmo salar", "Salmonidae/Salmo/Salmo trutta/old"],
            "family,genus,species,subfolder",
            FISH,
        ),
        (["Esox/lucius", "Salmo/trutta"], "genus,species", ["lucius", "trutta"]),
        (["Esocidae/Esox", "Salmonidae/Salmo"], "family,genus", ["Esox", "Salmo"]),
        (["Esocidae/pike", "Salmonidae/brown trout"], "family,species", ["brown trout", "pike"]),
        (
            ["Aves/Sulidae/Morus/Morus bassanus", "Magnoliopsida/Moraceae/Morus/Morus alba"],
            "class,family,genus,species",
            ["Morus alba", "Morus bassanus"],
        ),
        (
            ["Labridae/Scarus/Scarus niger", "Scaridae/Scarus/Scarus dubius"],
            "family,genus,species",
            ["Scarus dubius", "Scarus niger"],
        ),
    ],
)
def test_folders_give_the_classes_that_a_person_sees(tmp_path, folders, roles, expected):
    lay_out(tmp_path, folders)
    assert read_labelled(tmp_path, InputOptions()).cells.columns == roles.split(",")
    assert classes(tmp_path) == classes(tmp_path, *roles.split(",")) == expected


@pytest.mark.parametrize(
    ("folders", "counts"),
    [
        (["fox/Oakwood", "fox/Riverside", "badger/Hilltop"], {2, 3}),
        (crossed(RARE, ["Kibale", "Bwindi"]), {2, 3}),
        (crossed(RARE, ["Laguna seca", "Ribera alta"]), {2, 3}),
        (["Tweed/Esox lucius", "Spey/Salmo trutta"], {2}),
        (["Anatidae/Gadwall", "Anatidae/Wigeon", "Laridae/Kittiwake"], {2, 3}),
        (["fox", "badger", "deer/red deer", "deer/roe deer"], {2, 3, 4}),
    ],
)
def test_open_readings_are_shown_and_each_can_be_chosen(tmp_path, folders, counts):
    lay_out(tmp_path, folders)
    with pytest.raises(KeyoutError, match="can be read in") as refusal:
        read_labelled(tmp_path, InputOptions())
    offered = re.findall(r"--ranks (\S+) gives (\d+)", str(refusal.value))
    assert len(offered) > 1
    assert {int(count) for _, count in offered} == counts
    for ranks, count in offered:
        assert len(classes(tmp_path, *ranks.split(","))) == int(count)
    assert len(read(tmp_path, InputOptions())) == len(folders)


def test_named_ranks_never_move_photos_to_another_class(tmp_path):
    lay_out(tmp_path, crossed(MAMMALS, ["Site A", "Site B"]))
    assert len(classes(tmp_path, "genus", "species")) == 6


def test_one_class_at_several_sites_is_one_class(tmp_path):
    lay_out(tmp_path, crossed(["fox"], ["Site A", "Site B"]))
    with pytest.raises(KeyoutError, match="Every photo is labelled fox"):
        classes(tmp_path)
    with pytest.raises(KeyoutError, match="no labels"):
        classes(tmp_path / "fox")


def test_a_card_to_identify_has_its_deployment_and_is_never_refused(tmp_path):
    lay_out(tmp_path, crossed(["North/cam1", "South/cam1"], ["DCIM/100RECNX", "DCIM/101RECNX"]))
    assert {own.occasion for own in read(tmp_path, InputOptions()).samples} == {
        "North/cam1",
        "South/cam1",
    }
    assert len(read(tmp_path / "North/cam1", InputOptions(ranks=("a", "b", "c")))) == 2


def test_identify_warns_of_the_files_that_it_passed_over(small_model, tmp_path):
    Image.new("RGB", (32, 32)).save(tmp_path / "a.png")
    (tmp_path / "b.WAV").touch()
    with identifying(small_model, tmp_path, None, False, {}) as identified:
        assert "1 other file (.wav)" in identified.warnings[0]


def test_levels_can_be_skipped_and_those_left_unnamed_are_kept(tmp_path):
    lay_out(tmp_path, crossed(["x/y"], crossed(RARE, ["Site A", "Site B"])))
    dataset = read_labelled(tmp_path, InputOptions(ranks=("skip", "skip2", "label")))
    assert (dataset.ranks, dataset.occasion) == (("label",), "site")


def test_raw_files_and_others_are_counted_and_a_lost_class_is_named(tmp_path):
    lay_out(tmp_path, MAMMALS)
    lay_out(tmp_path, ["otter/Site A", "otter/Site B"], "NEF")
    lay_out(tmp_path, ["fox"], "txt")
    (note,) = read(tmp_path, InputOptions()).omissions
    assert "2 RAW files (.nef), 1 other file (.txt). That leaves no photo in otter." in note
    with pytest.raises(KeyoutError, match="only 2 RAW files"):
        read(tmp_path / "otter", InputOptions())


@pytest.mark.parametrize("name", ["birds.keyout", "notes.pdf", "birds", "0001.CR2"])
@pytest.mark.parametrize("labelled", [True, False])
def test_an_input_that_is_no_photo_or_table_gets_a_message(tmp_path, name, labelled):
    (tmp_path / name).write_bytes(b"PK not a photo")
    with pytest.raises(KeyoutError, match=name):
        read(
            [tmp_path / name, lay_out(tmp_path / "week2", MAMMALS)],
            InputOptions(),
            labelled=labelled,
        )


def test_a_wildcard_may_catch_a_stray_file_and_a_photo_with_no_ending(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "photo", "PNG")
    (tmp_path / "photo.xmp").write_text("<xmp/>")
    assert len(read(tmp_path / "*", InputOptions())) == 2
