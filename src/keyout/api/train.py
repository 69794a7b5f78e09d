"""`keyout.train`"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from keyout.api.model import Model
from keyout.errors import KeyoutError
from keyout.files import Output, StrPath, Writer, is_model
from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.readers import Inputs, flatten
from keyout.model.file import write_model
from keyout.options import with_config
from keyout.pipeline.evaluation import evaluate_dataset, summarise
from keyout.pipeline.predictor import Predictor
from keyout.pipeline.preparation import TrainingInput, TrainSettings, prepare
from keyout.pipeline.training import TrainingResult, fit
from keyout.pipeline.unlabelled import read_unlabelled, with_unlabelled
from keyout.pipeline.without_photos import prepare_without_photos
from keyout.runtime import is_follower


class TrainedModel(Model):
    """A model fresh from training, which can still write its report."""

    def __init__(
        self, training_input: TrainingInput, result: TrainingResult, inputs: Sequence[object]
    ) -> None:
        super().__init__(result.model)
        self._input, self._result, self._inputs = training_input, result, inputs

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """As `Model.save`, but never in place of a file that it was trained from."""
        write_model(self.bundle, Writer("train", self._inputs, overwrite).claim(path, is_model))

    def write_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the report as one HTML file. Unlike the model, it holds some of the photos.

        Args:
            path: The file. It may replace an earlier report that no one has changed.
            overwrite: Let it replace another file too.
        """
        self._write_report(Writer("train", self._inputs, overwrite).claim(path))

    def _write_report(self, page: Output) -> None:
        from keyout.report.training import write_training_report

        write_training_report(self._input, self._result, page)


def train(
    data: Inputs = (), *, output: StrPath | None = None, overwrite: bool = False, **options: Any
) -> TrainedModel:
    """Train an identifier.

    Args:
        data: Folders, tables or data frames of labelled photos; one, or a list. With `prompts`
            there may be none.
        output: Where to save the model. Its report goes beside it, ending in `.html`.
        overwrite: Replace files that this function did not write, or that have been changed.
        **options: Any option of `keyout train`, or key of its config file;
            `validation`, labelled photos to set the promise on and never learn from; and
            `unlabelled`, photos with no label to learn from too.
    """
    given = with_config(options)
    validation, unlabelled = (flatten(given.pop(key, None)) for key in ("validation", "unlabelled"))
    settings, inputs = TrainSettings.of(given), flatten(data)
    training = settings.training
    writer = Writer("train", [*settings.files, *inputs, *validation, *unlabelled], overwrite)
    model_file = writer.claim(output, is_model) if output else None
    page = writer.claim(report_path(output)) if output else None
    if inputs or not training.prompts:
        labelled = read_labelled(inputs, settings.input_options, training.corrections, validation)
        others = read_unlabelled(unlabelled, settings, labelled.cropped) if unlabelled else None
        training_input = prepare(labelled, settings)
        if others:
            training_input = with_unlabelled(training_input, others, settings)
    elif unlabelled:
        raise KeyoutError(
            "--unlabelled needs labelled photos beside it. Give some, or leave it out."
        )
    else:
        training_input = prepare_without_photos(settings)
    figures = {}
    if training.finetune:
        from keyout.pipeline.finetuning import fine_tune

        training_input, figures["finetune"] = fine_tune(training_input, settings)
    result = fit(training_input)
    if training_input.test:
        predictor = Predictor(result.model, device=settings.device_options)
        tested = evaluate_dataset(predictor, training_input.test)
        figures["test"] = summarise(predictor, tested)
    model = replace(result.model, estimate=result.model.estimate | figures)
    trained = TrainedModel(training_input, replace(result, model=model), writer.inputs)
    if model_file and page and not (training.finetune and is_follower()):
        write_model(model, model_file)
        trained._write_report(page)
    return trained


def report_path(model: StrPath) -> Path:
    """Where the report of a model saved at this path goes."""
    path = Path(model)
    if path.suffix.lower() == ".html" or not path.name:
        raise KeyoutError(f"{path} can't be a model's name. Choose one that ends in .keyout.")
    return path.with_suffix(".html")
