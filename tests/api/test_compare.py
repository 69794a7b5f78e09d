import json

import numpy as np
import polars as pl
import pytest

import keyout
from keyout.comparing import methods as comparison
from keyout.comparing.league import MethodResult, jackknife, league
from keyout.inputs.labels.targets import Labels, Target
from keyout.inputs.labels.traits import Traits
from keyout.inputs.taxa.taxonomy import Taxonomy


def test_a_grid_runs_once_on_shared_folds_and_a_rerun_does_only_what_is_new(
    run, squares, quick, tmp_path, monkeypatch
):
    runs, real = [], comparison._run
    monkeypatch.setattr(comparison, "_run", lambda *given: runs.append(given[1]) or real(*given))
    squares.write_csv(tmp_path / "t.csv")
    command = (
        "compare",
        tmp_path / "t.csv",
        "-o",
        tmp_path / "c.html",
        "--backbone",
        quick["backbone"],
    )
    assert "within noise" in run(*command, "--head", "discriminant,knn").out
    methods = json.loads(run(*command, "--head", "discriminant,knn,svm", "--json").out)["methods"]
    assert len(runs) == 3
    assert all(np.array_equal(own[0].test, runs[0][0].test) for own in runs)
    assert {own["method"] for own in methods} == {"discriminant", "knn", "svm"}
    assert methods[0]["total"] == pytest.approx((methods[0]["genus"] + methods[0]["species"]) / 2)
    assert len(pl.read_csv(tmp_path / "c.csv")) == 3
    assert (tmp_path / "c.html").read_text().count("<img") == 3


def test_losses_are_compared_on_flags(squares, quick):
    flags = squares.select("image", red=(pl.col("species") == "Rubra rubra").cast(pl.Int8))
    table = keyout.compare(flags, traits="red", loss="focal,dice", **quick)
    assert sorted(table.select("method", "by").rows()) == [
        ("loss=dice", "map"),
        ("loss=focal", "map"),
    ]
    assert table["map"].min() > 0.9


def test_only_a_difference_beyond_chance_is_called_worse():
    truth = np.arange(400)[:, None] % 2
    target = Target(Taxonomy.of(["label"], [("a",), ("b",)]), truth[:, 0], truth[:, 0])

    def wrong_at(rows):
        best = truth.copy()
        best[rows] = 1 - best[rows]
        return MethodResult(truth, best, np.zeros((400, 0)), np.ones(3))

    out_of_fold = {
        "poor": wrong_at(slice(70)),
        "close": wrong_at(slice(40, 72)),
        "good": wrong_at(slice(30)),
    }
    table = league(out_of_fold, Labels([target], Traits(), []), np.arange(400) // 2)
    assert table["verdict"].to_list() == ["best", "within noise", "worse"]
    assert table["behind"].to_list() == pytest.approx([0, 0.005, 0.1])


def test_tuning_settings_vary_only_the_tuned_methods():
    grid = comparison.expand({"finetune": [False, True], "epochs": [1, 2], "backbone": "a+b"})
    assert [own.name for own in grid] == ["frozen", "tuned, epochs=1", "tuned, epochs=2"]
    assert grid[0].settings.training.backbone == ("a", "b")


def test_a_tuned_method_is_scored_on_photos_that_its_tuning_never_saw(squares, quick, monkeypatch):
    from keyout.pipeline import finetuning as tuning

    seen, real = [], tuning.tune
    monkeypatch.setattr(
        tuning, "tune", lambda r, work, *rest: seen.append(work) or real(r, work, *rest)
    )
    data = squares.with_columns(split=pl.Series(["train"] * 120 + ["val"] * 30))
    table = keyout.compare(data, finetune=[False, True], epochs=1, **quick)
    assert sorted(table["method"]) == ["frozen", "tuned"]
    assert [max(*work.training_rows, *work.validation_rows) for work in seen] == [119]


def test_paired_intervals_cover_the_truth_when_photos_come_in_groups():
    covered = 0
    for seed in range(200):
        rng, groups = np.random.default_rng(seed), np.arange(600) // 20
        differences = rng.normal(size=30)[groups] + rng.normal(size=600)
        _, low, high = jackknife(lambda rows, own=differences: own[rows].mean(), groups)
        covered += low < 0 < high
    assert 182 <= covered <= 197


def test_evaluate_takes_a_folder_lists_what_got_worse_and_breaks_results_down(
    run, small_model, squares, new_squares, quick, tmp_path
):
    (tmp_path / "m").mkdir()
    (tmp_path / "m/1.keyout").write_bytes(small_model.read_bytes())
    keyout.train(squares.filter(pl.col("species") != "Rubra rubra"), **quick).save(
        tmp_path / "m/2.keyout"
    )
    new_squares.with_columns(site=pl.Series(["a"] * 18 + ["b"] * 6)).write_csv(tmp_path / "t.csv")
    result = keyout.evaluate(tmp_path / "m", tmp_path / "t.csv", by="site")
    assert result["changes"][0]["worse"] == [
        {"name": "Rubra rubra", "tested": 4, "right_before": 4, "right_after": 0}
    ]
    first = next(iter(result["models"].values()))
    assert {site: own["tested"] for site, own in first["by"]["values"].items()} == {"a": 18, "b": 6}
    assert "1 got worse" in run("evaluate", tmp_path / "m", tmp_path / "t.csv", "--by", "site").out

    genera = keyout.train(squares, ranks="genus", **quick)
    together = keyout.evaluate([small_model, genera], new_squares, ensemble=True)
    assert together["accuracy"] == {"genus": 1, "species": first["accuracy"]["species"]}
    with pytest.raises(keyout.KeyoutError, match="one model a rank"):
        keyout.evaluate(tmp_path / "m", new_squares, ensemble=True)
