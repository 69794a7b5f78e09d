"""Every setting, once. The command line and the Python functions both take them from here.

This module is imported for `keyout --help`, so it needs the standard library alone.
"""

import dataclasses
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from keyout.errors import KeyoutError, listing

Names = tuple[str, ...]
"""Given as a list, or as one text with commas between the names."""
HeadName = Literal["discriminant", "linear", "mlp", "knn", "forest", "svm", "xgboost"]
LossName = Literal[
    "plain", "balanced", "weighted", "focal", "dice", "asymmetric", "distribution", "adjusted"
]
SamplerName = Literal["none", "ml-ros", "remedial", "balanced"]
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
    """

    image: str | None = None
    ranks: Names = ()
    observation: str | None = None
    group: str | None = None
    photos: Path | None = None
    dates: Literal["day-first", "month-first"] | None = None

    def __post_init__(self) -> None:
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
        backbone: A timm or transformers model, by name or folder. Repeat it to join several.
        head: The classifier on top of the backbone; by default discriminant.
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
    seed: int = 0
    config: Path | None = None

    def __post_init__(self) -> None:
        _check_shares(self.max_error, self.unseen)
        _check("seed", self.seed, 0, 2**32 - 1)


@dataclass(frozen=True, kw_only=True)
class Method:
    """The rarer settings of training: the keys of a `--config` file.

    Attributes:
        size: The side of the square that a backbone sees, in pixels.
        readout: Whether DINOv2 describes one "subject", or a "scene" with things all over it.
        precision: The arithmetic of the backbone.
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
            values[kind][name] = _names(value) if form == Names else value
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


def _names(value: Any) -> Any:
    parts = value if isinstance(value, list | tuple) else [value]
    return tuple(name.strip() for part in parts for name in str(part).split(",") if name.strip())


def _check_shares(max_error: float | None, unseen: float | None) -> None:
    _check("max_error", max_error, 0.001, 0.5)
    _check("unseen", unseen, 0, 0.9)


def _check(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise KeyoutError(f"{name} is {value}, but must lie between {low} and {high}.")
