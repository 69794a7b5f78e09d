"""`keyout.label`"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import APIRouter

import keyout
from keyout.active.observations import Looker
from keyout.active.reading import lone_table, read_to_label, with_photos_found
from keyout.api.load import load
from keyout.api.model import Model
from keyout.errors import KeyoutError
from keyout.files import StrPath, Writer, is_model
from keyout.inputs.dataset import Dataset
from keyout.inputs.readers import Inputs, flatten
from keyout.inputs.splits.assignment import REVIEWED_AS, SPOT_CHECK
from keyout.options import DeviceOptions, InputOptions, ServeOptions, take_all
from keyout.options.parsing import field_names
from keyout.progress import say
from keyout.tasks.contract import Figures
from keyout.web.decisions import is_review
from keyout.web.findings import FindingsReview, is_audit
from keyout.web.review import Review
from keyout.web.review_routes import review_routes
from keyout.web.server import listening, run_server


def label(
    inputs: Inputs,
    *,
    model: Model | StrPath | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Serve a page to label photos in, which learns as it goes, until interrupted.

    Args:
        inputs: Photos or clips, any input that lists them, or the table of an audit.
        model: A model to start from and to check, or the path of its file.
        output: The table for the decisions; by default `reviewed.csv`. Finishing writes the model,
            its report and the final table beside it.
        overwrite: Replace an `output` that is no table of decisions. One that is, is added to.
        **options: Any option of `keyout label`. With no `model`, any of `train`'s too.
    """
    (serving,) = take_all(_only(options, ServeOptions), ServeOptions)
    job = LabellingJob(flatten(inputs), model, output, overwrite, _without(options, ServeOptions))
    with listening(serving) as listener, job.routes() as routes:
        run_server(listener, serving, None, routes)


@dataclass(frozen=True)
class LabellingJob:
    """The arguments of `label`, from which the page is opened and the work is finished."""

    inputs: list[Any]
    model: Model | StrPath | None
    output: StrPath | None
    overwrite: bool
    options: dict[str, Any]

    @property
    def table(self) -> Path:
        """Where the decisions go."""
        return Path(self.output or "reviewed.csv")

    @contextmanager
    def routes(self) -> Iterator[APIRouter]:
        """The page's routes. The photos are embedded and learnt from until the block ends."""
        if self.table.suffix.lower() != ".csv":
            raise KeyoutError(f"The decisions go to a CSV file. End {self.table} in .csv.")
        looker = Looker.of(None if self.model is None else load(self.model).bundle, self.options)
        read_too = [self.model, self.options.get("checklist"), *looker.settings.files]
        writer = Writer("label", [*self.inputs, *read_too], self.overwrite)
        table = writer.claim(self.table, is_review)
        if (sheet := lone_table(self.inputs)) and is_audit(sheet):
            yield review_routes(FindingsReview(Path(self.inputs[0]), sheet, table))
            return
        self._claim_results()
        input_options = with_photos_found(self.inputs, looker.settings.input_options)
        dataset = read_to_label(self.inputs, input_options, looker.predictor)
        for note in dataset.omissions:
            say(note)
        finish = partial(self._finish, looker, input_options, dataset)
        review = Review(dataset, looker, table, finish)
        with closing(review.queue):
            review.queue.start()
            yield review_routes(review)

    def _claim_results(self) -> tuple[Path, Path, Path]:
        """The model, the report and the final table, which may replace those of an earlier run."""
        table, writer = self.table, Writer("label", [*self.inputs, self.model], self.overwrite)
        model_file, report = table.with_suffix(".keyout"), table.with_suffix(".html")
        answers = table.with_stem(f"{table.stem}-answers")
        if not self.model:
            writer.claim(model_file, is_model)
        for path in (report, answers):
            writer.claim(path, _is_result)
        return model_file, report, answers

    def _finish(
        self, looker: Looker, input_options: InputOptions, dataset: Dataset, is_whole: bool
    ) -> list[str]:
        """Write the files, and say what they are."""
        table, (model_file, report, answers) = self.table, self._claim_results()
        if self.model:
            model, used = load(self.model), _without(self.options, InputOptions)
            fair: dict[str, Any] = {
                "where": None if is_whole else f"{REVIEWED_AS}={SPOT_CHECK}",
                "crop": dataset.cropped,
            }
            figures = keyout.evaluate(model, table, output=report, overwrite=True, **fair, **used)
            said = (
                f"The model is unchanged. To teach it, add {table} to the inputs of keyout train."
            )
        else:
            learning = _without(self.options, InputOptions) | {"find": looker.finds}
            learning |= {"taxonomy": input_options.taxonomy, "crop": dataset.cropped}
            if not (is_whole or dataset.cropped):
                learning["unlabelled"] = dataset
            model = keyout.train(table, output=model_file, overwrite=True, **learning)
            figures, used = model.estimate, _only(self.options, DeviceOptions)
            said = f"The model: {model_file}"
        used |= vars(input_options)
        keyout.identify(model, self.inputs, labels=table, output=answers, overwrite=True, **used)
        files = [f"The final table: {answers}", f"The report: {report}", said]
        return [*_measured(figures), *files]


def _is_result(path: Path) -> bool:
    return any(Writer(command).wrote(path) for command in ("train", "evaluate", "identify"))


def _measured(figures: Figures) -> list[str]:
    ranks = [(rank, own) for rank, own in figures.get("ranks", {}).items() if own["answered"]]
    lines = [
        f"On photos that it had not learnt, the model named the {rank} of {own['answered']:.0%}, "
        f"and {own['error'] or 0:.1%} of those answers were wrong."
        for rank, own in reversed(ranks)
    ]
    none = (
        "The model is not yet sure enough to answer at the error that is allowed. Label and check "
        "more photos, or start again with a higher --max-error. Your decisions are kept."
    )
    return [*(lines or [none]), *figures.get("warnings", ())]


def _only(options: dict[str, Any], kind: type) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in field_names(kind)}


def _without(options: dict[str, Any], kind: type) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in field_names(kind)}
