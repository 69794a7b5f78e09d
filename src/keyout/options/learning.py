"""The settings of training."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from keyout.errors import KeyoutError
from keyout.options.parsing import Names, check_range, check_shares

HeadName = Literal[
    "discriminant", "linear", "mlp", "knn", "forest", "svm", "xgboost", "descriptions"
]
LossName = Literal[
    "plain", "balanced", "weighted", "focal", "dice", "asymmetric", "distribution", "adjusted"
]
SamplerName = Literal["none", "ml-ros", "remedial", "balanced"]
FROM_SCRATCH = ("dnn", "cnn")
"""The backbones that have no pretrained weights."""
NoveltyName = Literal["auto", "combined", "softmax", "logit", "energy", "mahalanobis", "neighbour"]


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """What to learn, and what to promise.

    Attributes:
        traits: Columns to predict beside the name; "all" takes every column with no other job.
        context: Columns that will be known when identifying, such as place, date or habitat.
        max_error: The share of the answers at each rank that may be wrong; by default 0.05.
        unseen: The share of photos that may show species never trained on; by default 0.1.
        per_class: Keep within --max-error for each species on its own, not only for each rank.
        preset: fast, the default; or accurate, which takes about twelve times as long.
        backbone: The network that looks at the photos: a timm, transformers or open_clip model,
            or its folder. Repeat it to join several.
        head: The kind of model that is fitted to your photos; by default discriminant.
        find: Look for the subject in each frame, or don't. By default, the photos decide.
        finetune: Train the backbone too. It takes minutes, and may be a little more accurate.
        prompts: A TOML or CSV file that describes each species or other class in words.
        corrections: A table of corrections to the labels, as audit writes it.
        seed: The same data and seed give the same model.
        config: A TOML file of rarer settings.
    """

    traits: Names = ()
    context: Names = ()
    max_error: float = 0.05
    unseen: float = 0.1
    per_class: bool = False
    preset: Literal["fast", "accurate"] = "fast"
    backbone: Names = ()
    head: HeadName = "discriminant"
    find: bool | None = None
    finetune: bool = False
    prompts: Path | None = None
    corrections: Path | None = None
    seed: int = 0
    config: Path | None = None

    @property
    def files(self) -> tuple[object, ...]:
        """The files that these options name."""
        return self.prompts, self.corrections, self.config

    def __post_init__(self) -> None:
        if (scratch := set(self.backbone) & set(FROM_SCRATCH)) and not self.finetune:
            raise KeyoutError(f"The backbone {min(scratch)} starts from nothing. Add --finetune.")
        if self.head == "descriptions" and not self.prompts:
            raise KeyoutError("The head descriptions goes by words alone. Add --prompts FILE.")
        if self.prompts and self.finetune:
            raise KeyoutError("--finetune can't be used with --prompts. Leave out one of them.")
        check_shares(self.max_error, self.unseen)
        check_range("seed", self.seed, 0, 2**32 - 1)


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    """The rarer settings of training: the keys of a `--config` file.

    Attributes:
        size: The side of the square that a backbone sees, in pixels.
        readout: Whether DINOv2 describes one "subject", or a "scene" with things all over it.
        precision: The arithmetic of the backbone. With fp32, fine-tuning has no mixed precision.
        mirror: Average each embedding with that of the mirror image, at twice the time.
        folds: The number of cross-validation folds.
        novelty: The score that tells unseen species from known ones.
        threshold: Replace the promise by this fixed threshold on the softmax output.
        pooling: Whether an observation averages its photos' scores or their probabilities.
        fusion: How context joins the photo's evidence.
        loss: The loss for 0/1 traits, and for the linear and mlp heads.
        positive_weight: The weight of positives in the balanced and weighted losses.
        outputs: One output a 0/1 trait, or two.
        sampler: How rows are drawn when rare labels are to be favoured.
    """

    size: int | None = None
    readout: Literal["subject", "scene"] | None = None
    precision: Literal["int8", "fp32"] = "int8"
    mirror: bool = False
    folds: int = 10
    novelty: NoveltyName = "auto"
    threshold: float | None = None
    pooling: Literal["scores", "probabilities"] = "scores"
    fusion: Literal["auto", "prior", "xgboost"] = "auto"
    loss: LossName | None = None
    positive_weight: float = 0.5
    outputs: Literal["sigmoid", "softmax"] = "sigmoid"
    sampler: SamplerName | None = None

    def __post_init__(self) -> None:
        check_range("size", self.size, 28, 1024)
        check_range("folds", self.folds, 2, 50)
        check_range("threshold", self.threshold, 0, 1)
        check_range("positive_weight", self.positive_weight, 0, 1)


@dataclass(frozen=True, kw_only=True)
class FinetuneOptions:
    """The settings of `--finetune`: more keys of a `--config` file. None leaves it to the recipe.

    Attributes:
        blocks: How many of the backbone's last blocks are tuned.
        epochs: The most passes over the photos.
        patience: Stop after so many epochs without a lower validation loss.
        rate: The peak learning rate of the last block.
        batch: The photos in a step, over all devices.
        optimiser: AdamW, or SGD with Nesterov momentum.
        augment: How much each photo is changed at random.
        views: How many versions of each photo the frozen blocks run on, on a processor.
        rank_weights: Whether ranks count equally in the loss, or by their numbers of classes.
        networks: One backbone "shared" by all ranks, or one for "each", joined afterwards.
        fall_back: Keep the frozen backbone if it does better on the validation photos.
    """

    blocks: int | None = None
    epochs: int | None = None
    patience: int = 4
    rate: float | None = None
    batch: int | None = None
    optimiser: Literal["adamw", "sgd"] = "adamw"
    augment: Literal["none", "light", "full"] = "light"
    views: int = 2
    rank_weights: Literal["equal", "scaled"] = "equal"
    networks: Literal["shared", "each"] = "shared"
    fall_back: bool = True

    def __post_init__(self) -> None:
        for name in ("blocks", "epochs", "patience", "views"):
            check_range(name, getattr(self, name), 1, 1000)
        check_range("rate", self.rate, 1e-8, 1000)
        check_range("batch", self.batch, 2, 65536)
