"""`keyout.train`"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from keyout.api.model import Model
from keyout.assess.summary import summarise
from keyout.errors import KeyoutError
from keyout.files import Output, StrPath, Writer, is_model
from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.readers import Inputs, flatten
from keyout.model.file import write_parts
from keyout.options import PredictOptions, with_config
from keyout.pipeline.evaluation import judge
from keyout.pipeline.preparation import TrainingInput, TrainSettings, prepare
from keyout.pipeline.training import TrainingResult, fit
from keyout.pipeline.zero_shot import prepare_without_photos
from keyout.runtime import is_follower


class TrainedModel(Model):
    """A model fresh from training, which can still write its report."""

    def __init__(
        self, training_input: TrainingInput, fitted: TrainingResult, inputs: Sequence[object]
    ) -> None:
        super().__init__(fitted.parts)
        self._prepared, self._fitted, self._inputs = training_input, fitted, inputs

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """As `Model.save`, but never in place of a file that it was trained from."""
        write_parts(self.parts, Writer("train", self._inputs, overwrite).claim(path, is_model))

    def write_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the report as one HTML file. Unlike the model, it holds some of the photos.

        Args:
            path: The file. It may replace an earlier report that no one has changed.
            overwrite: Let it replace another file too.
        """
        self._write_report(Writer("train", self._inputs, overwrite).claim(path))

    def _write_report(self, page: Output) -> None:
        from keyout.report.training import write_training_report

        write_training_report(self._prepared, self._fitted, page)


def train(
    data: Inputs = (), *, output: StrPath | None = None, overwrite: bool = False, **options: Any
) -> TrainedModel:
    """Train an identifier.

    Args:
        data: Folders, tables or data frames of labelled photos; one, or a list. With `prompts`
            there may be none.
        output: Where to save the model. Its report goes beside it, ending in `.html`.
        overwrite: Replace files that this function did not write, or that have been changed.
        **options: Any field of `options.InputOptions`, `TrainOptions`, `MethodOptions`, `FinetuneOptions` and `DeviceOptions`; and
            `validation`, labelled photos to set the promise on and never learn from.
    """
    given = with_config(options)
    validation = given.pop("validation", None)
    settings, inputs = TrainSettings.of(given), flatten(data)
    training = settings.training
    writer = Writer("train", [*settings.files, *inputs, *flatten(validation)], overwrite)
    model_file = writer.claim(output, is_model) if output else None
    page = writer.claim(report_path(output)) if output else None
    if inputs or not training.prompts:
        training_input = prepare(
            read_labelled(inputs, settings.input_options, training.corrections, validation),
            settings,
        )
    else:
        training_input = prepare_without_photos(settings)
    figures = {}
    if training.finetune:
        from keyout.pipeline.finetuning import fine_tune

        training_input, figures["finetune"] = fine_tune(training_input, settings)
    fitted = fit(training_input)
    if training_input.test:
        model, predict_options = Model(fitted.parts).on(settings.device_options), PredictOptions()
        parameters = list(fitted.parts.parameters)
        judged = judge(
            model, training_input.test, predict_options, settings.input_options.dates, parameters
        )
        figures["test"] = summarise(model, judged, predict_options, parameters)[1]
    parts = fitted.parts.with_estimate(fitted.parts.manifest.estimate | figures)
    trained = TrainedModel(training_input, replace(fitted, parts=parts), writer.inputs)
    if model_file and page and not (training.finetune and is_follower()):
        write_parts(parts, model_file)
        trained._write_report(page)
    return trained


def report_path(model: StrPath) -> Path:
    """Where the report of a model saved at this path goes."""
    path = Path(model)
    if path.suffix.lower() == ".html" or not path.name:
        raise KeyoutError(f"{path} can't be a model's name. Choose one that ends in .keyout.")
    return path.with_suffix(".html")
