"""Sorting into a folder that has been sorted into before."""

import shutil
from pathlib import Path

import pytest

from keyout import KeyoutError
from keyout.inputs.dataset import Dataset
from keyout.inputs.sample import Sample
from keyout.outputs.sorting import check_sorting, sort_into


@pytest.fixture(params=["links", "copies"])
def sort(request, tmp_path, monkeypatch):
    """Sort photos of a card under these answers. Gives what the folder then holds."""
    if request.param == "copies":
        monkeypatch.setattr(Path, "hardlink_to", lambda *_: Path("no-such-file").stat())
    monkeypatch.setenv("KEYOUT_STATE", str(tmp_path / "state"))

    def run(*answers, folder="sorted"):
        paths = [tmp_path / "card" / name for name, _ in answers]
        for path, (name, _) in zip(paths, answers, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(name)
        sources, home = list(map(str, paths)), tmp_path / folder
        check_sorting(home, sources)
        said = [{"answer": answer} for _, answer in answers]
        sort_into(home, said, Dataset([Sample(own, own, "card") for own in sources]))
        files = (path for path in home.rglob("*") if path.is_file())
        return {path.relative_to(home).as_posix(): path.read_text() for path in files}

    return run


def test_a_photo_whose_answer_changes_leaves_its_old_folder(sort, tmp_path):
    sort(("a/1.jpg", "unknown"), ("b/1.jpg", "unknown"), ("2.jpg", "fox"))
    for _ in range(2):
        found = sort(("a/1.jpg", "hare"), ("b/1.jpg", "hare"))
        assert found == {"hare/1.jpg": "a/1.jpg", "hare/1 (2).jpg": "b/1.jpg", "fox/2.jpg": "2.jpg"}
    assert not (tmp_path / "sorted/unknown").exists()


def test_it_does_so_in_a_copy_of_the_folder_too(sort, tmp_path):
    sort(("1.jpg", "unknown"))
    shutil.copytree(tmp_path / "sorted", tmp_path / "copy")
    assert sort(("1.jpg", "fox"), folder="copy") == {"fox/1.jpg": "1.jpg"}


def test_what_the_user_moved_renamed_edited_or_added_stays(sort, tmp_path, capsys):
    names = [f"{number}.jpg" for number in range(4)]
    sort(*((name, "otter") for name in names))
    sort(*((name, "fox") for name in names))
    (tmp_path / "sorted/otter").mkdir()
    fox = tmp_path / "sorted/fox"
    (fox / "0.jpg").rename(tmp_path / "sorted/otter/0.jpg")
    (fox / "1.jpg").rename(fox / "best.jpg")
    (fox / "2.jpg").unlink()
    (fox / "2.jpg").write_text("brightened")
    (fox / "notes.txt").write_text("mine")
    assert sort(*((name, "hare") for name in names)) == {
        "otter/0.jpg": "0.jpg",
        "fox/best.jpg": "1.jpg",
        "fox/2.jpg": "brightened",
        "fox/notes.txt": "mine",
        "hare/3.jpg": "3.jpg",
    }
    assert "3 photos are not under their answer" in capsys.readouterr().err


def test_a_file_of_the_users_with_a_photos_name_is_not_taken_for_it(sort, tmp_path):
    sort(("1.jpg", "fox"), folder="last-year/sorted")
    (tmp_path / "sorted/fox").mkdir(parents=True)
    (tmp_path / "sorted/fox/1.jpg").write_text("mine")
    assert sort(("1.jpg", "fox")) == {"fox/1.jpg": "mine", "fox/1 (2).jpg": "1.jpg"}


def test_a_photo_with_boxes_of_two_species_is_under_each_once(sort):
    for _ in range(2):
        found = sort(("1.jpg", "fox"), ("1.jpg", "fox"), ("1.jpg", "hare"))
        assert found == {"fox/1.jpg": "1.jpg", "hare/1.jpg": "1.jpg"}


def test_sorted_photos_are_not_sorted_into_the_same_folder(sort, tmp_path):
    sort(("1.jpg", "unknown"))
    with pytest.raises(KeyoutError, match="twice"):
        check_sorting(tmp_path / "sorted", [str(tmp_path / "sorted/unknown")])
