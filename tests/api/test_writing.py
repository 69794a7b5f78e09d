"""What a command may replace, and what a killed one leaves behind."""

import ast
import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import keyout
from keyout import KeyoutError
from keyout.cli import data_commands, field_commands, model_commands
from keyout.files import Writer, drafting, remove_drafts, replacing
from tests import formats

NOWHERE = "no-such-photos"
FILES = [
    ("train", "m.keyout", "m.keyout"),
    ("train", "m.keyout", "m.html"),
    ("demo", "m.keyout", "m.html"),
    ("identify", "a.csv", "a.csv"),
    ("identify", "a.json", "a.json"),
    ("evaluate", "e.html", "e.html"),
    ("calibrate", "c.keyout", "c.keyout"),
    ("compare", "c.html", "c.csv"),
    ("compare", "c.csv", "c.html"),
    ("audit", "a.csv", "a.csv"),
    ("audit", "a.csv", "a.html"),
    ("explain", "e.html", "e.html"),
    ("split", "splits", "splits/val_split.csv"),
    ("split", "splits", "splits/label_mappings.json"),
    ("fetch", "got", "got/fetched.csv"),
    ("fetch", "got", "got/failed.csv"),
    ("export", "out", "out/model.json"),
    ("serve", "r.csv", "r.csv"),
    ("label", "r.csv", "r.csv"),
    ("label", "r.csv", "r.keyout"),
    ("label", "r.csv", "r-answers.csv"),
    ("suggest", "s.csv", "s.csv"),
    ("count", "c.csv", "c.csv"),
    ("count", "c.csv", "c.html"),
]


def write(path, content=b"answers", command="identify", **given):
    with Writer(command, **given).claim(path).open() as stream:
        stream.write(content)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize(("command", "output", "theirs"), FILES)
def test_the_users_own_file_is_refused_before_any_photo_is_read(
    command, output, theirs, small_model, tmp_path, run, capsys
):
    (tmp_path / theirs).parent.mkdir(exist_ok=True)
    (tmp_path / theirs).write_text("name,count\nmine,1\n")
    arguments = {
        "demo": [],
        "export": [small_model],
        "serve": [small_model, "--port", 0, "--review", NOWHERE],
        "suggest": [NOWHERE, "--count", 5],
        "label": [NOWHERE, "--port", 0],
    }.get(command, [NOWHERE])
    if command in ("identify", "evaluate", "calibrate", "explain", "count"):
        arguments = [small_model, NOWHERE]
    with pytest.raises(SystemExit):
        run(command, *arguments, "-o", tmp_path / output)
    assert f"{tmp_path / theirs} is there already" in capsys.readouterr().err
    assert contents(tmp_path) == {theirs: b"name,count\nmine,1\n"}
    if NOWHERE in arguments:
        with pytest.raises(SystemExit):
            run(command, *arguments, "-o", tmp_path / output, "--overwrite")
        assert "does not exist" in capsys.readouterr().err


def test_every_command_that_has_an_output_is_tried_above_and_can_overwrite():
    writers = {
        name: inspect.signature(function).parameters
        for module in (data_commands, field_commands, model_commands)
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if "output" in inspect.signature(function).parameters
    }
    assert set(writers) == {command for command, *_ in FILES}
    for name, parameters in writers.items():
        assert "overwrite" in parameters
        assert "overwrite" in inspect.signature(getattr(keyout, name)).parameters


def test_no_module_that_writes_for_the_user_goes_round_the_rule():
    """Each exception writes only drafts, or files under a name that was free."""
    exceptions = {
        ("api/export.py", "write_bytes"),
        ("exporting/runtime.py", "replacing"),
        ("output/sorting.py", "replacing"),
    }
    unchecked = {"replacing", "write_bytes", "write_text", "write_parquet", "copyfile", "copy2"}
    source, found = Path(keyout.__file__).parent, set()
    for package in ("api", "cli", "exporting", "output", "report", "web"):
        for path in (source / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Call):
                    name = ast.unparse(node.func).rpartition(".")[2]
                    modes = {getattr(own, "value", None) for own in node.args}
                    if name in unchecked or (name == "open" and modes & {"w", "wb", "a", "ab"}):
                        found.add((path.relative_to(source).as_posix(), name))
    assert found <= exceptions


def test_a_rerun_replaces_its_own_file_wherever_the_folder_and_the_cache_are(tmp_path, monkeypatch):
    write(tmp_path / "a/out.csv", b"first")
    shutil.copytree(tmp_path / "a", tmp_path / "copy", copy_function=shutil.copyfile)
    (tmp_path / "a").rename(tmp_path / "moved")
    monkeypatch.setenv("KEYOUT_CACHE", str(tmp_path / "other-cache"))
    for folder in ("moved", "copy"):
        write(tmp_path / folder / "out.csv", b"second")
        assert contents(tmp_path / folder) == {"out.csv": b"second"}


def test_an_edited_file_a_renamed_one_and_another_commands_take_overwrite(tmp_path):
    for name in ("edited.csv", "old.csv"):
        write(tmp_path / name)
    (tmp_path / "edited.csv").write_bytes(b"answerS")
    (tmp_path / "old.csv").rename(tmp_path / "kept.csv")
    write(tmp_path / "audit.csv", command="audit")
    reasons = {"edited.csv": "changed", "kept.csv": "changed", "audit.csv": "by keyout audit"}
    for name, reason in reasons.items():
        with pytest.raises(KeyoutError, match=f"{reason}.*--overwrite"):
            write(tmp_path / name, b"new")
        write(tmp_path / name, b"new", overwrite=True)
    assert contents(tmp_path) == dict.fromkeys(reasons, b"new")


def test_an_empty_file_such_as_mktemp_makes_is_filled(tmp_path):
    (tmp_path / "out.csv").touch()
    write(tmp_path / "out.csv")
    assert contents(tmp_path) == {"out.csv": b"answers"}


def test_not_even_overwrite_replaces_an_input_or_a_photo(tmp_path):
    write(tmp_path / "answers.csv")
    (tmp_path / "link.csv").hardlink_to(tmp_path / "answers.csv")
    shutil.copy(formats.photo(tmp_path / "1.jpg"), tmp_path / "scan.dat")
    (tmp_path / "damaged.JPG").write_bytes(b"\xff")
    before = contents(tmp_path)
    for name in before:
        with pytest.raises(KeyoutError, match="also an input" if "csv" in name else "is a photo"):
            write(tmp_path / name, b"new", inputs=[tmp_path / "answers.csv"], overwrite=True)
    assert contents(tmp_path) == before


def test_a_file_that_appears_during_the_work_is_kept_and_so_is_the_result(tmp_path):
    output = Writer("audit").claim(tmp_path / "a.csv")
    (tmp_path / "a.csv").write_bytes(b"mine")
    with pytest.raises(KeyoutError, match=r"a \(2\).csv"), output.open() as stream:
        stream.write(b"result")
    assert contents(tmp_path) == {"a.csv": b"mine", "a (2).csv": b"result"}


@pytest.mark.parametrize("blocked", ["state", "state/written.sqlite"])
def test_with_no_usable_ledger_files_are_written_and_none_is_replaced(
    blocked, tmp_path, monkeypatch, caplog
):
    (tmp_path / blocked).parent.mkdir(exist_ok=True)
    (tmp_path / blocked).write_text("not a folder, nor a database" * 10)
    monkeypatch.setenv("KEYOUT_STATE", str(tmp_path / "state"))
    write(tmp_path / "out.csv")
    assert "KEYOUT_STATE" in caplog.text
    with pytest.raises(KeyoutError, match="--overwrite"):
        write(tmp_path / "out.csv")


def test_a_model_replaces_any_model_but_no_table(squares, quick, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "model/released/format-1.keyout", tmp_path / "m.keyout")
    squares[::3].write_csv(tmp_path / "labels.csv")
    for seed in (0, 1):
        model = keyout.train(
            tmp_path / "labels.csv", output=tmp_path / "m.keyout", seed=seed, **quick
        )
    assert keyout.load(tmp_path / "m.keyout").estimate == model.estimate
    for save in (model.save, model.write_report):
        (tmp_path / "notes.txt").write_text("mine")
        with pytest.raises(KeyoutError, match="there already"):
            save(tmp_path / "notes.txt")
        save(tmp_path / "notes.txt", overwrite=True)
        with pytest.raises(KeyoutError, match="also an input"):
            save(tmp_path / "labels.csv", overwrite=True)
    assert pl.read_csv(tmp_path / "labels.csv").height == 50


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.json"])
def test_identify_replaces_its_answers(name, small_model, new_squares, tmp_path):
    for rows in (1, 2):
        keyout.identify(small_model, new_squares[:rows], output=tmp_path / name)
    assert list(contents(tmp_path)) == [name]


def test_explain_drops_its_old_maps_but_not_one_that_was_drawn_on(
    small_model, new_squares, tmp_path
):
    keyout.explain(small_model, new_squares["image"][:2].to_list(), output=tmp_path / "e.html")
    drawn_on = min((tmp_path / "e-maps").iterdir())
    drawn_on.write_bytes(mine := drawn_on.read_bytes() + b"!")
    keyout.explain(small_model, new_squares["image"][0], output=tmp_path / "e.html")
    maps = contents(tmp_path / "e-maps")
    assert maps[drawn_on.name] == mine
    assert f"{drawn_on.stem} (2).png" in maps
    assert not any(name.startswith("2-") for name in maps)


def test_an_export_replaces_its_own_files_alone(small_model, tmp_path):
    keyout.export(small_model, tmp_path)
    write(tmp_path / "encoder-1.onnx", command="export")
    (tmp_path / "notes.txt").write_text("mine")
    found = keyout.export(small_model, tmp_path, max_error=0.1)
    assert set(contents(tmp_path)) == {*found["files"], "notes.txt"}
    (tmp_path / "identify.py").write_text("# adapted")
    before = contents(tmp_path)
    with pytest.raises(KeyoutError, match=r"identify\.py is there already"):
        keyout.export(small_model, tmp_path)
    assert contents(tmp_path) == before


STUCK = """
import sys, time
from pathlib import Path
from keyout.files import Writer, drafting
with Writer("identify").claim(sys.argv[1] + "/a.csv").open(), drafting(Path(sys.argv[1])) as draft:
    (draft / "inner").mkdir(parents=True)
    print(flush=True)
    time.sleep(60)
"""


def test_the_drafts_of_a_killed_run_go_and_those_of_a_running_one_stay(tmp_path):
    (tmp_path / ".mine.part").write_bytes(b"mine")
    with subprocess.Popen([sys.executable, "-c", STUCK, tmp_path], stdout=subprocess.PIPE) as other:
        try:
            other.stdout.readline()
            write(tmp_path / "b.csv")
            assert len(list(tmp_path.glob(".keyout-*.part"))) == 2
        finally:
            other.kill()
    write(tmp_path / "b.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".mine.part", "b.csv"]
    with drafting(tmp_path) as draft:
        draft.touch()
        remove_drafts(tmp_path)
        assert draft.exists()


def test_a_killed_runs_drafts_go_from_the_cache_too(tmp_path):
    for ending in ("part", "lock"):
        (tmp_path / f".keyout-0123.{ending}").touch()
    with replacing(tmp_path / "encoder.zip") as stream:
        stream.write(b"graph")
    assert contents(tmp_path) == {"encoder.zip": b"graph"}
