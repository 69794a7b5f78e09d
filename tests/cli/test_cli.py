import json
import shutil

import polars as pl
import pytest


def test_the_commands_work_from_a_table_to_answers(run, labelled, fresh, tmp_path):
    train, test, model = (tmp_path / name for name in ("train.tsv", "test.csv", "fish.keyout"))
    labelled.rename({"image": "jpeg"}).write_csv(train, separator="\t")
    fresh.write_csv(test)

    printed = run(
        "train", train, "-o", model, "--image", "jpeg", "--ranks", "genus,species", "--json"
    )
    assert "genus (7) > species (16)" in printed.err
    assert list(json.loads(printed.out)["accuracy"]) == ["genus", "species"]
    assert (tmp_path / "fish.html").exists()

    printed = run("identify", model, test, "-o", tmp_path / "answers.csv", "--max-error", "0.1")
    assert f"Wrote {len(fresh)} answers" in printed.out
    assert pl.read_csv(tmp_path / "answers.csv")["image"].equals(fresh["image"])
    (one,) = json.loads(run("identify", model, fresh["image"][0], "--json").out)["answers"]
    assert one["best_genus"] == fresh["genus"][0]

    assert json.loads(run("evaluate", model, test, "--json").out)["accuracy"]["genus"] > 0.9
    original = model.read_bytes()
    run("calibrate", model, test)
    assert model.read_bytes() == original
    assert run("evaluate", model, tmp_path / "fish-calibrated.keyout", test).out.count("AUROC") == 2


def test_a_flag_beats_the_config_file_even_at_its_default_value(run, drawings, tmp_path):
    (tmp_path / "c.toml").write_text("max_error = 0.2\nunseen = 0.3")
    options = "--config", tmp_path / "c.toml", "--max-error", "0.05", "--json"
    promise = json.loads(run("train", drawings, "-o", tmp_path / "m.keyout", *options).out)[
        "promise"
    ]
    assert (promise["species"]["max_error"], promise["species"]["unseen"]) == (0.05, 0.3)


def test_the_demo_answers_at_several_ranks_and_says_unknown(run):
    answers = json.loads(run("demo", "--json").out)["answers"]
    assert len({row["rank"] for row in answers} - {None}) >= 2
    assert answers[-1]["answer"] == "unknown"
    assert answers[0]["answer"] == answers[0]["shown"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "nowhere"], "nowhere does not exist"),
        (["identify", "nothing.keyout", "a.jpg"], "no model at nothing.keyout"),
        (["train", "x", "--max-error", "7"], "must lie between"),
        (["train", "x", "--no-such-option"], "--no-such-option"),
    ],
)
def test_a_mistake_ends_in_one_line_and_a_failing_exit(python, arguments, cause):
    done = python("-m", "keyout", *arguments)
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert done.returncode


def test_a_backbone_that_cannot_be_downloaded_names_the_remedy(python, drawings, tmp_path):
    options = "--backbone", "nobody/nothing", "-o", tmp_path / "m.keyout"
    done = python("-m", "keyout", "train", drawings, *options, HF_HUB_OFFLINE="1")
    assert "Traceback" not in done.stderr
    assert "Can't download the backbone nobody/nothing" in done.stderr.splitlines()[-1]
    assert done.returncode == 1


def test_a_legacy_console_can_show_any_name(python, model_file, fresh, tmp_path):
    photo = shutil.copy(fresh["image"][0], tmp_path / "鯉.jpg")
    done = python("-m", "keyout", "identify", model_file, photo, PYTHONIOENCODING="ascii")
    assert done.returncode == 0
    assert fresh["genus"][0] in done.stdout


def test_help_imports_no_heavy_library(python):
    done = python("-X", "importtime", "-m", "keyout", "train", "--help")
    assert "--max-error" in done.stdout
    assert not any(f" {name}\n" in done.stderr for name in ("numpy", "polars", "torch"))


def test_running_out_of_memory_ends_in_one_line(run, capsys, monkeypatch):
    monkeypatch.setattr("keyout.api.cache.cache", lambda **_: bytearray(2**62))
    with pytest.raises(SystemExit):
        run("cache")
    assert capsys.readouterr().err.startswith("keyout: memory ran out.")
