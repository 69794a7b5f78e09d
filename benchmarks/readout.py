"""What weighing the embedding's parts gains, on training rows; and how noisy int8 is."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from PIL import Image

from benchmarks.common import milliseconds, run, show, table
from keyout.arrays import Floats, unit
from keyout.encoders import quantise
from keyout.encoders.checkpoints import fetch
from keyout.encoders.embed import embed_all
from keyout.encoders.encoder import Encoder, EncoderRequest
from keyout.encoders.graphs import compile_encoder
from keyout.encoders.presets import DEFAULT_BACKBONE
from keyout.encoders.store import get_encoder
from keyout.heads import space
from keyout.heads.classifier import Classifier, HeadSettings
from keyout.inputs.dataset import Dataset, number
from keyout.inputs.readers import read
from keyout.inputs.splits.folds import plain_folds
from keyout.inputs.taxa.taxonomy import Taxonomy
from keyout.media.photos import Photo
from keyout.options import DeviceOptions, InputOptions

DEALS = 3
CHANGED_BYTES = 20


def accuracy(data: Path) -> None:
    """Photos named rightly in five folds of whole videos or sequences, dealt three times"""
    sets = dict(_sets(data))
    encoder, rows = get_encoder(EncoderRequest(DEFAULT_BACKBONE)), []
    for weighed in (False, True):
        with nullcontext() if weighed else patch.object(space, "_RUN", encoder.spec.width):
            right = [_right(encoder, dataset) for dataset in sets.values()]
        rows.append(["yes" if weighed else "no", *right])
    show(["parts weighed", *sets], rows)


def noise(data: Path) -> None:
    """The cosine distance that 20 bytes, each changed by one level, move a centred embedding"""
    with patch.object(quantise, "_UNEVEN", np.inf):
        request = EncoderRequest(DEFAULT_BACKBONE)
        encoders = {"one scale a photo": compile_encoder(fetch(DEFAULT_BACKBONE), request)}
    encoders["one scale a patch"] = default = get_encoder(request)
    paths = table(data, "reef-fish/train.csv")["image"][::20]
    photos = [Photo(path).pixels(default.fit) for path in paths]
    changed = [_changed(photo, np.random.default_rng(0)) for photo in photos]
    rows = []
    for name, time in zip(encoders, milliseconds(list(encoders.values())), strict=True):
        before, after = (_embedded(encoders[name], own) for own in (photos, changed))
        centre = before.mean(axis=0)
        moved = 1 - np.sum(unit(before - centre) * unit(after - centre), axis=1)
        rows.append([name, f"{moved.mean():.4f}", f"{moved.max():.4f}", f"{time:.1f} ms"])
    show(["", "mean", "most", "a photo on one core"], rows)


def _sets(data: Path) -> Iterator[tuple[str, Dataset]]:
    for name in ("reef-fish/train.csv", "birds/train.csv", "fish-ladder/labels.csv"):
        yield Path(name).parent.name, read(data / name, InputOptions())
    boxes, labels = (table(data, f"camera-traps/{name}.csv") for name in ("boxes", "labels"))
    crops = boxes.join(labels, on="image").with_columns(video=pl.col("observation"))
    yield "camera-traps", read(crops, InputOptions(crop=True))


def _right(encoder: Encoder, dataset: Dataset) -> float:
    x = unit(embed_all([encoder], dataset.sources, DeviceOptions()).vectors)
    lineages = [lineage[-1:] for lineage in dataset.lineages]
    taxonomy = Taxonomy.of(["species"], lineages)
    tips, groups = taxonomy.tips_of(lineages), number(own.occasion for own in dataset.samples)
    right = []
    for deal in range(DEALS):
        for fold in plain_folds(tips, groups, 5, np.random.default_rng(deal)):
            train, test = x[fold.train], x[fold.test]
            head = Classifier.fit(train, train[:, :0], tips[fold.train], taxonomy, HeadSettings())
            right.append(head(test, test[:, :0])[0].argmax(axis=1) == tips[fold.test])
    return float(np.concatenate(right).mean())


def _changed(photo: Image.Image, rng: np.random.Generator) -> Image.Image:
    pixels = np.array(photo)
    pixels.flat[rng.choice(pixels.size, CHANGED_BYTES, replace=False)] ^= 1
    return Image.fromarray(pixels)


def _embedded(encoder: Encoder, photos: list[Image.Image]) -> Floats:
    return np.array([encoder(photo) for photo in photos], np.float32)


if __name__ == "__main__":
    run(accuracy, noise)
