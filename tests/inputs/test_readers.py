import unicodedata

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from keyout.errors import KeyoutError
from keyout.inputs.readers import read
from keyout.options import InputOptions

CLEAN = "image,genus,species\na.jpg,Salmo,Salmo trutta\nb.jpg,Esox,Gädda\n"


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.fixture
def table(tmp_path):
    touch(tmp_path, "a.jpg", "b.jpg")

    def write(text, encoding="utf-8", **input_options):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return read(tmp_path / "labels.csv", InputOptions(**input_options))

    return write


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", ";").replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "utf-8"),
        ("Survey, spring 2024\n\n" + CLEAN.replace("\nb", "\n,,\nb"), "utf-8"),
        (CLEAN.replace("image,genus,species", " File Name ,GENUS,Species"), "utf-8"),
        (CLEAN.replace("\n", ",,\n"), "utf-8"),
    ],
)
def test_a_table_as_spreadsheets_save_it_reads_like_the_clean_one(table, text, encoding):
    dataset = table(text, encoding)
    assert dataset.images == ["a.jpg", "b.jpg"]
    assert dataset.ranks == ("genus", "species")
    assert dataset.lineages == [("Salmo", "Salmo trutta"), ("Esox", "Gädda")]


@pytest.mark.parametrize(
    ("text", "input_options", "message"),
    [
        ("name,species\na.jpg,x\n", {}, "--image.*name, species"),
        (CLEAN, {"ranks": ("family",)}, "no column 'family' for --ranks"),
        ("image,species\nc.jpg,x\n", {}, "'c.jpg'.*--photos"),
        ("image,species\n\na.jpg,Salmo trutta L., 1758\n", {}, "row 3 has 3 cells"),
        ('image,species\na.jpg,"x\nb.jpg,y\n', {}, "row 2.*quotes"),
        ("image,species,Species\na.jpg,x,y\n", {}, "several columns named 'species'"),
        ("image,species\n", {}, "no rows"),
        ("", {}, "empty"),
    ],
)
def test_a_table_that_cannot_be_used_names_the_cause(table, text, input_options, message):
    with pytest.raises(KeyoutError, match=message):
        table(text, **input_options)


def test_paths_from_another_system_are_found(table, tmp_path):
    decomposed = unicodedata.normalize("NFD", "öring")
    touch(tmp_path, f"fish/{decomposed}.JPG")
    dataset = table("image\nfish\\öring.jpg\nC:\\Users\\x\\fish\\öring.JPG\n/no/such/a.jpg\n")
    found = [tmp_path / f"fish/{decomposed}.JPG"] * 2 + [tmp_path / "a.jpg"]
    assert all(path.samefile(source) for path, source in zip(found, dataset.sources, strict=True))


def test_observations_and_occasions_are_found_by_their_usual_names(table):
    dataset = table("image,label,observation,Video\na.jpg,x,7,v\nb.jpg,x,,v\na.jpg,x,7,v\n")
    assert dataset.observations.tolist() == [0, 1, 0]
    assert dataset.occasion == "Video"


def test_clutter_is_never_a_class_or_a_photo(tmp_path):
    clutter = ".DS_Store", "cod/._a.jpg", "cod/Thumbs.db", "__MACOSX/cod/a.jpg", "cod/@eaDir/a.jpg"
    touch(tmp_path, "cod/a.JPG", "eel/b.png", ".ipynb_checkpoints/c.jpg", "notes.txt", *clutter)
    dataset = read(tmp_path, InputOptions())
    assert (dataset.ranks, dataset.lineages) == (("label",), [("cod",), ("eel",)])


def test_folder_levels_are_ranks_and_a_shallow_photo_is_labelled_partly(tmp_path):
    touch(tmp_path, "Salmonidae/Salmo trutta/a.jpg", "Salmonidae/b.jpg")
    dataset = read(tmp_path, InputOptions())
    assert dataset.ranks == ("family", "species")
    assert dataset.lineages == [("Salmonidae", "Salmo trutta"), ("Salmonidae", "")]


def test_observation_folders_of_one_name_in_two_classes_stay_apart(tmp_path):
    touch(tmp_path, "cod/1/a.jpg", "cod/1/b.jpg", "eel/1/a.jpg")
    dataset = read(tmp_path, InputOptions(ranks=("label", "observation")))
    assert (dataset.ranks, dataset.observations.tolist()) == (("label",), [0, 0, 1])


def test_wildcards_are_expanded_without_a_shell(tmp_path):
    touch(tmp_path, "b.jpg", "a.jpg", "c.png")
    assert read(str(tmp_path / "*.jpg"), InputOptions()).sources == [
        str(tmp_path / n) for n in ("a.jpg", "b.jpg")
    ]


def test_a_pandas_frame_keeps_whole_numbers_and_gaps():
    frame = pd.DataFrame({"image": [Image.new("RGB", (2, 2))] * 3, "label": [1, None, 2]})
    assert read(frame, InputOptions()).lineages == [("1",), ("",), ("2",)]


def test_arrays_of_any_usual_kind_are_photos():
    stack = np.full((2, 4, 4, 3), 255, np.uint8)
    dataset = read([stack, np.ones((4, 4))], InputOptions())
    assert dataset.images == ["0", "1", "2"]
    assert all(np.all(np.asarray(source) == 255) for source in dataset.sources)


def test_two_paths_are_never_taken_for_one_file(table):
    with pytest.raises(KeyoutError, match="could be"):
        table("image\n/no/site1/a.jpg\n/no/site2/a.jpg\n")


def test_each_input_numbers_its_own_observations_and_na_is_none():
    frame = pd.DataFrame({"image": [b"x"] * 4, "observation": ["1", "1", "NA", "NA"]})
    assert read([frame, frame], InputOptions()).observations.tolist() == [0, 0, 1, 2, 3, 3, 4, 5]


def test_a_label_column_joins_a_species_column():
    frames = [pd.DataFrame({"image": [b"x"], name: ["cod"]}) for name in ("label", "species")]
    assert read(frames, InputOptions()).lineages == [("cod",), ("cod",)]


def test_a_folder_under_a_species_is_no_rank(tmp_path):
    touch(tmp_path, "Salmo trutta/a.jpg", "Esox lucius/old/a.jpg")
    dataset = read(tmp_path, InputOptions())
    assert (dataset.ranks, dataset.occasion) == (("species",), "subfolder")


def test_a_dropped_row_leaves_its_label_with_its_observation():
    columns = {"image": [b"x"] * 3, "observation": [1, 1, 2], "label": ["cod", None, None]}
    assert read(pd.DataFrame(columns), InputOptions()).select(np.array([1, 2])).lineages == [
        ("cod",),
        ("",),
    ]
