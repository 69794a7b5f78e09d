"""Decide which photos of a run must not be shared, as they may show a person or a vehicle."""

import numpy as np

from keyout.arrays import Bools
from keyout.inputs.dataset import number
from keyout.inputs.sample import HUMAN, VEHICLE
from keyout.media.sources import whole
from keyout.pipeline.identification import Identifications
from keyout.pipeline.predictor import Predictor
from keyout.progress import track
from keyout.regions.people import LEAST, people_scores
from keyout.regions.store import get_finder

_NAMES = HUMAN, VEHICLE, "homo", "homo sapiens", "person", "people"


def may_show_people(predictor: Predictor, identified: Identifications) -> Bools:
    """[rows of the dataset]. One sign is enough: the finder's, a detector's, an answer or a label.

    It goes for the whole file, and so for every box of a photo and every frame of a clip.
    """
    samples = identified.dataset.samples
    frames = number((own.part, own.image, own.second) for own in samples)
    firsts = np.unique(frames, return_index=True)[1]
    photos = (whole(samples[row].source) for row in firsts)
    scores = people_scores(photos, predictor.model.finder or get_finder(), predictor.embed)
    signs = np.array(list(track(scores, "Looking for people", len(firsts))))[frames] >= LEAST
    signs |= [sample.region.detected in _NAMES for sample in samples]
    signs |= [(own["answer"] or "").casefold() in _NAMES for own in identified.by_photo()]
    files = number((own.part, own.image) for own in samples)
    return np.isin(files, files[signs])
