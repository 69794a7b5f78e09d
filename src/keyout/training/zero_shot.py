"""Training with descriptions and no photos."""

import numpy as np

from keyout.data.dataset import Dataset, make_index
from keyout.data.groups import Grouping
from keyout.data.prompts import read_prompts
from keyout.encoders.store import get_encoder
from keyout.training.describing import labels_of
from keyout.training.material import Material
from keyout.training.preparation import Prepared, Settings


def prepare_without_photos(settings: Settings) -> Prepared:
    """No photos, with the classes that the descriptions name: the pipeline takes it from there."""
    path = settings.training.prompts
    assert path
    labels = labels_of(read_prompts(path))
    encoders = tuple(map(get_encoder, settings.requests(labels)))
    vectors = np.zeros((0, sum(encoder.spec.width for encoder in encoders)), np.float32)
    none, context = np.zeros(0, np.int64), np.zeros((0, 0, 2), np.float32)
    grouping = Grouping(none, none, none, "", "")
    material = Material(vectors, none, grouping, (), context, settings.training, settings.method)
    dataset = Dataset([], make_index([], str(path)))
    return Prepared(
        dataset, labels, [], encoders, material, labels.describe(), [], [], []
    ).described(settings)
