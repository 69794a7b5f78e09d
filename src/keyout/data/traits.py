"""What is predicted beside the name: categories, numbers, and 0/1 flags. Blank is never "no"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from keyout.arrays import Floats
from keyout.data.dataset import Dataset
from keyout.data.lineages import tidy
from keyout.data.names import key
from keyout.data.sheets import heading
from keyout.data.values import Where, is_missing, look_like_numbers, read_numbers
from keyout.errors import KeyoutError

FLAGS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y"), 1.0),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no", "n"), 0.0),
}
_TAG_COLUMNS = ("tags", "labels", "taglist", "keywords")


@dataclass
class Traits:
    """Each trait's values, one a row. Unknown is "" for a category and NaN for the rest.

    Attributes:
        tags: For each flag that came from a column of tags, that column.
    """

    categories: dict[str, list[str]] = field(default_factory=dict)
    flags: dict[str, Floats] = field(default_factory=dict)
    numbers: dict[str, Floats] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """Every trait."""
        return [*self.categories, *self.flags, *self.numbers]


def read_traits(dataset: Dataset, columns: Sequence[str]) -> Traits:
    """Read the named columns, telling their kind from their values."""
    traits = Traits()
    for column in columns:
        texts, where = dataset.texts(column)
        given = [text.casefold() for text in texts if not is_missing(text)]
        if not given:
            raise KeyoutError(f"The trait {column!r} is empty in every row. Leave it out.")
        if sum(text in FLAGS for text in given) >= 0.98 * len(given):
            traits.flags[column] = read_flags(texts, where)
        elif look_like_numbers(texts):
            traits.numbers[column] = read_numbers(texts, where)
        elif heading(column) in _TAG_COLUMNS or any(re.search("[;|]", text) for text in given):
            tags = read_tags(texts)
            if twice := set(tags) & {*traits.names, *columns}:
                raise KeyoutError(f"{min(twice)!r} is both a tag and a trait. Rename one of them.")
            traits.flags |= tags
            traits.tags |= dict.fromkeys(tags, column)
        else:
            traits.categories[column] = read_categories(texts)
    return traits


def read_categories(texts: Sequence[str]) -> list[str]:
    """Values with their spellings merged, as labels are."""
    return [value for (value,) in tidy(["trait"], [(text,) for text in texts]).lineages]


def read_flags(texts: Sequence[str], where: Where) -> Floats:
    """[n]: 1, 0 or NaN."""
    for row, text in enumerate(texts):
        if not is_missing(text) and text.casefold() not in FLAGS:
            raise KeyoutError(f"{where(row)}: {text!r} is neither 0 nor 1. Mend it, or empty it.")
    return np.array([FLAGS.get(text.casefold(), np.nan) for text in texts])


def read_tags(texts: Sequence[str]) -> dict[str, Floats]:
    """A flag for each tag. An empty cell says nothing; the tag `none` says that none applies."""
    lists = [[tag.strip() for tag in re.split("[;|,]", text) if tag.strip()] for text in texts]
    unset = np.array([0.0 if tags else np.nan for tags in lists])
    spelling: dict[str, str] = {}
    flags: dict[str, Floats] = {}
    for row, tags in enumerate(lists):
        for tag in tags:
            name = spelling.setdefault(key(tag), tag)
            if name not in flags:
                flags[name] = unset.copy()
            flags[name][row] = 1
    return {name: flags[name] for name in sorted(flags) if key(name) != "none"}
