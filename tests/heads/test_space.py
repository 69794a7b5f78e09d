import numpy as np
import pytest

from keyout.arrays import unit
from keyout.heads import space


def test_the_part_of_an_embedding_that_tells_these_classes_apart_counts_most(monkeypatch):
    rng = np.random.default_rng(0)
    means = np.zeros((30, 512), np.float32)
    means[:, :128] = 0.6 * rng.standard_normal((30, 128))
    classes = np.arange(30 * 23) % 30
    raw = unit(means[classes] + rng.standard_normal((len(classes), 512), np.float32))

    def error():
        white, _ = space.whiten(raw, *space.fit_whitening(raw[:90], classes[:90]))
        best = (white[90:] @ unit(space.class_means(white[:90], classes[:90])).T).argmax(axis=1)
        return np.mean(best != classes[90:])

    weighed = error()
    monkeypatch.setattr(space, "_RUN", 512)
    assert weighed < error() / 2


@pytest.mark.parametrize("classes", [[0], [0, 1, 2], [0, 0, 0], [0, 0, 1]])
def test_a_whitening_fits_half_precision_with_too_few_photos_and_dead_columns(classes):
    raw = np.random.default_rng(0).standard_normal((len(classes), 200), np.float32)
    raw[:, :130] = 0
    _, whitening = space.fit_whitening(unit(raw), np.array(classes))
    assert whitening.diagonal().min() > 1e-3
    assert abs(whitening).max() < 100
