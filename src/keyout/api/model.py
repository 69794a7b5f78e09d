"""The trained identifier, as Python users hold it."""

from typing import Any

import polars as pl

from keyout.files import StrPath, Writer, is_model
from keyout.inputs.fieldwork import with_cameras
from keyout.inputs.readers import Inputs
from keyout.model.bundle import ModelBundle
from keyout.model.file import write_model
from keyout.options import (
    DeviceOptions,
    InputOptions,
    OutputOptions,
    PredictOptions,
    RecordOptions,
    take_all,
)
from keyout.pipeline.predictor import Predictor
from keyout.pipeline.records import identify_records


class Model:
    """A trained identifier. Get one from `keyout.train` or `keyout.load`."""

    def __init__(self, bundle: ModelBundle) -> None:
        self.bundle = bundle
        self._predictor = Predictor(bundle)

    def __repr__(self) -> str:
        counts = self.bundle.taxon.taxonomy.counts if self.bundle.taxon else {}
        return f"<keyout model: taxa {counts}, traits {self.bundle.traits}>"

    @property
    def estimate(self) -> dict[str, Any]:
        """What training measured by cross-validation: the object that `train --json` prints."""
        return self.bundle.estimate

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the model as one file, which appears only when it is complete.

        Args:
            path: The file. It may replace another model.
            overwrite: Let it replace a file that is no model.
        """
        write_model(self.bundle, Writer("train", overwrite=overwrite).claim(path, is_model))

    def identify(self, inputs: Inputs, **options: Any) -> pl.DataFrame:
        """Answer for photos: one row a photo, or one an observation if the input has those.

        Args:
            inputs: Folders, tables, photos, data frames, PIL images or arrays; one, or a list.
            **options: Any option of `keyout identify` but those for writing files.
        """
        (output_options,) = take_all({"keep": options.pop("keep", None)}, OutputOptions)
        input_options, record_options, *rest = take_all(
            options, InputOptions, RecordOptions, PredictOptions, DeviceOptions
        )
        predictor = self.predictor(*rest)
        dataset = with_cameras(predictor.read(inputs, input_options), record_options)
        return identify_records(predictor, dataset, record_options, output_options.keep).answers

    def predictor(
        self, options: PredictOptions | None = None, device: DeviceOptions | None = None
    ) -> Predictor:
        """The model under these options. The last one is kept, with its graphs loaded."""
        kept, wanted = self._predictor, (options or PredictOptions(), device or DeviceOptions())
        if (kept.options, kept.device) != wanted:
            kept = self._predictor = Predictor(self.bundle, *wanted)
        return kept
