import pkgutil
from collections import Counter
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from re import MULTILINE, findall

import numpy as np

import keyout
from keyout.arrays import Floats
from keyout.model.records import restore, store
from keyout.stored_names import STORED_NAMES

SOURCE = Path(keyout.__file__).parent


def classes():
    """The name of every class in the package, with its module's."""
    for path in SOURCE.rglob("*.py"):
        module = ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
        yield from (
            (name, module) for name in findall(r"^class (\w+)", path.read_text(), MULTILINE)
        )


def test_no_two_classes_share_a_name():
    assert [
        name for name, count in Counter(name for name, _ in classes()).items() if count > 1
    ] == []


def test_the_map_has_every_field_of_each_class_that_it_lists():
    modules = dict(classes())
    for name, stored in STORED_NAMES.items():
        record = pkgutil.resolve_name(f"{modules[name]}:{name}")
        assert {field.name for field in fields(record)} == stored.keys()


def test_the_map_lists_every_class_that_a_model_file_holds():
    def held(value):
        if is_dataclass(value):
            yield type(value).__name__
            value = tuple(getattr(value, field.name) for field in fields(value))
        for own in value if isinstance(value, tuple) else ():
            yield from held(own)

    model = keyout.load(Path(__file__).with_name("released") / "format-2.keyout").bundle
    assert set(held(model)) - {"Encoder"} <= STORED_NAMES.keys()


@dataclass
class Before:
    scale: Floats


@dataclass
class After:
    factor: Floats


def test_a_renamed_class_and_field_read_what_was_stored_before(monkeypatch):
    members = {}
    stored = store(Before(np.ones(2)), "own", members)
    monkeypatch.setitem(STORED_NAMES, "After", {"factor": "scale"})
    assert restore(After, stored, members).factor.tolist() == [1, 1]
