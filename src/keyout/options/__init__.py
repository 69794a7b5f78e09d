"""Every setting, once. The command line and the Python functions both take them from here.

This package is imported for `keyout --help`, so it needs the standard library alone.
"""

from keyout.options.data import FetchOptions, InputOptions, SplitOptions
from keyout.options.learning import (
    FROM_SCRATCH,
    FinetuneOptions,
    HeadName,
    LossName,
    MethodOptions,
    SamplerName,
    TrainOptions,
)
from keyout.options.parsing import field_names, split_names, take_all, with_config
from keyout.options.using import (
    CountOptions,
    DeviceOptions,
    ExplainOptions,
    ExportOptions,
    OutputOptions,
    PredictOptions,
    RecordOptions,
    ServeOptions,
)

__all__ = [
    "FROM_SCRATCH",
    "CountOptions",
    "DeviceOptions",
    "ExplainOptions",
    "ExportOptions",
    "FetchOptions",
    "FinetuneOptions",
    "HeadName",
    "InputOptions",
    "LossName",
    "MethodOptions",
    "OutputOptions",
    "PredictOptions",
    "RecordOptions",
    "SamplerName",
    "ServeOptions",
    "SplitOptions",
    "TrainOptions",
    "field_names",
    "split_names",
    "take_all",
    "with_config",
]
