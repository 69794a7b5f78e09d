"""The settings for using a model."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from keyout.errors import KeyoutError
from keyout.extras import require
from keyout.options.parsing import Names, Texts, check_range, check_shares


@dataclass(frozen=True, kw_only=True)
class PredictOptions:
    """What may change from one use of a model to the next, without retraining.

    Attributes:
        max_error: The share of the answers at each rank that may be wrong.
        unseen: The share of photos expected to show species that the model never saw.
        per_class: Keep within --max-error for each species on its own, not only for each rank.
        checklist: The taxa that occur here: a list of names, or a species-by-region matrix.
        threshold: Name whatever has a raw probability of at least this, with no limit on errors.
        region: The checklist's region to use, or the input's column that gives one for each row.
    """

    max_error: float | None = None
    unseen: float | None = None
    per_class: bool | None = None
    checklist: Path | None = None
    region: str | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        check_range("threshold", self.threshold, 0, 1)
        check_shares(self.max_error, self.unseen)


@dataclass(frozen=True, kw_only=True)
class RecordOptions:
    """What makes records of the answers.

    Attributes:
        labels: A table of a person's labels, which replace the model's answers.
        independence: Join a species' records at a deployment that are under these minutes apart.
        deployments: A table with each deployment's name, start, end, latitude and longitude.
        clock_offset: What to add to the cameras' times, such as +1h; or a table by deployment.
        timezone: The zone of the cameras' clocks, such as UTC+1 or Europe/Vienna.
    """

    labels: Path | None = None
    independence: float | None = None
    deployments: Path | None = None
    clock_offset: str | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        check_range("independence", self.independence, 0, 1_000_000)

    @property
    def offset_table(self) -> Path | None:
        """The file that `clock_offset` names, if it is no offset itself."""
        named = self.clock_offset and re.search(r"\.[A-Za-z]{3,}$", self.clock_offset)
        return Path(str(self.clock_offset)) if named else None

    @property
    def files(self) -> list[Path | None]:
        """The tables that these options read."""
        return [self.labels, self.deployments, self.offset_table]


@dataclass(frozen=True, kw_only=True)
class CountOptions:
    """What to count by, and how well.

    Attributes:
        by: Columns of the input or of the deployments; or deployment, day, week or month.
        random_sample: The labels are of observations that were drawn at random.
        precision: Say how many to check for counts within this share of the truth; by default 0.1.
    """

    by: Names = ()
    random_sample: bool = False
    precision: float = 0.1

    def __post_init__(self) -> None:
        check_range("precision", self.precision, 0.001, 1)


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """What to do with the answers.

    Attributes:
        keep: Columns of the input to carry into the answers.
        format: table (the default), dwc (for GBIF), camtrap (Camtrap DP), camtrapr or megadetector.
        sort_into: Link or copy each photo into a folder for its answer, under this one.
        crops_into: Save each subject, cut out, in a folder for its answer under this one.
        without_people: Keep photos that may show a person or a vehicle out of those folders.
    """

    keep: Names = ()
    format: str | None = None
    sort_into: Path | None = None
    crops_into: Path | None = None
    without_people: bool = False

    @property
    def folders(self) -> list[Path]:
        """Those that photos are to be put in."""
        return [folder for folder in (self.sort_into, self.crops_into) if folder]

    def __post_init__(self) -> None:
        if self.without_people and not self.folders:
            raise KeyoutError(
                "--without-people keeps photos out of folders. Add --sort-into or --crops-into."
            )


@dataclass(frozen=True, kw_only=True)
class DeviceOptions:
    """Which hardware looks at the photos.

    Attributes:
        device: cpu, the default; or a GPU, which needs PyTorch and the backbone's own files.
        ray: The address of a Ray cluster whose nodes can read the photos.
    """

    device: Literal["cpu", "cuda", "mps"] = "cpu"
    ray: str | None = None

    def __post_init__(self) -> None:
        if self.ray and self.device != "cpu":
            raise KeyoutError(
                "A Ray cluster embeds on its processors. Leave out --device or --ray."
            )
        if self.ray:
            require({"--ray": "ray"})
        if self.device != "cpu":
            require({"--device": "torch"})


@dataclass(frozen=True, kw_only=True)
class ExplainOptions:
    """What else `explain` is to show of a photo.

    Attributes:
        each: Explain each photo of a folder or table, and not the set as a whole.
        text: Show where an image-text model finds these words.
        hide: Answer again with a box hidden: left,top,width,height, as shares from 0 to 1.
        drop: Answer again without a description: a trait, or class:trait.
        reword: Answer again with another description: class:trait=new text.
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
class ServeOptions:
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
        check_range("port", self.port, 0, 65535)


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """What `export` writes.

    Attributes:
        format: onnx, the default, for ONNX Runtime; or web, a page that works offline.
        runtime: A folder or npm tarball of onnxruntime-web, in place of downloading it.
    """

    format: Literal["onnx", "web"] = "onnx"
    runtime: Path | None = None
