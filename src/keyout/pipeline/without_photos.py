"""Training with descriptions and no photos."""

import numpy as np

from keyout.encoders.store import get_encoder
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.prompts import read_prompts
from keyout.inputs.splits.groups import Grouping
from keyout.pipeline.preparation import TrainingInput, TrainSettings
from keyout.pipeline.prompts import labels_of
from keyout.tasks.training_set import TrainingSet


def prepare_without_photos(settings: TrainSettings) -> TrainingInput:
    """No photos, with the classes that the descriptions name: the pipeline takes it from there."""
    path = settings.training.prompts
    assert path
    labels = labels_of(read_prompts(path))
    encoders = tuple(map(get_encoder, settings.requests(labels)))
    vectors = np.zeros((0, sum(encoder.spec.width for encoder in encoders)), np.float32)
    none, context = np.zeros(0, np.int64), np.zeros((0, 0, 2), np.float32)
    grouping = Grouping(none, none, none, "", "")
    training_set = TrainingSet(
        vectors, none, grouping, (), context, settings.training, settings.method
    )
    dataset = Dataset([])
    return TrainingInput(
        dataset, labels, [], encoders, training_set, labels.describe(), [], [], []
    ).described(settings)
