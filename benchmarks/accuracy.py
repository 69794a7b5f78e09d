"""Accuracy and depth of the answers on the reef fish."""

import time
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

import keyout
from benchmarks.common import milliseconds, run, show, table
from keyout.options import HeadName

RANKS = ("species", "genus", "family")
HEADER = (*RANKS, "rightly named", "wrong among those named")


def top_one(data: Path, train: pl.DataFrame, **options: Any) -> list[float]:
    found = keyout.evaluate(keyout.train(train, **options), table(data, "reef-fish/test.csv"))
    named = (found["ranks"]["species"][key] for key in ("known_rightly_answered", "error"))
    return [*(found["accuracy"][rank] for rank in RANKS), *named]


def defaults(data: Path) -> None:
    """Top-1 on the test photos, with default options"""
    train = table(data, "reef-fish/train.csv")
    kept = pl.Series(np.random.default_rng(0).random(len(train)) >= 0.6)
    blanked = train.with_columns(pl.when(kept).then("species"))
    labels = {
        "all": train,
        "60% of species blanked": blanked,
        "those rows dropped": train.filter(kept),
    }
    show(("labels", *HEADER), ([name, *top_one(data, rows)] for name, rows in labels.items()))


def depth(data: Path) -> None:
    """What the default model answers under its promise"""
    model = keyout.train(table(data, "reef-fish/train.csv"))
    test, unseen = (table(data, f"reef-fish/{name}.csv") for name in ("test", "unseen"))
    found = keyout.evaluate(model, [test, unseen])
    ranks, scores = found["ranks"], found["open_set"]["scores"]
    placed = sum(ranks[rank]["unseen_rightly_answered"] for rank in ("genus", "family"))
    unrelated = model.identify(table(data, "voc/test.csv").select("image"))
    rows = [
        ("known photos rightly named to species", ranks["species"]["known_rightly_answered"]),
        ("unseen species given their right genus or family", placed),
        ("Pascal VOC photos called unknown", (unrelated["answer"] == "unknown").mean()),
        *((f"AUROC of {name}", f"{own['auroc']:.3f}") for name, own in scores.items()),
    ]
    show(("", "result"), rows)


def two_classes(data: Path) -> None:
    """Two-class models: unrelated photos, and the promise for the rarer class"""
    train, test = (table(data, f"reef-fish/{name}.csv") for name in ("train", "test"))
    unrelated = table(data, "voc/test.csv").select("image")

    def flat(frame: pl.DataFrame, rank: str, names: list[str]) -> pl.DataFrame:
        return frame.filter(pl.col(rank).is_in(names)).select("image", label=rank)

    def measure(rank: str, names: list[str], rare_share: float | None) -> list[object]:
        own, held = flat(train, rank, names), flat(test, rank, names)
        weight = np.ones(len(held))
        if rare_share:  # thin the rare class for training, and weigh the test photos alike
            common, rare = (own.filter(label=name) for name in names)
            count = round(len(common) * rare_share / (1 - rare_share))
            own = pl.concat([common, rare.sample(count, seed=0)])
            is_rare = (held["label"] == names[1]).to_numpy()
            weight = np.where(
                is_rare, rare_share / is_rare.mean(), (1 - rare_share) / (~is_rare).mean()
            )
        model = keyout.train(own)
        answers = model.identify(held)["answer"]
        said, right = (answers == names[1]).to_numpy(), (answers == held["label"]).to_numpy()
        return [
            " or ".join(names),
            f"{len(own.filter(label=names[0]))} to {len(own.filter(label=names[1]))}",
            float(np.average(right, weights=weight)),
            float(right[held["label"] == names[1]].mean()),
            float(np.average(~right[said], weights=weight[said])) if said.any() else "-",
            (model.identify(unrelated)["answer"] == "unknown").mean(),
        ]

    classes = train["class"].value_counts(sort=True)["class"].to_list()
    families = ["Labridae", "Serranidae"]
    header = "classes", "photos", "rightly named", "of the rarer", "its false rate", "VOC unknown"
    tasks = ("class", classes, None), ("family", families, None), ("family", families, 0.05)
    show(header, (measure(*task) for task in tasks))


def precision(data: Path) -> None:
    """Top-1 on the test photos, by arithmetic"""
    train = table(data, "reef-fish/train.csv")
    choices: list[dict[str, Any]] = [{}, {"precision": "fp32"}]
    show(("options", *HEADER), ([c or "default", *top_one(data, train, **c)] for c in choices))


def heads(data: Path) -> None:
    """Each head, cross-validated on the training photos of the 40 commonest species"""
    train = table(data, "reef-fish/train.csv")
    commonest = train["species"].value_counts().sort("count", "species").tail(40)["species"]
    train = train.filter(pl.col("species").is_in(commonest.implode()))

    def measure(head: str) -> list[object]:
        start = time.perf_counter()
        accuracy = keyout.train(train, head=head, folds=5).estimate["accuracy"]
        return [head, accuracy["species"], f"{time.perf_counter() - start:.0f} s"]

    show(
        ("head", "species", "time"),
        (measure(own) for own in get_args(HeadName) if own != "descriptions"),
    )


def backbones(data: Path) -> None:
    """Backbones, cross-validated on the training photos of the snappers and emperors"""
    train = table(data, "reef-fish/train.csv")
    train = train.filter(pl.col("family").is_in(["Lutjanidae", "Lethrinidae"]))
    names = (
        *("facebook/dinov2-small", "timm/convnext_tiny.in12k_ft_in1k"),
        *("google/vit-base-patch16-224", "timm/resnet50.a1_in1k"),
    )

    models = [keyout.train(train, backbone=name) for name in names]
    encoders = [model.bundle.encoders[0] for model in models]
    rows = (
        [
            own.spec.backbone,
            own.spec.precision,
            model.estimate["accuracy"]["species"],
            f"{ms:.0f} ms",
        ]
        for model, own, ms in zip(models, encoders, milliseconds(encoders), strict=True)
    )
    show(("backbone", "arithmetic", "species", "a photo on one core"), rows)


if __name__ == "__main__":
    run(defaults, depth, two_classes, optional=(precision, heads, backbones))
