"""The commands that make, use and judge a model."""

from pathlib import Path
from typing import Any

import keyout
from keyout.cli.app import (
    CountOptions,
    DeviceOptions,
    ExplainOptions,
    InputOptions,
    Json,
    Output,
    OutputOptions,
    Overwrite,
    PredictOptions,
    RecordOptions,
    TrainOptions,
    app,
    given,
)
from keyout.errors import KeyoutError


@app.command(sort_key=1)
def train(
    *data: str,
    output: Output = None,
    overwrite: Overwrite = False,
    validation: tuple[str, ...] = (),
    unlabelled: tuple[str, ...] = (),
    input_options: InputOptions = None,
    training: TrainOptions = None,
    device_options: DeviceOptions = None,
    as_json: Json = False,
) -> None:
    """Train an identifier, and write it with its report.

    Args:
        data: Folders, tables or archives of labelled photos.
        output: The model file, by default model.keyout. The report goes beside it as .html.
        validation: Labelled photos to test the model and set its thresholds on, not to learn from.
        unlabelled: Photos with no label, to learn from too. Repeat it for several inputs.
    """
    from keyout.api.train import report_path
    from keyout.cli.printing import show_training
    from keyout.runtime import is_follower

    output, options = output or Path("model.keyout"), given(input_options, training, device_options)
    options |= {"validation": validation or None, "unlabelled": unlabelled or None}
    model = keyout.train(data, output=output, overwrite=overwrite, **options)
    if not ("finetune" in model.estimate and is_follower()):
        show_training(
            model.estimate, as_json, {"model": str(output), "report": str(report_path(output))}
        )


@app.command(sort_key=2)
def identify(
    model: Path,
    /,
    *inputs: str,
    output: Output = None,
    overwrite: Overwrite = False,
    input_options: InputOptions = None,
    predict_options: PredictOptions = None,
    record_options: RecordOptions = None,
    output_options: OutputOptions = None,
    device_options: DeviceOptions = None,
    as_json: Json = False,
) -> None:
    """Name what is in photos, as far as the model is sure.

    Args:
        model: The model file.
        inputs: Photos, folders of photos, or tables and archives that list them.
        output: A .csv, .tsv, .parquet, .jsonl or .json file. Without it, the answers are printed.
    """
    from keyout.api.identify import identifying
    from keyout.cli.printing import show_identified

    options = given(input_options, predict_options, record_options, output_options, device_options)
    with identifying(model, inputs, output, overwrite, options) as found:
        show_identified(found, output, as_json)


@app.command(sort_key=2.5)
def count(
    model: Path,
    /,
    *inputs: str,
    output: Output = None,
    overwrite: Overwrite = False,
    count_options: CountOptions = None,
    record_options: RecordOptions = None,
    input_options: InputOptions = None,
    predict_options: PredictOptions = None,
    device_options: DeviceOptions = None,
    as_json: Json = False,
) -> None:
    """Estimate how many observations there are of each taxon, with 95% intervals.

    Args:
        model: The model file.
        inputs: Photos, folders of photos, or tables and archives that list them.
        output: A .csv, .tsv, .parquet or .jsonl file. A page goes beside it as .html.
    """
    from keyout.api.count import count_survey
    from keyout.cli.printing import show_survey

    options = given(count_options, record_options, input_options, predict_options, device_options)
    show_survey(count_survey(model, inputs, output, overwrite, options), output, as_json)


@app.command(sort_key=3, usage="Usage: keyout evaluate [OPTIONS] MODEL... DATA...")
def evaluate(
    *paths: str,
    output: Output = None,
    overwrite: Overwrite = False,
    by: str | None = None,
    ensemble: bool = False,
    input_options: InputOptions = None,
    predict_options: PredictOptions = None,
    device_options: DeviceOptions = None,
    as_json: Json = False,
) -> None:
    """Test models on labelled photos: how often they answer, and how often they are wrong.

    Args:
        paths: Model files, oldest first, or a folder of them; then labelled photos.
        output: An HTML file for the figures and plots.
        by: A column to break the results down by.
        ensemble: Take the models as one, each answering for its own deepest rank.
    """
    from keyout.cli.printing import show_evaluation

    models: list[Any] = [*paths[:1], *(path for path in paths[1:] if path.endswith(".keyout"))]
    data = [path for path in paths[1:] if not path.endswith(".keyout")]
    if not data:
        raise KeyoutError("evaluate takes a model and then labelled photos.")
    model, options = (
        models if len(models) > 1 else models[0],
        given(input_options, predict_options, device_options),
    )
    result = keyout.evaluate(
        model, data, output=output, overwrite=overwrite, by=by, ensemble=ensemble, **options
    )
    show_evaluation(result, as_json, {"report": str(output)} if output else {})


@app.command(sort_key=4)
def calibrate(
    model: Path,
    /,
    *data: str,
    output: Output = None,
    overwrite: Overwrite = False,
    input_options: InputOptions = None,
    predict_options: PredictOptions = None,
    device_options: DeviceOptions = None,
    as_json: Json = False,
) -> None:
    """Adjust a model to a new place, from labelled photos, so that --max-error holds there.

    Args:
        model: The model file.
        data: Folders or tables of labelled photos: a random sample, not only the hard ones.
        output: The calibrated model. By default it is saved beside MODEL, as NAME-calibrated.
    """
    from keyout.cli.printing import show_figures
    from keyout.report.summary import Measured

    output = output or model.parent / f"{model.stem}-calibrated.keyout"
    calibrated = keyout.calibrate(
        model,
        data,
        output=output,
        overwrite=overwrite,
        **given(input_options, predict_options, device_options),
    )
    title = "Each photo was tested on a calibration that had not used it"
    files = {"model": str(output)}
    show_figures(calibrated.estimate, title, Measured.IN_CALIBRATION, as_json, files)


@app.command(sort_key=5)
def compare(
    *data: str,
    output: Output = None,
    overwrite: Overwrite = False,
    backbone: tuple[str, ...] = (),
    head: tuple[str, ...] = (),
    loss: tuple[str, ...] = (),
    preset: tuple[str, ...] = (),
    finetune: bool = False,
    config: Path | None = None,
    traits: tuple[str, ...] = (),
    context: tuple[str, ...] = (),
    prompts: Path | None = None,
    validation: tuple[str, ...] = (),
    folds: int | None = None,
    seed: int | None = None,
    input_options: InputOptions = None,
    device_options: DeviceOptions = None,
    as_json: Json = False,
) -> None:
    """Try several methods on the same photos, and say which differences could be chance.

    Args:
        data: Folders, tables or archives of labelled photos.
        output: The page, by default compare.html. The table goes beside it as .csv.
        backbone: Backbones to try, with commas between them. A plus joins two into one.
        head: Heads to try.
        loss: Losses to try.
        preset: Presets to try.
        finetune: Try each both frozen and fine-tuned.
        config: A TOML file of settings. Any that is a list is tried in each of its values.
        traits: Columns to predict beside the name.
        context: Columns that will be known when identifying.
        prompts: A file that describes each class in words.
        validation: Labelled photos to compare on, in place of folds.
        folds: The number of parts for cross-validation; by default 5.
        seed: The same data and seed give the same folds.
    """
    from keyout.api.compare import output_paths
    from keyout.cli.printing import show_comparison

    output = output or Path("compare.html")
    lists = {"backbone": backbone, "head": head, "loss": loss, "preset": preset, "traits": traits}
    lists |= {"context": context, "validation": validation}
    options = {name: own for name, own in lists.items() if own} | given(
        input_options, device_options
    )
    options |= {"config": config, "prompts": prompts, "folds": folds, "seed": seed}
    table = keyout.compare(
        data,
        output=output,
        overwrite=overwrite,
        finetune=[False, True] if finetune else None,
        **options,
    )
    page, written = map(str, output_paths(output))
    show_comparison(table, as_json, {"report": page, "table": written})


@app.command(sort_key=7)
def explain(
    model: Path,
    /,
    *photos: str,
    output: Output = None,
    overwrite: Overwrite = False,
    data: tuple[str, ...] = (),
    explaining: ExplainOptions = None,
    input_options: InputOptions = None,
    predict_options: PredictOptions = None,
    as_json: Json = False,
) -> None:
    """Show why a photo got its answer, or what the model goes by over a whole set.

    Args:
        model: The model file.
        photos: Photos to explain one by one, or a labelled folder or table to explain as a set.
        output: The page, by default explanation.html. The maps also go beside it as PNGs.
        data: The training photos, to show the nearest of them.
    """
    from keyout.cli.printing import show_explained

    output, options = (
        output or Path("explanation.html"),
        given(explaining, input_options, predict_options),
    )
    show_explained(
        keyout.explain(
            model, photos, output=output, overwrite=overwrite, data=data or None, **options
        ),
        as_json,
        {"report": str(output)},
    )


@app.command(sort_key=20)
def demo(*, output: Output = None, overwrite: Overwrite = False, as_json: Json = False) -> None:
    """Draw invented animals, train on them, and identify new drawings. It needs no data.

    Args:
        output: Keep the model in this file, with its report beside it.
    """
    from keyout.cli.printing import show_answers

    show_answers(keyout.demo(output, overwrite=overwrite), as_json)
