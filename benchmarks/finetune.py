"""The accurate preset, fine-tuning against the frozen backbone, and one network for all ranks."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import torch
from sklearn.model_selection import GroupKFold

import keyout
from benchmarks.common import KEYOUT, run, show, table, timed
from keyout.encoders.encoder import EncoderRequest
from keyout.finetune.device import Device
from keyout.finetune.plan import Plan
from keyout.finetune.run import TuningPhotos, TuningRun
from keyout.finetune.targets import Targets
from keyout.inputs.labels.targets import read_labels
from keyout.inputs.readers import read
from keyout.options import FinetuneOptions, InputOptions, MethodOptions, TrainOptions

NETWORKS = {
    "dnn": (32, FinetuneOptions(epochs=12)),
    "cnn": (48, FinetuneOptions(epochs=12)),
    "timm/resnet50.a1_in1k": (96, FinetuneOptions(blocks=1, epochs=3, augment="none", rate=1e-3)),
    "timm/convnext_tiny.in12k_ft_in1k": (
        96,
        FinetuneOptions(blocks=1, epochs=3, augment="none", rate=3e-4),
    ),
    "google/vit-base-patch16-224": (
        64,
        FinetuneOptions(blocks=1, epochs=3, augment="none", rate=3e-4),
    ),
}
"""The side in pixels, and the settings, at which each fits into a few minutes on two cores."""


def on_reef_fish(data: Path, settings: str) -> list[object]:
    """Train as a whole process with an empty cache, and test."""
    with tempfile.TemporaryDirectory() as name:
        config, model = Path(name, "config.toml"), Path(name, "fish.keyout")
        config.write_text(settings)
        command = [*KEYOUT, "train", data / "reef-fish/train.csv", "-o", model, "--config", config]
        seconds, peak = timed(command, Path(name, "cache"))
        print(keyout.load(model).estimate.get("finetune", {}).get("verdict", ""), end="")
        ranks = keyout.evaluate(model, table(data, "reef-fish/test.csv"))["ranks"]
        shares = [ranks[rank]["accuracy"] for rank in ("species", "genus", "family")]
        shares += [ranks["species"][name] for name in ("known_rightly_answered", "error")]
        return [*shares, f"{seconds / 60:.1f} min", f"{peak / 1000:.1f} GB"]


HEADER = "species", "genus", "family", "rightly named", "of the named, wrong", "time", "memory"


def accurate(data: Path) -> None:
    """`--preset accurate` on the reef fish"""
    show(HEADER, [on_reef_fish(data, 'preset = "accurate"')])


def reef_fish(data: Path) -> None:
    """`--finetune` on the reef fish, with no falling back"""
    show(HEADER, [on_reef_fish(data, "finetune = true\nfall_back = false")])


def fish_ladder(data: Path) -> None:
    """Frozen and fine-tuned on the fish ladder, in three folds of whole videos"""
    frames, tuned = table(data, "fish-ladder/labels.csv"), {"finetune": True, "fall_back": False}
    folds = list(GroupKFold(3, shuffle=True, random_state=0).split(frames, groups=frames["video"]))

    def right(**options: object) -> list[float]:
        by_frame, by_fish = [], []
        for train, test in folds:
            model, held = keyout.train(frames[train], **options), frames[test]
            fish = held.unique("observation", maintain_order=True)
            by_fish += (model.identify(held)["best_species"] == fish["species"]).to_list()
            alone = model.identify(held.drop("observation"))
            by_frame += (alone["best_species"] == held["species"]).to_list()
        return [float(np.mean(by_frame)), float(np.mean(by_fish))]

    out_of_fold = {"frozen": {}, "fine-tuned": tuned}
    show(("", "frames", "fish"), ([name, *right(**own)] for name, own in out_of_fold.items()))


def ranks(data: Path) -> None:
    """Each network's own heads on the reef fish, with 60% of the species labels blanked"""
    rng, test = np.random.default_rng(0), table(data, "reef-fish/test.csv")
    train = table(data, "reef-fish/train.csv").sample(fraction=1, shuffle=True, seed=0)
    blanked = pl.when(pl.Series(rng.random(len(train)) >= 0.6)).then("species")
    dataset = read(pl.concat([train.with_columns(blanked), test]), InputOptions())
    targets = Targets.of(
        read_labels(dataset, InputOptions(), TrainOptions()), np.arange(len(dataset))
    )
    photos = TuningPhotos(dataset.sources, [str(source).encode() for source in dataset.sources])
    sizes = {
        "training_count": len(train) - 280,
        "validation_count": 280,
        "flags": False,
        "gpu": False,
    }

    def accuracy(
        tuning_run: TuningRun, name: str, own: Targets, tuning: FinetuneOptions
    ) -> list[float]:
        network, loop = tuning_run.train(own, Plan.of(name, tuning, MethodOptions(), 0, **sizes))
        with torch.no_grad():
            odds = loop.heads(torch.from_numpy(network.tuned[len(train) :]).to(loop.device.where))
        truth = own.classes[len(train) :].T
        return [
            float(np.mean(o.argmax(1).cpu().numpy() == t))
            for o, t in zip(odds, truth, strict=False)
        ]

    def rows():
        for name, (size, tuning) in NETWORKS.items():
            with TuningRun(EncoderRequest(name, size), photos, tuning, Device()) as tuning_run:
                for weights in ("equal", "scaled"):
                    own = FinetuneOptions(**vars(tuning) | {"rank_weights": weights})
                    shares = accuracy(tuning_run, name, targets, own)
                    yield name, weights, *shares, float(np.mean(shares))
                if "convnext" in name:
                    shares = [
                        accuracy(tuning_run, name, own, tuning)[0] for own in targets.one_each()
                    ]
                    yield name, "one network a rank", *shares, float(np.mean(shares))

    show(("network", "weights", *targets.names, "total"), rows())


if __name__ == "__main__":
    run(accurate, reef_fish, fish_ladder, ranks)
