"""A small change in the embedding makes a small change in the confidence."""

import numpy as np
import pytest

from keyout.arrays import unit
from tests.embeddings import World, answer, train_taxon


def largest_steps(trained, start, end, steps):
    """The most that the signals, and `known_p`, move in one step from one embedding to another."""
    share = np.linspace(0, 1, steps, dtype=np.float32)[:, None]
    found = answer(trained, unit(start * (1 - share) + end * share))
    assert len(np.unique(found.best[:, -1])) > 1
    signals = found.signals / trained.calibration.decision.confidence.spread
    return abs(np.diff(np.column_stack([signals, found.known_p]), axis=0)).max(axis=0)


@pytest.mark.parametrize("vague", [(), range(0, 480, 3)], ids=["exact labels", "vague labels"])
def test_nothing_jumps_where_two_species_swap_places(vague):
    world = World(60, np.random.default_rng(0), noise=0.75)
    trained = train_taxon(*world.training_set(np.arange(60).repeat(8), vague=vague))
    for start, end in world.photos(np.arange(12)).reshape(6, 2, -1):
        # A slope shrinks with the step, and a jump does not.
        coarse, fine = (largest_steps(trained, start, end, steps) for steps in (200, 1600))
        assert (fine < coarse / 3 + 0.01).all()
