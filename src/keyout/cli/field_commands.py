"""The commands that put a model in other people's hands."""

import json
from pathlib import Path

import keyout
from keyout.cli.app import (
    ExportOptions,
    InputOptions,
    Json,
    Output,
    Overwrite,
    PredictOptions,
    ServeOptions,
    app,
    given,
)


@app.command(sort_key=10)
def serve(
    model: Path,
    /,
    *more: str,
    review: tuple[str, ...] = (),
    output: Output = None,
    overwrite: Overwrite = False,
    serving: ServeOptions = None,
    input_options: InputOptions = None,
    predict_options: PredictOptions = None,
) -> None:
    """Serve a page to identify and review with, and an HTTP API.

    Args:
        model: The model file.
        more: Further inputs to review, such as the boxes for --crop.
        review: Photos, or a table of answers or of an audit, to go through.
        output: The table for the review's decisions, by default reviewed.csv.
    """
    keyout.serve(
        model,
        review=(*review, *more),
        output=output,
        overwrite=overwrite,
        **given(serving, input_options, predict_options),
    )


@app.command(sort_key=11)
def export(
    model: Path,
    /,
    *,
    output: Output = None,
    overwrite: Overwrite = False,
    exporting: ExportOptions = None,
    predict_options: PredictOptions = None,
    as_json: Json = False,
) -> None:
    """Write a model for phones and small devices.

    Args:
        model: The model file.
        output: The folder, by default named after the model and the format.
    """
    options = given(exporting, predict_options)
    output = output or Path(f"{model.stem}-{options.get('format') or 'onnx'}")
    found = keyout.export(model, output, overwrite=overwrite, **options)
    size = sum(found["files"].values()) / 1e6
    print(
        json.dumps(found)
        if as_json
        else f"Wrote {output} ({size:.1f} MB). It agrees with the model."
    )
