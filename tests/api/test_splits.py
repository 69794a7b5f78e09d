import json
import shutil

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keyout
from keyout.inputs.splits.assignment import deal_shares

SPLITS = "train", "validation", "test"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=30), st.integers(1, 4), st.integers(0, 9))
def test_a_split_keeps_groups_whole_and_every_class_within_a_group_of_its_share(counts, size, seed):
    classes = np.repeat(np.arange(len(counts)), np.array(counts) * size)
    groups, shares = np.arange(len(classes)) // size, np.array([0.7, 0.15, 0.15])
    dealt = deal_shares(
        np.arange(len(classes)), classes, groups, shares, np.random.default_rng(seed)
    )
    assert (dealt.reshape(-1, size) == dealt[::size, None]).all()
    for label, count in enumerate(counts):
        assert (
            abs(np.bincount(dealt[classes == label], minlength=3) / size - shares * count).max()
            < 1.5
        )


def test_many_labels_are_kept_in_step_the_rare_ones_too():
    rng = np.random.default_rng(0)
    flags = {f"flag{n}": (rng.random(2000) < 0.4 / 2**n).astype(int) for n in range(6)}
    tables = keyout.split(pl.DataFrame({"image": map(str, range(2000))} | flags), traits="all")
    for name, values in flags.items():
        assert (tables["test"][name] == "1").sum() == pytest.approx(0.15 * values.sum(), abs=2)


def test_the_tables_train_as_they_are_and_keep_videos_and_copies_together(
    run, squares, quick, tmp_path
):
    copies = [
        shutil.copy(path, tmp_path / f"copy-{n}.png")
        for n, path in enumerate(squares["image"][:12])
    ]
    table = pl.concat([squares, squares[:12].with_columns(image=pl.Series(map(str, copies)))])
    video = pl.when(pl.int_range(pl.len()) < 150).then(pl.int_range(pl.len()) // 2)
    table = table.with_columns(video=video, longitude=pl.lit(-93.5))
    table[20, "genus"] = table[20, "species"] = None
    table.write_csv(tmp_path / "all.csv")
    counts = json.loads(run("split", tmp_path / "all.csv", "-o", tmp_path / "s", "--json").out)[
        "counts"
    ]
    assert counts["dropped: no genus"] == 1
    assert sum(counts[name] for name in SPLITS) == len(table) - 1

    parts = [pl.read_csv(tmp_path / "s" / f"{name}_split.csv") for name in ("train", "val", "test")]
    assert sum(part["video"].drop_nulls().n_unique() for part in parts) == 75
    contents = [{(tmp_path / "s" / name).read_bytes() for name in part["image"]} for part in parts]
    assert sum(map(len, contents)) == len(set.union(*contents))
    assert parts[0]["longitude"][0] == -93.5
    codes = json.loads((tmp_path / "s" / "label_mappings.json").read_text())
    assert parts[0]["species"].replace_strict(codes["species"]).equals(parts[0]["species_code"])

    model = keyout.train(
        tmp_path / "s/train_split.csv", validation=tmp_path / "s/val_split.csv", **quick
    )
    tested = keyout.evaluate(model, tmp_path / "s/val_split.csv")
    assert model.estimate["ranks"]["species"]["tested"] == tested["photos"] == len(parts[1])
    assert model.estimate["accuracy"] == tested["accuracy"]


def test_a_split_column_is_honoured_and_a_leak_across_it_is_left_out(squares, quick):
    table = squares.with_columns(Split=pl.Series(["train"] * 102 + ["Val"] * 24 + ["test"] * 24))
    model = keyout.train(pl.concat([table, table[:1].with_columns(Split=pl.lit("test"))]), **quick)
    assert len(model.bundle.photos) == 102
    assert model.estimate["ranks"]["species"]["tested"] == model.estimate["test"]["photos"] == 24
    assert any("Left out 1 validation or test" in line for line in model.estimate["warnings"])
    assert not any(".png" in line or ".jpg" in line for line in model.estimate["warnings"])
    table[5, "Split"] = "tset"
    with pytest.raises(keyout.KeyoutError, match="row 6: the split 'tset'"):
        keyout.train(table, **quick)


def test_fishnet_splits_with_every_dropped_row_accounted_for(real_data):
    tables = keyout.split(real_data / "tables/fishnet-test.csv")
    kept = pl.concat(tables[name] for name in SPLITS)
    assert len(kept) + len(tables["dropped"]) == 18_901
    assert (tables["dropped"]["reason"] == "no genus").sum() <= 90
    assert len(tables["train"]) / len(kept) == pytest.approx(0.7, abs=0.01)
    assert set(kept["genus_code"]) == set(tables["train"]["genus_code"])
    assert (kept["species_code"] == -1).sum() > 9000
    assert kept["image"].str.contains(r"tables/[A-Z]\w+/|^https?://").all()


def test_labels_that_were_all_picked_promise_nothing_and_say_why(squares, quick):
    model = keyout.train(squares.with_columns(reviewed_as=pl.lit("group")), **quick)
    assert "aren't a random sample" in model.estimate["warnings"][0]


def test_split_says_why_a_split_is_empty(squares, capsys):
    days = pl.Series(["2024-01-15", "2024-07-15"] * len(squares))[: len(squares)]
    tables = keyout.split(squares.with_columns(date=days.shuffle(0)), quick=True)
    assert tables["test"].is_empty()
    assert "test split is empty" in capsys.readouterr().err
