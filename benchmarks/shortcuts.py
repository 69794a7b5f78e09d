"""Ways to do less work for the same answer, cross-validated on the reef fish's training photos."""

from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from PIL import Image, ImageFilter

from benchmarks.common import milliseconds, run, show, table
from keyout.arrays import Floats, Ints, unit
from keyout.encoders import dinov2
from keyout.encoders.checkpoints import fetch
from keyout.encoders.embed import embed_all
from keyout.encoders.encoder import Encoder, EncoderRequest
from keyout.encoders.graphs import compile_encoder
from keyout.encoders.presets import DEFAULT_BACKBONE
from keyout.encoders.store import get_encoder
from keyout.heads.classifier import Classifier, HeadSettings
from keyout.inputs.splits.folds import plain_folds
from keyout.inputs.taxa.taxonomy import Taxonomy
from keyout.media.sources import Source
from keyout.options import DeviceOptions

SCHEDULES = {
    "none": {},
    "in the last three blocks": dinov2.KEPT_PATCHES,
    "from the fifth block": {-8: 0.75, -6: 0.6, -4: 0.5, -2: 0.35},
}
SMALL_VIEW = 126


def held_out(encoder: Encoder, sources: Sequence[Source], names: pl.Series) -> tuple[Floats, Ints]:
    """Each photo's scores [n, species] from the other folds, and its true species [n]."""
    x = unit(embed_all([encoder], sources, DeviceOptions()).vectors)
    lineages = [(name,) for name in names]
    taxonomy = Taxonomy.of(["species"], lineages)
    tips, scores = taxonomy.tips_of(lineages), np.zeros((len(x), len(taxonomy.tips)))
    for fold in plain_folds(tips, np.arange(len(x)), 10, np.random.default_rng(0)):
        train, test = x[fold.train], x[fold.test]
        head = Classifier.fit(train, train[:, :0], tips[fold.train], taxonomy, HeadSettings())
        scores[fold.test] = head(test, test[:, :0])[0]
    return scores, tips


def from_afar(path: str, rng: np.random.Generator) -> Image.Image:
    """The photo at half its width and height, somewhere on a blur of itself."""
    photo = Image.open(path).convert("RGB").resize((364, 364))
    frame = photo.filter(ImageFilter.BoxBlur(60))
    frame.paste(photo.reduce(2), tuple(rng.integers(182, size=2).tolist()))
    return frame


def patches(data: Path) -> None:
    """Dropping the patches that get little attention, on the wrasses and groupers"""
    photos = table(data, "reef-fish/train.csv")
    photos = photos.filter(pl.col("family").is_in(["Labridae", "Serranidae"]))
    rng, request = np.random.default_rng(0), EncoderRequest(DEFAULT_BACKBONE)
    views = photos["image"].to_list(), [from_afar(path, rng) for path in photos["image"]]

    def compiled(kept: dict[int, float]) -> Encoder:
        checkpoint = fetch(request.backbone)
        with patch.object(dinov2, "KEPT_PATCHES", kept):
            return compile_encoder(checkpoint, request)

    def measure(name: str, encoder: Encoder, cost: float) -> list[object]:
        found = (held_out(encoder, sources, photos["species"]) for sources in views)
        right = (float(np.mean(scores.argmax(axis=1) == tips)) for scores, tips in found)
        return [name, *right, f"{cost:.0f} ms"]

    encoders = [compiled(kept) for kept in SCHEDULES.values()]
    rows = map(measure, SCHEDULES, encoders, milliseconds(encoders))
    show(("dropped", "species", "at half the size", "a photo on one core"), rows)


def cascade(data: Path) -> None:
    """A small view first, and the full one for the photos with the narrowest margin"""
    photos = table(data, "reef-fish/train.csv")
    encoders = [get_encoder(EncoderRequest(DEFAULT_BACKBONE, size)) for size in (SMALL_VIEW, None)]
    (small, tips), (full, _) = (held_out(e, photos["image"], photos["species"]) for e in encoders)
    first_look = float(np.divide(*milliseconds(encoders)))
    margin = np.diff(np.sort(small, axis=1)[:, -2:])[:, 0]

    def measure(share: float) -> list[object]:
        again = margin.argsort().argsort() < share * len(margin)
        best = np.where(again[:, None], full, small).argmax(axis=1)
        return [share, float(np.mean(best == tips)), first_look + share]

    rows = [*map(measure, (0.0, 0.2, 0.4, 0.6))]
    rows.append(["the full view alone", float(np.mean(full.argmax(axis=1) == tips)), 1.0])
    show(("looked at again", "species", "time"), rows)


if __name__ == "__main__":
    run(patches, cascade)
