"""The command line's shape. Options are the fields of `keyout.options`, which hold the help too."""

from dataclasses import fields, make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from cyclopts import App, Parameter

from keyout import options

app = App(
    name="keyout",
    help="Train a photo identifier that answers as deep as it can, at the error rate you allow.",
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)

Output = Annotated[Path | None, Parameter(name=["--output", "-o"])]
Overwrite = Annotated[
    bool,
    Parameter(help="Replace files that this command did not write, or that have been changed."),
]
Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object.")]
Find = Annotated[bool | None, Parameter(negative="--no-find")]
_AS_FLAGS = {
    name: Annotated[bool | None, Parameter(negative=f"--no-{name}")] for name in ("crop", "find")
}
"""In `--crop boxes.json` the file is one more input, which `read` knows by its content."""


def given(*groups: object) -> dict[str, Any]:
    """The flags of these groups, as keywords."""
    return {name: value for group in filter(None, groups) for name, value in vars(group).items()}


def _flags(kind: type, group: str) -> Any:
    """Flags for the fields of `kind`. Each is None unless given, so a config file can set it."""
    optional = [
        (part.name, _AS_FLAGS.get(part.name) or cast(Any, part.type) | None, None)
        for part in fields(kind)
    ]
    twin = make_dataclass(kind.__name__, optional, kw_only=True)
    twin.__doc__, twin.__module__ = kind.__doc__, kind.__module__
    return Annotated[twin | None, Parameter(name="*", group=group)]


if TYPE_CHECKING:
    CountOptions = object
    RecordOptions = object
    PredictOptions = object
    ExplainOptions = object
    ExportOptions = object
    FetchOptions = object
    InputOptions = object
    OutputOptions = object
    DeviceOptions = object
    ServeOptions = object
    SplitOptions = object
    TrainOptions = object
else:
    PredictOptions = _flags(options.PredictOptions, "Answering")
    CountOptions = _flags(options.CountOptions, "Counting")
    RecordOptions = _flags(options.RecordOptions, "Making records")
    ExplainOptions = _flags(options.ExplainOptions, "Explaining a photo")
    ExportOptions = _flags(options.ExportOptions, "Exporting")
    FetchOptions = _flags(options.FetchOptions, "Downloading")
    InputOptions = _flags(options.InputOptions, "Reading the input")
    OutputOptions = _flags(options.OutputOptions, "Writing the answers")
    DeviceOptions = _flags(options.DeviceOptions, "Where it runs")
    ServeOptions = _flags(options.ServeOptions, "Serving")
    SplitOptions = _flags(options.SplitOptions, "Splitting")
    TrainOptions = _flags(options.TrainOptions, "Training")
