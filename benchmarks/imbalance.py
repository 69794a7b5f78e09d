"""Many 0/1 labels on Pascal VOC."""

from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

import keyout
from benchmarks.common import run, show, table
from keyout.arrays import unit
from keyout.assess.metrics import average_precision
from keyout.encoders.embed import Embeddings, embed
from keyout.encoders.presets import encoder_requests
from keyout.encoders.store import get_encoder
from keyout.heads.neural import fit_flags
from keyout.imbalance.measures import rare_labels
from keyout.options import LossName, MethodOptions, SamplerName, TrainOptions

SEEDS = range(3)
TAIL = 100
"""In the long-tailed cut, the commonest label is this many times as common as the rarest."""


def defaults(data: Path) -> None:
    """The test photos, with default options"""
    model = keyout.train(table(data, "voc/train.csv"), traits="all")
    flags = keyout.evaluate(model, table(data, "voc/test.csv"))["flags"]
    parts = {"all": flags, "common": flags["common"], "rare": flags["rare"]}
    show(
        ("labels", "mAP", "macro-F1"),
        ((n, own["map"], own["macro_f1"]) for n, own in parts.items()),
    )


def long_tail(labels: Any, rng: np.random.Generator) -> Any:
    """Rows to keep so that the labels' counts fall off geometrically."""
    present = labels == 1
    order = np.argsort(-present.sum(axis=0))
    room = np.empty(len(order))
    room[order] = np.maximum(present.sum(axis=0).max() / 2 / np.geomspace(1, TAIL, len(order)), 3)
    kept = np.zeros(len(labels), bool)
    for label in order[::-1]:
        for row in rng.permutation(np.flatnonzero(present[:, label] & ~kept)):
            if np.all(room[present[row]] >= 1):
                kept[row], room = True, room - present[row]
    return np.flatnonzero(kept)


def losses(data: Path) -> None:
    """Every loss and sampler: mAP on a held-out third of the training rows, mean of three seeds"""
    frame = table(data, "voc/train.csv")
    labels = frame.drop("image").cast(pl.Float32).to_numpy()
    encoders = [
        get_encoder(request)
        for request in encoder_requests(TrainOptions(), MethodOptions(), labels.shape[1])
    ]
    photos = Embeddings.of(embed(encoders, frame["image"]), len(frame), encoders[0].spec.width)
    vectors = unit(photos.vectors)

    def trial(method: MethodOptions, seed: int, tailed: bool) -> tuple[float, float]:
        held = np.arange(len(labels)) % len(SEEDS) == seed
        rows = np.flatnonzero(~held)
        if tailed:
            rows = rows[long_tail(labels[rows], np.random.default_rng(seed))]
        scores = fit_flags(vectors[rows], labels[rows], False, method, seed)(vectors[held])
        each = np.array(
            [
                average_precision(own[~np.isnan(truth)], truth[~np.isnan(truth)] == 1)
                for own, truth in zip(scores.T, labels[held].T, strict=True)
            ]
        )
        return each.mean(), each[rare_labels(labels[rows])].mean()

    def measure(method: MethodOptions) -> list[object]:
        whole, tail = (np.mean([trial(method, s, t) for s in SEEDS], axis=0) for t in (False, True))
        figures = whole[0], *tail, (whole[0] + tail[0]) / 2
        return [method.loss, method.sampler, method.outputs, *(f"{f:.2%}" for f in figures)]

    methods = [
        MethodOptions(loss=a, sampler=b) for a in get_args(LossName) for b in get_args(SamplerName)
    ]
    header = "loss", "sampler", "outputs", "VOC", "long tail", "its rare labels", "mean"
    show(
        header,
        map(measure, [*methods, MethodOptions(loss="plain", sampler="none", outputs="softmax")]),
    )


if __name__ == "__main__":
    run(defaults, losses)
