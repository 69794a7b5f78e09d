from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from keyout.inputs.taxa.lineages import tidy
from keyout.inputs.taxa.taxonomy import Taxonomy

RANKS = ("family", "genus", "species")
LABELS = st.tuples(
    st.sampled_from(["", "Aidae", "aidae", "Bidae", "Caceae"]),
    st.sampled_from(["", "Alus", "Belus", "unknown"]),
    st.sampled_from(["", "Alus unus", "Alus_unus", "Belus sp.", "Belus alter", "vulgaris"]),
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(LABELS, min_size=1).filter(lambda rows: any(row[0] for row in rows)))
def test_any_labels_give_a_tree_that_ignores_their_order(rows):
    lineages = tidy(RANKS, rows).lineages
    assert tidy(RANKS, rows[::-1]).lineages == lineages[::-1]
    taxonomy = Taxonomy.of(RANKS, lineages)
    for depth, bounds in enumerate(taxonomy.bounds):
        runs = [{tip[: depth + 1] for tip in taxonomy.tips[a:b]} for a, b in pairwise(bounds)]
        assert all(len(run) == 1 for run in runs)
        assert len(set.union(*runs)) == len(runs)


def test_a_label_that_stops_at_genus_spans_that_genus():
    tips = [("A", "B", ""), ("A", "B", "c"), ("A", "B", "d"), ("A", "E", "f")]
    taxonomy = Taxonomy.of(RANKS, tips)
    assert np.array_equal(taxonomy.spans, [[0, 3], [1, 2], [2, 3], [3, 4]])
    assert taxonomy.counts == {"family": 1, "genus": 2, "species": 3}
