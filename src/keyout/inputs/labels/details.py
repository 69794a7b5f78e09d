"""What a table says of a taxon beside its name: its common name, and its key in a database."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from keyout.arrays import Ints
from keyout.inputs.dataset import Dataset
from keyout.inputs.taxa.taxonomy import BLANK, Taxonomy

COMMON_NAME = ("common_name", "vernacularName")
TAXON_KEY = ("taxon_key", "taxon_id", "SpecCode")
Details = dict[str, dict[str, str]]
"""For the columns `common_name` and `taxon_key` of the answers: the value for each taxon's name."""


def read_details(dataset: Dataset, taxonomy: Taxonomy, taxa: Ints) -> Details:
    """Each is said of a row's deepest label, in `taxa` [n, ranks]. GBIF has keys for all."""
    deepest = np.where(taxa != BLANK, np.arange(taxa.shape[1]), -1).max(axis=1)
    details: Details = {}
    for usual in (COMMON_NAME, TAXON_KEY):
        values: dict[str, str] = {}
        for depth, (rank, names) in enumerate(zip(taxonomy.ranks, taxonomy.names, strict=True)):
            own = dataset.sheet.find([f"{rank}Key"]) if usual is TAXON_KEY else None
            if column := own or dataset.sheet.find(usual):
                rows = np.flatnonzero(taxa[:, depth] != BLANK if own else deepest == depth)
                values |= _commonest(
                    [names[t] for t in taxa[rows, depth]], dataset.cells[column][rows].to_list()
                )
        if values:
            details[usual[0]] = values
    return details


def _commonest(names: Sequence[str], values: Sequence[str]) -> dict[str, str]:
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for name, value in zip(names, values, strict=True):
        if value:
            votes[name][value.removesuffix(".0")] += 1  # pandas writes whole numbers so
    return {name: own.most_common(1)[0][0] for name, own in votes.items()}
