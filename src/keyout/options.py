"""Every setting, once. The command line and the Python functions both take them from here.

This module is imported for `keyout --help`, so it needs the standard library alone.
"""

import dataclasses
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from keyout.errors import KeyoutError, listing

Names = tuple[str, ...]
"""Given as a list, or as one text with commas between the names."""
Texts = Annotated[tuple[str, ...], "commas and all"]
"""Given as a list, or as one text."""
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
class Layout:
    """How the input is laid out.

    Attributes:
        image: The column of file names. Found by itself if it is called image, file or path.
        ranks: The label columns, highest first, or the names of the folder levels.
        observation: The column that says which photos show one specimen or event.
        group: The column whose rows must stay in one fold, such as a video or a day.
        photos: The folder that file names are relative to. By default, the table's own.
        dates: How to read a date such as 03/04/2024, where the column leaves that open.
        where: Keep the rows that meet a condition, such as lifeStage=adult,larva or length>10.
        taxonomy: A table or Darwin Core checklist that gives higher ranks and accepted names.
        crop: Look at each box, from the input itself or from MegaDetector's JSON among the inputs.
        events: Make an observation of the photos in a folder that are this many seconds apart.
    """

    image: str | None = None
    ranks: Names = ()
    observation: str | None = None
    group: str | None = None
    photos: Path | None = None
    dates: Literal["day-first", "month-first"] | None = None
    where: Texts = ()
    taxonomy: Path | None = None
    crop: bool | Path | None = None
    events: float | None = None

    @property
    def files(self) -> tuple[object, ...]:
        """The files that these options name."""
        return self.taxonomy, self.crop

    def __post_init__(self) -> None:
        _check("events", self.events, 0, 86400)
        if len(set(self.ranks)) < len(self.ranks):
            raise KeyoutError(f"ranks is {listing(self.ranks)}. Name each rank once.")


@dataclass(frozen=True, kw_only=True)
class Training:
    """What to learn, and what to promise.

    Attributes:
        traits: Columns to predict beside the name; "all" takes every column with no other job.
        context: Columns that will be known when identifying, such as place, date or habitat.
        max_error: The share of the answers at each rank that may be wrong; by default 0.05.
        unseen: The share of photos that may show species never trained on; by default 0.1.
        per_class: Keep the promise for each class on its own, not only for each rank.
        preset: Sets the backbone and how many pixels it sees; by default fast.
        backbone: A timm, transformers or open_clip model or its folder. Repeat it to join some.
        head: The classifier on top of the backbone; by default discriminant.
        finetune: Train the backbone too: minutes on a processor, and more of it on a GPU.
        prompts: A TOML or CSV file that describes each class in words.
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
            raise KeyoutError(
                "Tuning would part the photos from the words. Leave out --finetune or --prompts."
            )
        _check_shares(self.max_error, self.unseen)
        _check("seed", self.seed, 0, 2**32 - 1)


@dataclass(frozen=True, kw_only=True)
class Method:
    """The rarer settings of training: the keys of a `--config` file.

    Attributes:
        size: The side of the square that a backbone sees, in pixels.
        readout: Whether DINOv2 describes one "subject", or a "scene" with things all over it.
        precision: The arithmetic of the backbone.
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
        _check("size", self.size, 28, 1024)
        _check("folds", self.folds, 2, 50)
        _check("threshold", self.threshold, 0, 1)
        _check("positive_weight", self.positive_weight, 0, 1)


@dataclass(frozen=True, kw_only=True)
class Tuning:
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
            _check(name, getattr(self, name), 1, 1000)
        _check("rate", self.rate, 1e-8, 1000)
        _check("batch", self.batch, 2, 65536)


@dataclass(frozen=True, kw_only=True)
class Answering:
    """What may change from one use of a model to the next, without retraining.

    Attributes:
        max_error: The share of the answers at each rank that may be wrong.
        unseen: The share of photos expected to show species that the model never saw.
        per_class: Keep the promise for each class on its own, not only for each rank.
        checklist: The taxa that occur here: a list of names, or a species-by-region matrix.
        threshold: Drop the promise, and name whatever has a softmax output of at least this.
        region: The matrix's column to use, or the input's column that names one for each row.
    """

    max_error: float | None = None
    unseen: float | None = None
    per_class: bool | None = None
    checklist: Path | None = None
    region: str | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        _check("threshold", self.threshold, 0, 1)
        _check_shares(self.max_error, self.unseen)


@dataclass(frozen=True, kw_only=True)
class Reporting:
    """What to do with the answers.

    Attributes:
        keep: Columns of the input to carry into the answers.
        format: Keyout's table, Darwin Core terms, Camtrap DP observations or MegaDetector's JSON.
        sort_into: Link or copy each photo into a folder for its answer, under this one.
    """

    keep: Names = ()
    format: Literal["table", "dwc", "camtrap", "megadetector"] | None = None
    sort_into: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Running:
    """Where photos are embedded.

    Attributes:
        device: The processor, or a GPU through PyTorch, which needs the backbone's own files.
        ray: The address of a Ray cluster whose nodes can read the photos.
    """

    device: Literal["cpu", "cuda", "mps"] = "cpu"
    ray: str | None = None

    def __post_init__(self) -> None:
        if self.ray and self.device != "cpu":
            raise KeyoutError(
                "A Ray cluster embeds on its processors. Leave out --device or --ray."
            )


@dataclass(frozen=True, kw_only=True)
class Explaining:
    """What else `explain` is to show of a photo.

    Attributes:
        each: Explain each photo of a folder or table, and not the set as a whole.
        text: Show where an image-text model finds these words.
        hide: What if this box were hidden: left,top,width,height, as shares from 0 to 1.
        drop: What if a description were left out: a trait, or class:trait.
        reword: What if a description were other: class:trait=new text.
        backbone: The folder of the image-text backbone, if the model was trained from one.
    """

    each: bool = False
    text: Texts = ()
    hide: Texts = ()
    drop: Texts = ()
    reword: Texts = ()
    backbone: str | None = None

    @property
    def boxes(self) -> list[list[float]]:
        """The boxes to hide."""
        return [list(map(float, box.split(","))) for box in self.hide]

    def __post_init__(self) -> None:
        for box in self.hide:
            if not re.fullmatch(r"(\s*(0?\.\d+|0|1|1\.0*)\s*,){4}", f"{box},"):
                raise KeyoutError(f"hide is {box!r}. Give left,top,width,height, like 0,0,0.3,1.")


@dataclass(frozen=True, kw_only=True)
class Splitting:
    """How `split` divides the photos.

    Attributes:
        shares: Of training, validation and test; by default 70,15,15.
        stratify: The rank to keep in step; by default genus. Rows with no label there are dropped.
        fewest: Drop a class of that rank with fewer independent specimens; by default 3.
        traits: Columns to keep in step too; "all" takes every column with no other job.
        quick: Don't look at the photos, and so don't find near-duplicates.
        seed: The same data and seed give the same split.
    """

    shares: Names = ("70", "15", "15")
    stratify: str | None = None
    fewest: int = 3
    traits: Names = ()
    quick: bool = False
    seed: int = 0

    @property
    def fractions(self) -> list[float]:
        """The shares, adding up to one."""
        return [float(share) / sum(map(float, self.shares)) for share in self.shares]

    def __post_init__(self) -> None:
        _check("seed", self.seed, 0, 2**32 - 1)
        numbers = all(share.replace(".", "", 1).isdecimal() for share in self.shares)
        if len(self.shares) != 3 or not numbers or not float(self.shares[0]):
            raise KeyoutError(
                f"shares is {listing(self.shares)}. Give three numbers, like 70,15,15."
            )


@dataclass(frozen=True, kw_only=True)
class Fetching:
    """How `fetch` downloads.

    Attributes:
        rate: Requests a second to each host; by default 1.
        retries: Further tries after a failure that may pass; by default 3.
        max_mb: The largest file to accept; by default 50.
        timeout: The seconds that one download may take; by default 60.
        max_side: Shrink photos so that the longer side has this many pixels.
        private: Allow addresses on this machine or its own network.
    """

    rate: float = 1.0
    retries: int = 3
    max_mb: float = 50.0
    timeout: float = 60.0
    max_side: int | None = None
    private: bool = False

    def __post_init__(self) -> None:
        _check("rate", self.rate, 0.001, 10_000)
        _check("retries", self.retries, 0, 10)
        _check("max_mb", self.max_mb, 0.001, 1000)
        _check("timeout", self.timeout, 0.1, 3600)
        _check("max_side", self.max_side, 32, 20_000)


@dataclass(frozen=True, kw_only=True)
class Serving:
    """Where `serve` listens.

    Attributes:
        host: By default 127.0.0.1, this machine alone. Any other address needs a token.
        port: By default 8000; 0 takes any that is free.
        token: What clients must send. KEYOUT_TOKEN sets it too; one is made where it is needed.
    """

    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = None

    def __post_init__(self) -> None:
        _check("port", self.port, 0, 65535)


@dataclass(frozen=True, kw_only=True)
class Exporting:
    """What `export` writes.

    Attributes:
        format: onnx, the default, for ONNX Runtime; or web, a page that works offline.
        runtime: A folder or npm tarball of onnxruntime-web, in place of downloading it.
    """

    format: Literal["onnx", "web"] = "onnx"
    runtime: Path | None = None


def field_names(kind: type) -> set[str]:
    """The names of one kind's settings."""
    return {field.name for field in dataclasses.fields(kind)}


def take_all(given: Mapping[str, Any], *kinds: type) -> tuple[Any, ...]:
    """Sort the `given` settings into one checked object of each kind. None means the default."""
    from pydantic import TypeAdapter, ValidationError

    known = {field.name: (kind, field.type) for kind in kinds for field in dataclasses.fields(kind)}
    if strange := sorted(set(given) - set(known)):
        raise KeyoutError(
            f"There is no setting {listing(strange)}. There are: {listing(known, 40)}."
        )
    values: dict[type, dict[str, Any]] = {kind: {} for kind in kinds}
    for name, value in given.items():
        if value is not None:
            kind, form = known[name]
            lone = form == Texts and isinstance(value, str)
            values[kind][name] = (
                split_names(value) if form == Names else (value,) if lone else value
            )
    try:
        return tuple(TypeAdapter(kind).validate_python(values[kind]) for kind in kinds)
    except ValidationError as error:
        first = error.errors()[0]
        raise KeyoutError(f"{first['loc'][0]} is {first['input']!r}. {first['msg']}.") from None


def with_config(given: Mapping[str, Any]) -> dict[str, Any]:
    """Lay the settings that were `given` over those of the config file that they name."""
    settings = {name: value for name, value in given.items() if value is not None}
    if "config" not in settings:
        return settings
    path = Path(settings["config"])
    try:
        stored = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise KeyoutError(f"Can't read the config file {path}: {error}") from error
    return {name.replace("-", "_"): value for name, value in stored.items()} | settings


def split_names(value: Any) -> Names:
    """Names from a list, or from one text with commas between them."""
    parts = value if isinstance(value, list | tuple) else [value]
    return tuple(name.strip() for part in parts for name in str(part).split(",") if name.strip())


def _check_shares(max_error: float | None, unseen: float | None) -> None:
    _check("max_error", max_error, 0.001, 0.5)
    _check("unseen", unseen, 0, 0.9)


def _check(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise KeyoutError(f"{name} is {value}, but must lie between {low} and {high}.")
