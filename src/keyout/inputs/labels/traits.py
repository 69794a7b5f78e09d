"""What is predicted beside the name: categories, numbers, and 0/1 flags. Blank is never "no"."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from keyout.arrays import Floats, Ints
from keyout.errors import KeyoutError, listing
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.privacy import refuse_secret, secret_in
from keyout.inputs.tables.sheets import heading
from keyout.inputs.tables.values import is_missing, look_like_numbers, read_numbers
from keyout.inputs.taxa.names import key
from keyout.inputs.taxa.taxonomy import BLANK

FLAGS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y"), 1.0),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no", "n"), 0.0),
}
_NOT_KNOWN = frozenset({"na", "n/a", "nan", "null", "unknown", "?"})
_LIST = re.compile("[;|]")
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

    def flag_table(self) -> Floats:
        """[n, flags]"""
        return np.column_stack(list(self.flags.values())).astype(np.float32)


def may_be_trait(dataset: Dataset, column: str) -> bool:
    """Whether `--traits all` takes a column. It must vary, and be no secret, path or free text."""
    given = list(filter(None, read_categories(dataset.texts(column)[0])))
    distinct = len(set(given))
    lists = any(map(_LIST.search, given))
    kinds = 2 * distinct <= len(given) or lists or look_like_numbers(given)
    return distinct > 1 and kinds and not secret_in(dataset, column)


def left_out(dataset: Dataset, columns: Sequence[str]) -> list[str]:
    """A sentence on the `columns` that `--traits all` passes over, if there are any."""
    named = [
        f"{column!r} ({secret_in(dataset, column) or 'free text, or one value'})"
        for column in columns
    ]
    return [f"--traits all leaves out {listing(named, 20)}."] if named else []


def read_traits(dataset: Dataset, columns: Sequence[str]) -> Traits:
    """Read the named columns, telling their kind from their values."""
    traits = Traits()
    for column in columns:
        texts = dataset.texts(column)[0]
        given = [text.casefold() for text in texts if not is_missing(text)]
        refuse_secret(dataset, column)
        if len(set(read_categories(texts)) - {""}) < 2 or not given:
            raise KeyoutError(
                f"The trait {column!r} needs two or more different values. "
                "A blank means not known, so write 0 for no."
            )
        if sum(text in FLAGS for text in given) >= 0.98 * len(given):
            traits.flags[column] = read_flags(dataset, column)
        elif look_like_numbers(texts):
            traits.numbers[column] = read_measures(dataset, column)
        elif heading(column) in _TAG_COLUMNS or any(map(_LIST.search, given)):
            tags, _ = read_tags(dataset, column)
            if twice := set(tags) & {*traits.names, *columns}:
                raise KeyoutError(f"{min(twice)!r} is both a tag and a trait. Rename one of them.")
            traits.flags |= tags
            traits.tags |= dict.fromkeys(tags, column)
        else:
            traits.categories[column] = read_categories(texts)
    return traits


def read_categories(texts: Sequence[str]) -> list[str]:
    """Each value in its commonest spelling. `NA` is a blank, unless it is among such codes."""
    counts = Counter(texts)
    codes = all(len(text) <= 3 and text.isupper() for text in counts if text)
    spelling = {key(text): text for text, _ in reversed(counts.most_common())}
    spelling |= dict.fromkeys(_NOT_KNOWN - {"na"} if codes else _NOT_KNOWN, "")
    return [spelling[key(text)] for text in texts]


def read_flags(dataset: Dataset, column: str) -> Floats:
    """[n]: 1, 0 or NaN, the same for all photos of an observation."""
    texts, where = dataset.texts(column)
    for row, text in enumerate(texts):
        if not is_missing(text) and text.casefold() not in FLAGS:
            raise KeyoutError(f"{where(row)}: {text!r} is neither 0 nor 1. Mend it, or empty it.")
    own = np.array([FLAGS.get(text.casefold(), np.nan) for text in texts])
    shared = _highest(dataset, own)
    for row in np.flatnonzero(own < shared)[:1].tolist():
        raise KeyoutError(
            f"{where(row)}: {texts[row]} contradicts another photo of the observation "
            f"{dataset.samples[row].observation!r}. Mend one, or give each its own."
        )
    return shared


def read_measures(dataset: Dataset, column: str) -> Floats:
    """[n]: numbers. A photo with none takes its observation's."""
    own = read_numbers(*dataset.texts(column))
    return np.where(np.isnan(own), _highest(dataset, own), own)


def read_tags(dataset: Dataset, column: str) -> tuple[dict[str, Floats], Floats]:
    """A flag for each tag, and the flag of a tag that never occurs. An observation has the tags of
    all its photos. An empty cell says nothing; the tag `none` says that none applies."""
    parts = (map(str.strip, re.split("[;|,]", text)) for text in dataset.texts(column)[0])
    lists = [[tag for tag in tags if tag and key(tag) not in _NOT_KNOWN] for tags in parts]
    unset = np.array([0.0 if tags else np.nan for tags in lists])
    spelling: dict[str, str] = {}
    flags: dict[str, Floats] = defaultdict(unset.copy)
    for row, tags in enumerate(lists):
        for tag in tags:
            flags[spelling.setdefault(key(tag), tag)][row] = 1
    found = {name: _highest(dataset, flags[name]) for name in sorted(flags) if key(name) != "none"}
    return found, _highest(dataset, unset)


def rarest_label(labels: Floats) -> Ints:
    """[n]: a class to stratify by. Rows with no 1 share one; rows with no label sit out."""
    present = labels == 1
    rarest = np.where(present, present.sum(axis=0), np.inf).argmin(axis=1)
    strata = np.where(present.any(axis=1), rarest, labels.shape[1])
    return np.where(np.isnan(labels).all(axis=1), BLANK, strata)


def _highest(dataset: Dataset, values: Floats) -> Floats:
    """[n]: the highest value in each photo's observation; NaN only if it has none."""
    highest = np.full(len(values), np.nan)
    np.fmax.at(highest, dataset.observations, values)
    return highest[dataset.observations]
