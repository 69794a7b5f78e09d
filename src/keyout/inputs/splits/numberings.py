"""Arithmetic on numberings: [n] integers that are equal for the rows that belong together."""

import numpy as np

from keyout.arrays import Bools, Ints


def join(*numberings: Ints) -> Ints:
    """[n]: the finest numbering that keeps together whatever any of these does."""
    return components(np.hstack([links(own) for own in numberings]), len(numberings[0]))


def cross(*numberings: Ints) -> Ints:
    """[n]: the numbering that keeps together only what all of these do."""
    return np.unique(np.column_stack(numberings), axis=0, return_inverse=True)[1].ravel()


def choose(rows: Bools, these: Ints, others: Ints) -> Ints:
    """[n]: one numbering for the `rows` [n] and another for the rest, with no number shared."""
    return cross(rows.astype(np.int64), np.where(rows, these, others))


def sizes(numbering: Ints) -> Ints:
    """[n]: how many rows have each row's number."""
    return np.bincount(numbering)[numbering]


def variety(numbering: Ints, values: Ints) -> Ints:
    """[n]: how many different `values` [n] the rows with each row's number have."""
    firsts = np.unique(cross(numbering, values), return_index=True)[1]
    return np.bincount(numbering[firsts])[numbering]


def count(numbering: Ints) -> int:
    """How many different numbers there are."""
    return len(np.unique(numbering))


def links(numbering: Ints) -> Ints:
    """[2, n]: each row, and the first row that has its number."""
    _, first, inverse = np.unique(numbering, return_index=True, return_inverse=True)
    return np.stack([np.arange(len(numbering)), first[inverse]])


def components(pairs: Ints, rows: int) -> Ints:
    """[rows]: the finest numbering that keeps each of the `pairs` [2, any] together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(rows, rows))
    return connected_components(graph, directed=False)[1].astype(np.int64)
