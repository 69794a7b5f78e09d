"""The commands. Their options are the fields of `keyout.options`, which hold the help too."""

from dataclasses import fields, make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from cyclopts import App, Parameter

import keyout
from keyout.errors import KeyoutError
from keyout.options import Answering, Layout, Training

app = App(
    name="keyout",
    help="Train a photo identifier that answers as deep as it can, at the error rate you allow.",
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)

Output = Annotated[Path | None, Parameter(name=["--output", "-o"])]
Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object.")]


def _flags(options: type, group: str) -> Any:
    """Flags for the fields of `options`. Each is None unless given, so a config file can set it."""
    optional = [(part.name, cast(Any, part.type) | None, None) for part in fields(options)]
    twin = make_dataclass(options.__name__, optional, kw_only=True)
    twin.__doc__, twin.__module__ = options.__doc__, options.__module__
    return Annotated[twin | None, Parameter(name="*", group=group)]


if TYPE_CHECKING:
    LayoutFlags = object
    TrainingFlags = object
    AnsweringFlags = object
else:
    LayoutFlags = _flags(Layout, "Reading the input")
    TrainingFlags = _flags(Training, "Training")
    AnsweringFlags = _flags(Answering, "Answering")


@app.command(sort_key=1)
def train(
    *data: str,
    output: Output = None,
    layout: LayoutFlags = None,
    training: TrainingFlags = None,
    as_json: Json = False,
) -> None:
    """Train an identifier, and write it with its report.

    Args:
        data: Folders or tables of labelled photos.
        output: The model file, by default model.keyout. The report goes beside it as .html.
    """
    from keyout.api.train import report_path
    from keyout.cli.printing import show_figures

    output = output or Path("model.keyout")
    model = keyout.train(data, output=output, **_given(layout, training))
    written = {"model": str(output), "report": str(report_path(output))}
    show_figures(model.estimate, "Cross-validated", as_json, written)


@app.command(sort_key=2)
def identify(
    model: Path,
    /,
    *inputs: str,
    output: Output = None,
    layout: LayoutFlags = None,
    answering: AnsweringFlags = None,
    as_json: Json = False,
) -> None:
    """Answer for photos, folders or tables.

    Args:
        model: The model file.
        inputs: Photos, folders of photos, or tables that list them.
        output: A .csv, .tsv, .parquet or .jsonl file. Without it, the answers are printed.
    """
    from keyout.api.identify import run_identify
    from keyout.cli.printing import show_identified

    show_identified(run_identify(model, inputs, output, _given(layout, answering)), output, as_json)


@app.command(sort_key=3, usage="Usage: keyout evaluate [OPTIONS] MODEL... DATA...")
def evaluate(
    *paths: str,
    output: Output = None,
    layout: LayoutFlags = None,
    answering: AnsweringFlags = None,
    as_json: Json = False,
) -> None:
    """Score models on labelled photos. Unseen species among them give the open-set analysis.

    Args:
        paths: One or more model files, then folders or tables of labelled photos.
        output: An HTML file for the figures and plots.
    """
    from keyout.cli.printing import show_evaluation

    models: list[Any] = [*paths[:1], *(path for path in paths[1:] if path.endswith(".keyout"))]
    data = [path for path in paths if path not in models]
    if not data:
        raise KeyoutError("evaluate takes a model and then labelled photos.")
    model = models if len(models) > 1 else models[0]
    result = keyout.evaluate(model, data, output=output, **_given(layout, answering))
    show_evaluation(result, as_json, {"report": str(output)} if output else {})


@app.command(sort_key=4)
def calibrate(
    model: Path,
    /,
    *data: str,
    output: Output = None,
    layout: LayoutFlags = None,
    answering: AnsweringFlags = None,
    as_json: Json = False,
) -> None:
    """Reset the promise from labelled photos of the place where the model will be used.

    Args:
        model: The model file.
        data: Folders or tables of labelled photos: a fair sample, not only the hard ones.
        output: The calibrated model. By default it is saved beside MODEL, as NAME-calibrated.
    """
    from keyout.cli.printing import show_figures

    output = output or model.parent / f"{model.stem}-calibrated.keyout"
    calibrated = keyout.calibrate(model, data, output=output, **_given(layout, answering))
    show_figures(calibrated.estimate, "On these photos", as_json, {"model": str(output)})


@app.command(sort_key=5)
def demo(*, output: Output = None, as_json: Json = False) -> None:
    """Draw invented animals, train on them, and identify new drawings. It needs no data.

    Args:
        output: Keep the model in this file, with its report beside it.
    """
    from keyout.cli.printing import show_answers

    show_answers(keyout.demo(output), as_json)


def _given(*groups: object) -> dict[str, Any]:
    return {name: value for group in filter(None, groups) for name, value in vars(group).items()}
