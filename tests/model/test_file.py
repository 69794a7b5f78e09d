import copy
import json
import shutil
import zipfile

import pytest

import keyout
from keyout import KeyoutError


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


def test_the_same_data_gives_the_same_file(drawings, model_file, tmp_path):
    keyout.train(drawings).save(tmp_path / "again.keyout")
    assert (tmp_path / "again.keyout").read_bytes() == model_file.read_bytes()


def test_a_loaded_model_saves_unchanged(model, model_file, tmp_path):
    model.save(tmp_path / "copy.keyout")
    assert (tmp_path / "copy.keyout").read_bytes() == model_file.read_bytes()


def test_the_file_holds_no_pickle_and_no_path(model_file, drawings):
    with zipfile.ZipFile(model_file) as archive:
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"json", "onnx", "npy"}
        assert not any(drawings.name.encode() in archive.read(name) for name in archive.namelist())


def test_identifying_needs_no_pytorch_no_hub_and_no_main_guard(python, model_file, fresh, tmp_path):
    script = (
        "import sys, keyout;"
        "print(keyout.load(sys.argv[1]).identify(sys.argv[2])['best_family'][0]);"
        "heavy = {'torch', 'transformers', 'huggingface_hub', 'sklearn', 'scipy'};"
        "print(sorted(heavy & set(sys.modules)))"
    )
    done = python("-c", script, model_file, fresh["image"][0], KEYOUT_CACHE=str(tmp_path))
    assert done.stdout.splitlines() == [fresh["family"][0], "[]"]


def test_a_model_that_has_been_used_can_be_copied(model, fresh):
    answers = model.identify(fresh[:2])
    assert copy.deepcopy(model).identify(fresh[:2]).equals(answers)


def test_telemetry_is_off_before_any_library_that_has_it_loads(python):
    script = (
        "import os, sys, keyout;"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    assert python("-c", script, ORT_DISABLE_TELEMETRY="0").stdout.split() == ["1", "False"]


@pytest.mark.parametrize("damage", ["cut", "flipped", "text"])
def test_a_damaged_file_is_refused(model_file, tmp_path, damage):
    content = bytearray(model_file.read_bytes())
    content[len(content) // 2] ^= 1
    path = tmp_path / "bad.keyout"
    path.write_bytes({"cut": content[:-5000], "flipped": content, "text": b"hello"}[damage])
    with pytest.raises(KeyoutError, match="damaged"):
        keyout.load(path)


def test_a_graph_that_does_not_load_is_refused(model_file, fresh, tmp_path):
    path = rewritten(model_file, tmp_path / "m", lambda n, c: c[:99] if n == "head.onnx" else c)
    with pytest.raises(KeyoutError, match="damaged"):
        keyout.identify(path, fresh.head(1))


def test_a_file_from_a_newer_version_asks_for_an_upgrade(model_file, tmp_path):
    def newer(name, content):
        return json.dumps({"format": 99}) if name == "manifest.json" else content

    with pytest.raises(KeyoutError, match=r"newer Keyout.*Upgrade"):
        keyout.load(rewritten(model_file, tmp_path / "new.keyout", newer))


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), KeyoutError)],
)
def test_an_interrupted_save_leaves_the_previous_file_whole(
    model, model_file, tmp_path, monkeypatch, fault, raised
):
    path = shutil.copy(model_file, tmp_path / "fish.keyout")

    def fail(*_):
        raise fault

    monkeypatch.setattr(zipfile.ZipFile, "writestr", fail)
    with pytest.raises(raised):
        model.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == model_file.read_bytes()
