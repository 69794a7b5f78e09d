"""Every setting, once. The command line and the Python functions both take them from here.

This package is imported for `keyout --help`, so it needs the standard library alone.
"""

from keyout.options.data import Fetching, Layout, Splitting
from keyout.options.learning import (
    FROM_SCRATCH,
    HeadName,
    LossName,
    Method,
    SamplerName,
    Training,
    Tuning,
)
from keyout.options.parsing import field_names, split_names, take_all, with_config
from keyout.options.using import Answering, Explaining, Exporting, Reporting, Running, Serving

__all__ = [
    "FROM_SCRATCH",
    "Answering",
    "Explaining",
    "Exporting",
    "Fetching",
    "HeadName",
    "Layout",
    "LossName",
    "Method",
    "Reporting",
    "Running",
    "SamplerName",
    "Serving",
    "Splitting",
    "Training",
    "Tuning",
    "field_names",
    "split_names",
    "take_all",
    "with_config",
]
