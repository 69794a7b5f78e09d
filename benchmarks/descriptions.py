"""Descriptions with photos, on brown against rainbow trout."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import run, show, table
from keyout.heads.classifier import HeadSettings, fit_scorer
from keyout.heads.space import class_means
from keyout.inputs.labels.prompts import read_prompts
from keyout.inputs.readers import read
from keyout.inputs.splits.folds import plain_folds
from keyout.pipeline.preparation import TrainSettings, prepare

PROMPTS = Path(__file__).with_name("trout.toml")
FROZEN = {
    "ResNet-50": "timm/resnet50.a1_in1k",
    "ConvNeXt-Tiny": "timm/convnext_tiny.in12k_ft_in1k",
    "ViT-Base": "google/vit-base-patch16-224",
}
EXAMPLES = (1, 4, 16, None)
FRAMES, DEALS = 3, 5


def trout(data: Path) -> None:
    """Fish that are right in five folds of whole videos, by the fish a class to learn from"""
    names = {own.label for own in read_prompts(PROMPTS).descriptions}
    frames = table(data, "fish-ladder/labels.csv").filter(pl.col("species").is_in(names))
    frames = frames.filter(pl.int_range(pl.len()).shuffle(0).over("observation") < FRAMES)
    print(frames.unique("observation")["species"].value_counts().rows(), len(frames), "frames")

    def training_input(**options: object):
        settings = TrainSettings.of(options)
        return prepare(read(frames, settings.input_options), settings)

    def right(own, head_settings: HeadSettings, count: int | None) -> float:
        training_set, target, hits = own.training_set, own.labels.targets[0], []
        x, fish, tips = training_set.vectors, training_set.observations, target.tips
        videos = np.unique(frames["video"], return_inverse=True)[1]
        for deal in range(DEALS):
            rng = np.random.default_rng(deal)
            for fold in plain_folds(tips, videos, 5, rng):
                pools = (np.unique(fish[fold.train[tips[fold.train] == tip]]) for tip in (0, 1))
                chosen = np.concatenate([rng.permutation(pool)[:count] for pool in pools])
                rows = np.flatnonzero(np.isin(fish, chosen))
                head = fit_scorer(
                    x[rows], x[rows, :0], tips[rows], target.taxonomy, head_settings, fish[rows]
                )
                scores = head(x[fold.test], x[fold.test, :0])[0]
                pooled = class_means(scores, np.unique(fish[fold.test], return_inverse=True)[1])
                hits += (pooled.argmax(axis=1) == tips[training_set.one_each(fold.test)]).tolist()
        return float(np.mean(hits))

    def rows():
        for name, backbone in FROZEN.items():
            own = training_input(backbone=backbone, precision="fp32")
            yield name, "linear", "no", *(right(own, HeadSettings("linear"), n) for n in EXAMPLES)
        own = training_input()
        yield (
            "DINOv2-small",
            "discriminant",
            "no",
            *(right(own, HeadSettings(), n) for n in EXAMPLES),
        )
        own = training_input(prompts=PROMPTS)
        zero_shot = own.description.zero_shot_heads[0]
        yield (
            "SigLIP-base",
            "zero-shot",
            "yes",
            *[right(own, HeadSettings("descriptions", zero_shot=zero_shot), 1)] * 4,
        )
        for head in ("linear", "knn", "forest", "svm"):
            for words, given in (("no", None), ("yes", zero_shot)):
                yield (
                    "SigLIP-base",
                    head,
                    words,
                    *(right(own, HeadSettings(head, zero_shot=given), n) for n in EXAMPLES),
                )

    show(("backbone", "head", "descriptions", "1", "4", "16", "all"), rows())


if __name__ == "__main__":
    run(trout)
