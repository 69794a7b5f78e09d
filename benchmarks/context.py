"""Observations, occasions and context."""

from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.model_selection import KFold, StratifiedGroupKFold

import keyout
from benchmarks.common import run, show, table
from keyout.arrays import log_sum_exp
from keyout.calibration.prior import tune_prior
from keyout.inputs.context import context_columns, read_context
from keyout.inputs.dataset import Dataset
from keyout.inputs.sample import Sample
from keyout.inputs.splits.folds import plain_folds
from keyout.inputs.tables.sheet_files import read_sheet
from keyout.tasks.classification.temperature import fit_weights

CONTEXT = ["date", "length_mm"]


def by_video(frames: pl.DataFrame, per_frame: bool = False, **options: Any) -> float:
    """The share that is right over five folds of whole videos, each trained from scratch.

    With 149 fish the luck of the split moves this by three points, so it is dealt three times.
    """
    right = []
    deals = (StratifiedGroupKFold(5, shuffle=True, random_state=seed) for seed in range(3))
    splits = (deal.split(frames, frames["species"], frames["video"]) for deal in deals)
    for train, test in chain.from_iterable(splits):
        held = frames[test].drop("observation") if per_frame else frames[test]
        truth = held if per_frame else held.unique("observation", maintain_order=True)
        answers = keyout.train(frames[train], **options).identify(held)
        right += (answers["best_species"] == truth["species"]).to_list()
    return float(np.mean(right))


def fish_ladder(data: Path) -> None:
    """Fish ladder, five folds by video"""
    frames = table(data, "fish-ladder/labels.csv")
    fish = frames.unique("observation", maintain_order=True)
    dealt = fish.select("observation", pl.col(CONTEXT).shuffle(0))
    shuffled = frames.drop(CONTEXT).join(dealt, on="observation", maintain_order="left")
    out_of_fold = {
        "frames": lambda: by_video(frames, per_frame=True),
        "frames, as train estimates it": lambda: keyout.train(frames).estimate["photo_accuracy"][
            "species"
        ],
        "fish": lambda: by_video(frames),
        "fish, by the mean probability": lambda: by_video(frames, pooling="probabilities"),
        "fish, with date and length": lambda: by_video(frames, context=CONTEXT),
        "fish, with those shuffled": lambda: by_video(shuffled, context=CONTEXT),
    }
    show(("", "right"), ((name, trial()) for name, trial in out_of_fold.items()))


def boosting(data: Path) -> None:
    """Fish ladder, with date and length joined into XGBoost"""
    frames = table(data, "fish-ladder/labels.csv")
    show(("", "right"), [("fish", by_video(frames, context=CONTEXT, fusion="xgboost"))])


def fish_eyes(data: Path) -> None:
    """Fish eyes, where each day has one freshness"""
    estimate = keyout.train(table(data, "fish-eyes/labels.csv"), traits="freshness").estimate
    rows = ((name, own["accuracy"], own["guessing"]) for name, own in estimate["ranks"].items())
    show(("", "estimate", "guessing"), rows)
    print("", *estimate["warnings"], sep="\n")


def danish_fungi(data: Path) -> None:
    """Danish Fungi, context alone, on a held-out fifth"""
    cells = read_sheet(data / "tables/danish-fungi.csv").cells.filter(pl.col("taxonID_index") != "")
    complete = cells.filter(~pl.any_horizontal(pl.all().is_in(["", "None"])))
    for name, rows in (("All labelled rows", cells), ("Rows with no blank", complete)):
        print(f"\n{name} ({len(rows):,}):\n")
        context_alone(rows)


def context_alone(cells: pl.DataFrame) -> None:
    dataset = Dataset([Sample("", name) for name in cells["filename_index"]], cells=cells)
    columns = context_columns(
        dataset, ["Habitat", "Substrate", "eventDate", "Latitude", "Longitude"]
    )
    values = read_context(dataset, columns)
    names, taxa = np.unique(cells["taxonID_index"], return_inverse=True)
    train, test = next(KFold(5, shuffle=True, random_state=0).split(taxa))
    count = len(names)
    frequency = np.log(np.bincount(taxa[train], minlength=count) + 1)

    folds = plain_folds(taxa[train], train, 5, np.random.default_rng(0))
    priors = [
        tune_prior(c, values[train, i], taxa[train], count, folds) for i, c in enumerate(columns)
    ]
    inner, held = train[folds[0].train], train[folds[0].test]
    ratios = [p.refit(values[inner, i], taxa[inner])(values[held, i]) for i, p in enumerate(priors)]
    terms = np.stack(np.broadcast_arrays(0.0, frequency, *ratios), axis=2)
    truth_first = (np.arange(count) + taxa[held, None]) % count
    terms = np.take_along_axis(terms, truth_first[:, :, None], axis=1)
    weights = fit_weights(terms, list(range(2, terms.shape[2])))[0]
    ours = weights[1] * frequency
    ours = ours + sum(
        w * p(values[test, i]) for i, (w, p) in enumerate(zip(weights[2:], priors, strict=True))
    )

    def naive_bayes(blank_counts: bool) -> Any:
        scores = np.tile(frequency, (len(test), 1))
        for column in (cells["Habitat"], cells["Substrate"], cells["eventDate"].str.slice(5, 2)):
            levels, codes = np.unique(column, return_inverse=True)
            counts = np.full((len(levels), count), 0.3)  # the best padding of 0.1, 0.3 and 1
            np.add.at(counts, (codes[train], taxa[train]), 1)
            used = (levels != "") | blank_counts
            scores += (np.log(counts / counts[used].sum(axis=0)) * used[:, None])[codes[test]]
        return scores

    def figures(scores: Any) -> tuple[str, float]:
        own = scores[np.arange(len(test)), taxa[test], None]
        return f"{np.mean(log_sum_exp(scores) - own):.3f}", float(
            np.mean(np.sum(scores >= own, axis=1) <= 5)
        )

    models = {
        "class frequencies": np.tile(frequency, (len(test), 1)),
        "naive Bayes": naive_bayes(blank_counts=False),
        "naive Bayes, taking a blank for a value": naive_bayes(blank_counts=True),
        "Keyout's prior": ours,
    }
    show(
        ("model", "log-loss", "top-5"),
        ((name, *figures(scores)) for name, scores in models.items()),
    )


if __name__ == "__main__":
    run(fish_ladder, fish_eyes, danish_fungi, optional=(boosting,))
