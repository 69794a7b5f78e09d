"""The names under which records are stored: in a model's manifest and arrays, and in its graphs.

Released files depend on these, so they never change. To rename a class or a field, change its key
here and leave its stored name be. A class that is not listed is stored under its fields' names.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeVar

Record = TypeVar("Record")


def _names(unchanged: str, **renamed: str) -> dict[str, str]:
    return {name: name for name in unchanged.split()} | renamed


_CLASSIFICATION = _names(
    "index taxonomy head promise novelty caveat", parameters="dials", out_of_fold="trials"
)

STORED_NAMES = {
    "ModelBundle": _names(
        "encoders head decision photos context tasks estimate crops finder",
        version="keyout",
        prompts="wording",
    ),
    "EncoderSpec": _names(
        "backbone revision size width readout precision mirror tuned text licence"
    ),
    "Finder": _names("size shape credit", map_graph="map", detection_graph="detection"),
    "ContextColumn": _names("name kind levels"),
    "StoredPrompts": _names("encoder descriptions", task="question", concepts="shares"),
    "Description": _names("label trait text species"),
    "ConceptHead": _names("texts centre species weights bias"),
    "Taxon": _CLASSIFICATION | _names("details"),
    "Category": _CLASSIFICATION,
    "Flags": _names("flags"),
    "Flag": _names("name threshold column"),
    "Numbers": _names("numbers"),
    "Number": _names("name reach coverage"),
    "Taxonomy": _names("ranks tips is_trait"),
    "Promise": _names("max_error unseen per_class threshold"),
    "DecisionParameters": _names("thresholds floor unseen fixed", platt="tilt"),
    "OutOfFold": _names(
        "truth best p similarity odds_known odds_if_known odds_if_unseen "
        "known cluster specimen use origin truth_merit surplus_merit"
    ),
    "Prediction": _names(
        "probabilities best p signals fit known if_known if_unseen confidence known_p depth"
    ),
    "DoubtParameters": _names("least_merit sure"),
    "Doubt": _names("chances candidates why"),
}


def stored_names(record: type) -> dict[str, str]:
    """For each field of a dataclass, the name that it is stored under."""
    names = [field.name for field in fields(record)]
    listed = STORED_NAMES.get(record.__name__)
    return {name: listed[name] if listed else name for name in names}


def by_stored_name(record: Any, suffix: str = "") -> dict[str, Any]:
    """The values of a dataclass, each under its stored name and the `suffix`."""
    return {
        stored + suffix: getattr(record, name)
        for name, stored in stored_names(type(record)).items()
    }


def from_stored_names(record: type[Record], values: Mapping[str, Any], suffix: str = "") -> Record:
    """The dataclass that `by_stored_name` would turn into some of these `values`."""
    names = stored_names(record)
    return record(**{name: values[stored + suffix] for name, stored in names.items()})
