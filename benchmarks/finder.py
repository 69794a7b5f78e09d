"""The finder, on species that it was not fitted on, and on photos of other kinds."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance
from sklearn.metrics import roc_auc_score

from benchmarks.common import run, show
from keyout.arrays import Floats, concatenate, rows_of
from keyout.encoders.cache import cache_folder, cache_key
from keyout.regions.detection import Detections, detect, overlap
from keyout.regions.maps import KINDS
from keyout.regions.weights import FinderWeights
from scripts.fit_finder import (
    Picture,
    bursts,
    fit,
    right_boxes,
    trap_frames,
    voc_mosaics,
    with_tokens,
)

FOLDS = 4
HEADER = "", "frames", "overlap of 0.5", "empty, AUROC", "animals lost", "empty frames told"
BOX_HEADER = "probability from", "boxes", "right", "subjects found"


@cache
def traps(data: Path) -> list[Picture]:
    return with_tokens(trap_frames(data))


@cache
def mosaics(data: Path) -> list[Picture]:
    return with_tokens(voc_mosaics(data))


@cache
def held_out(data: Path) -> dict[str, Path]:
    """For each species, a finder that was fitted without it, kept until the script changes."""
    species, finders = sorted({frame.species for frame in trap_frames(data)}), {}
    script = Path(inspect.getfile(fit)).read_bytes()
    for held in (species[fold::FOLDS] for fold in range(FOLDS)):
        path = cache_folder() / f"finder-{cache_key(script, held)}.safetensors"
        if not path.exists():
            fit([own for own in traps(data) + mosaics(data) if own.species not in held]).save(path)
        finders |= dict.fromkeys(held, path)
    return finders


def detected(frames: Sequence[Picture], fitted: FinderWeights) -> Detections:
    maps = np.stack([frame.map(fitted.probes, fitted.texture) for frame in frames])
    return detect(maps.astype(np.float16).astype(np.float32), fitted)


def in_bursts(data: Path, length: int) -> Detections:
    """Of every frame, in the table's order."""
    frames, found = traps(data), {}
    for rows in bursts(frames, length):
        fitted = FinderWeights.load(held_out(data)[frames[rows[0]].species])
        own = detected([frames[row] for row in rows], fitted)
        found |= {row: rows_of(own, [place]) for place, row in enumerate(rows)}
    return concatenate([found[row] for row in range(len(frames))])


def corners(found: Detections) -> Floats:
    corner, size = found.boxes[..., :2], found.boxes[..., 2:]
    return np.concatenate([corner, corner + size], axis=-1)


def first_overlaps(frames: Sequence[Picture], found: Detections) -> Floats:
    """Of each frame's first box with the given box that it fits best."""
    pairs = zip(corners(found)[:, 0], frames, strict=True)
    return np.array([overlap(box, frame.corners).max(initial=0) for box, frame in pairs])


def figures(name: str, frames: Sequence[Picture], found: Detections) -> list[object]:
    """A frame counts as empty when its presence is under a half."""
    boxed, empty = np.array([len(frame.corners) > 0 for frame in frames]), found.presence < 0.5
    hits = first_overlaps(frames, found)[boxed] >= 0.5
    auroc = f"{roc_auc_score(boxed, found.presence):.3f}"
    return [name, len(frames), hits.mean(), auroc, empty[boxed].mean(), empty[~boxed].mean()]


def lengths(data: Path) -> None:
    """Camera traps, with each frame alone and in bursts."""
    names = {1: "alone", 2: "bursts of 2", 3: "bursts of 3", 5: "bursts of 5", 10: "bursts of 10"}
    show(HEADER, (figures(name, traps(data), in_bursts(data, n)) for n, name in names.items()))


def box_rows(pictures: Sequence[Picture], found: Detections) -> Iterator[list[object]]:
    pairs = zip(corners(found), pictures, strict=True)
    right = np.stack([right_boxes(own, picture.corners) for own, picture in pairs])
    given = sum(len(picture.corners) for picture in pictures)
    for least in (0.1, 0.3, 0.5, 0.8):
        kept = found.probabilities >= least
        yield [f"{least}", int(kept.sum()), right[kept].mean(), right[kept].sum() / given]


def boxes(data: Path) -> None:
    """Boxes from some probability up: in bursts of 10, in frames where all animals have one."""
    rows = [row for row, frame in enumerate(traps(data)) if not frame.unboxed]
    found = rows_of(in_bursts(data, 10), rows)
    show(BOX_HEADER, box_rows([traps(data)[row] for row in rows], found))


Change = Callable[[Image.Image, np.random.Generator], Image.Image]


@dataclass(frozen=True)
class Altered(Picture):
    """A frame as it would be after some change to its pixels."""

    change: Change | None = None

    def image(self) -> Image.Image:
        seed = list((self.sequence + self.files[0].name).encode())
        return self.change(super().image(), np.random.default_rng(seed))


def grainy(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    noisy = np.asarray(image) + rng.normal(0, 2, (image.height, image.width, 1))
    return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))


def flashed(image: Image.Image, _: np.random.Generator) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(1.8)


def shaken(reach: float) -> Change:
    def change(image: Image.Image, rng: np.random.Generator) -> Image.Image:
        across, down = rng.uniform(0, reach, 2) * image.size
        view = across, down, across + (1 - reach) * image.width, down + (1 - reach) * image.height
        return image.resize(image.size, box=view)

    return change


def disturbances(data: Path) -> None:
    """Every fifth frame, in a burst with one other. The disturbances are simulated."""
    frames = traps(data)
    pairs = [rows for rows in bursts(frames, 5) if len(rows) > 2]
    own, others = ([frames[rows[place]] for rows in pairs] for place in (2, 0))

    def altered(pictures: Sequence[Picture], change: Change) -> list[Picture]:
        fields = ((p.files, p.corners, p.kinds, p.sequence, p.species) for p in pictures)
        return with_tokens([Altered(*given, change=change) for given in fields])

    def row(name: str, *burst: Sequence[Picture]) -> list[object]:
        fitted = {name: FinderWeights.load(path) for name, path in held_out(data).items()}
        found = [detected(b, fitted[b[0].species]) for b in zip(*burst, strict=True)]
        return figures(name, own, concatenate([rows_of(each, [0]) for each in found]))

    rows = [
        row("alone", own),
        row("as taken", own, others),
        row("nothing moves", own, altered(own, grainy)),
        row("a flash", altered(own, flashed), others),
        row("the camera shakes by 2%", own, altered(others, shaken(0.02))),
        row("hand-held, by 15%", own, altered(others, shaken(0.15))),
    ]
    show(HEADER, rows)


@cache
def other_photos(data: Path) -> tuple[list[Picture], Detections]:
    """Those of 300 of VOC's test photos that have a subject, as the shipped finder sees them."""
    photos = [photo for photo in voc_mosaics(data, "test.csv", {1: 300}) if len(photo.corners)]
    fitted = FinderWeights.load()
    return photos, concatenate([detected([photo], fitted) for photo in with_tokens(photos)])


def several(data: Path) -> None:
    """Boxes from some probability up, in VOC's test photos that have several subjects."""
    photos, found = other_photos(data)
    rows = [row for row, photo in enumerate(photos) if len(photo.corners) > 1]
    show(BOX_HEADER, box_rows([photos[row] for row in rows], rows_of(found, rows)))


def kinds(data: Path) -> None:
    """The first box in VOC's test photos, by the kind of the subject that it overlaps most."""
    photos, found = other_photos(data)
    pairs = zip(corners(found)[:, 0], photos, strict=True)
    truth = np.array([photo.kinds[overlap(box, photo.corners).argmax()] for box, photo in pairs])
    told, hits = found.kinds[:, 0].argmax(axis=1), first_overlaps(photos, found) >= 0.5
    rows = []
    for number, kind in enumerate(KINDS):
        own = truth == number
        rows.append([kind, int(own.sum()), hits[own].mean(), (told[own] == number).mean()])
    show(["", "photos", "overlap of 0.5", "kind right"], rows)


if __name__ == "__main__":
    run(lengths, boxes, disturbances, several, kinds)
