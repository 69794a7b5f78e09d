"""Fit the finder's numbers on the boxes of camera traps and of Pascal VOC's training photos.

    python -m scripts.fit_finder DATA
    python -m scripts.fit_finder DATA --without ocelot sequence-007 --output other.safetensors

DATA holds `camera-traps` (labels.csv, boxes.csv) and `voc` (train.csv, boxes.csv). The tokens of
all the pictures are held in memory, which takes 2 GB.
"""

import argparse
from collections.abc import Iterator, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import compress, islice
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from keyout.arrays import Bools, Floats, Ints
from keyout.inputs.boxes import BOX_COLUMNS
from keyout.media.photos import Photo
from keyout.regions import detection
from keyout.regions.graphs import backbone_graph
from keyout.regions.maps import (
    CENTRES,
    COLUMNS,
    KINDS,
    PATCHES,
    ROWS,
    SIDES,
    SIZE,
    TEXTURES,
    frame_map,
    sides_of,
)
from keyout.regions.weights import SHIPPED, FinderWeights
from keyout.runtime import Session, cores

VOC_KINDS = {
    "animal": ("bird", "cat", "cow", "dog", "horse", "sheep"),
    "person": ("person",),
    "vehicle": ("aeroplane", "bicycle", "boat", "bus", "car", "motorbike", "train"),
}
MOSAICS = {1: 400, 2: 300, 3: 100}
"""Photos along each side, and how many such pictures: VOC's subjects are larger than a trap's."""
FOLDS = 3
BURSTS = 1, 2, 3, 10
"""The lengths that sequences are cut to, so that the finder suits cameras that take fewer."""
RIGHT = 0.3
"""The overlap with a given box from which a crop shows that subject."""


@dataclass(frozen=True)
class Picture:
    """A camera trap's frame, or a mosaic of VOC's photos, which has no sequence or species.

    Attributes:
        corners: [boxes, 4], left, top, right and bottom as shares of the picture.
        kinds: [boxes], as places in `KINDS`.
        unboxed: How many more subjects it has. The table of the traps has a row for each animal,
            but in most frames with several, every row repeats the same box.
        early, late: [patches, any], its tokens once `with_tokens` has run the backbone.
    """

    files: Sequence[Path]
    corners: Floats
    kinds: Ints
    sequence: str = ""
    species: str = ""
    unboxed: int = 0
    grey: bool = False
    early: Floats | None = None
    late: Floats | None = None

    def image(self) -> Image.Image:
        side = round(len(self.files) ** 0.5)
        tile = tuple(round(length / side) for length in SIZE)
        image = Image.new("RGB", SIZE)
        for place, file in enumerate(self.files):
            corner = place % side * tile[0], place // side * tile[1]
            image.paste(Photo(str(file)).pixels(lambda _: tile), corner)
        return image.convert("L").convert("RGB") if self.grey else image

    def map(self, probes: Floats, texture: Floats) -> Floats:
        early, late = (tokens[None].astype(np.float32) for tokens in (self.early, self.late))
        return frame_map(early, late, probes, texture)[0]

    @cached_property
    def owners(self) -> Ints:
        """[patches]: the smallest box that each patch is in, or -1. Every box reaches a patch."""
        owners = np.full(PATCHES, -1)
        sizes = self.corners[:, 2:] - self.corners[:, :2]
        for box in np.argsort(-sizes.prod(axis=1)):
            reach = np.maximum(sizes[box] / 2, 0.55 / np.array([COLUMNS, ROWS]))
            middle = self.corners[box, :2] + sizes[box] / 2
            owners[(abs(CENTRES - middle) <= reach).all(axis=1)] = box
        return owners

    @cached_property
    def sides(self) -> Floats:
        """[patches, 4]: what the map should say, where the patch is in a box."""
        return sides_of(np.vstack([self.corners, np.zeros(4)])[self.owners])


def trap_frames(data: Path, without: Set[str] = frozenset()) -> list[Picture]:
    """The frames of `camera-traps` in its table's order, `without` some species or sequences."""
    folder = data / "camera-traps"
    boxes = pl.read_csv(folder / "boxes.csv")
    frames = []
    for row in pl.read_csv(folder / "labels.csv").iter_rows(named=True):
        own = boxes.filter(image=row["image"])
        corners = _corners(own.unique(maintain_order=True))
        kinds = np.full(len(corners), KINDS.index("animal"))
        files, unboxed = [folder / row["image"]], len(own) - len(corners)
        frames.append(Picture(files, corners, kinds, row["observation"], row["label"], unboxed))
    if unknown := without - {name for frame in frames for name in (frame.species, frame.sequence)}:
        raise SystemExit(f"No species or sequence in {folder} is called {min(unknown)}.")
    return [frame for frame in frames if not without & {frame.species, frame.sequence}]


def voc_mosaics(data: Path, table: str = "train.csv", counts: dict = MOSAICS) -> list[Picture]:
    """Each photo is used once. A third of the pictures are grey, as a trap's are at night."""
    folder = data / "voc"
    kind_of = {label: KINDS.index(kind) for kind, own in VOC_KINDS.items() for label in own}
    boxes = pl.read_csv(folder / "boxes.csv").filter(pl.col("label").is_in(list(kind_of)))
    names = iter(np.random.default_rng(0).permutation(pl.read_csv(folder / table)["image"]))
    pictures = []
    for side, count in counts.items():
        for number in range(count):
            photos, corners, kinds = list(islice(names, side * side)), [], []
            for place, name in enumerate(photos):
                own = boxes.filter(image=str(name))
                corners.append((_corners(own) + 2 * (place % side, place // side)) / side)
                kinds += [kind_of[label] for label in own["label"]]
            files = [folder / name for name in photos]
            grey = number % 3 == 0
            pictures.append(Picture(files, np.vstack(corners), np.array(kinds, int), grey=grey))
    return pictures


def with_tokens(pictures: Sequence[Picture]) -> list[Picture]:
    """Run the backbone as the finder does, in int8."""
    session = _backbone()

    def read(picture: Picture) -> Picture:
        tokens = session({"pixels": np.asarray(picture.image())[None]})
        return replace(picture, **{name: x[0].astype(np.float16) for name, x in tokens.items()})

    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(read, pictures))


def fit(pictures: Sequence[Picture]) -> FinderWeights:
    """All the numbers, from pictures that have their tokens."""
    frames = [picture for picture in pictures if picture.sequence]
    texture = _fit_texture(frames)
    mosaics = [picture for picture in pictures if not picture.sequence]
    pictures = frames + mosaics
    maps = _held_out_maps(pictures, texture)

    def burst(rows: Sequence[int]) -> _Burst:
        return _Burst([pictures[row] for row in rows], maps[rows])

    cut = [burst(rows) for length in BURSTS for rows in bursts(frames, length)]
    examples = cut + [burst([row]) for row in range(len(frames), len(pictures))]
    sides = _fit_sides(examples)
    return FinderWeights(
        probes=_fit_probes(pictures),
        texture=texture,
        sides=sides,
        lone=_fit_presence([own for own in cut if len(own.frames) == 1]),
        burst=_fit_presence([own for own in cut if len(own.frames) > 1]),
        box=_fit_box(examples, sides),
    )


def bursts(frames: Sequence[Picture], length: int) -> Iterator[Ints]:
    """Rows of `length` frames running. A sequence's last burst may overlap the one before."""
    sequences = np.array([frame.sequence for frame in frames])
    for sequence in np.unique(sequences):
        rows = np.flatnonzero(sequences == sequence)
        for start in range(0, len(rows), length):
            yield rows[: start + length][-length:]


def right_boxes(corners: Floats, given: Floats) -> Bools:
    """[boxes]: which of a frame's boxes show a given subject that no earlier one does."""
    right, overlaps = np.zeros(len(corners), bool), detection.overlap(corners[:, None], given)
    for box, own in enumerate(overlaps):
        if own.max(initial=0) >= RIGHT:
            right[box] = True
            overlaps[:, own.argmax()] = 0
    return right


@cache
def _backbone() -> Session:
    return Session(backbone_graph(lambda early, late: {"early": early, "late": late}))


@dataclass(frozen=True)
class _Burst:
    frames: Sequence[Picture]
    maps: Floats

    @cached_property
    def scores(self) -> detection.Scores:
        return detection.score(self.maps)


def _held_out_maps(pictures: Sequence[Picture], texture: Floats) -> Floats:
    """Each from probes that saw neither it nor its species, as a user's photos will be."""
    species = sorted({picture.species for picture in pictures})
    numbers = [species.index(p.species) if p.species else row for row, p in enumerate(pictures)]
    folds = np.array(numbers) % FOLDS
    probes = [_fit_probes(list(compress(pictures, folds != fold))) for fold in range(FOLDS)]
    return np.stack([p.map(probes[fold], texture) for p, fold in zip(pictures, folds, strict=True)])


def _fit_texture(frames: Sequence[Picture]) -> Floats:
    """Principal components, scaled so that their mean spread is one."""
    tokens = np.vstack([frame.early[row % 20 :: 20] for row, frame in enumerate(frames)])
    scaler = StandardScaler().fit(tokens.astype(np.float32))
    pca = PCA(TEXTURES, svd_solver="covariance_eigh").fit(scaler.transform(tokens.astype("f4")))
    components = pca.components_ / np.sqrt(pca.explained_variance_).mean()
    return _unscaled(_matrix(components, np.zeros(TEXTURES)), scaler)


def _fit_probes(pictures: Sequence[Picture]) -> Floats:
    """The penalties are from cross-validation by species, where a factor of 3 changes little."""
    rng, parts = np.random.default_rng(0), []
    for picture in pictures:
        taken = rng.random(PATCHES) < _chances(picture)
        kinds = np.append(picture.kinds, -1)[picture.owners]
        parts.append((picture.late[taken], kinds[taken], picture.sides[taken]))
    tokens, kinds, sides = map(np.concatenate, zip(*parts, strict=True))
    scaler = StandardScaler(copy=False)
    tokens, inside = scaler.fit_transform(tokens.astype(np.float32)), kinds >= 0
    models = [
        LogisticRegression(C=0.001, tol=1e-3).fit(tokens, inside),
        LogisticRegression(C=0.001, tol=1e-3).fit(tokens[inside], kinds[inside]),
        Ridge(3000).fit(tokens[inside], sides[inside].astype(np.float32)),
    ]
    return _unscaled(np.hstack([_matrix(own.coef_, own.intercept_) for own in models]), scaler)


def _chances(picture: Picture) -> Floats:
    """[patches]: that each is learnt from. Boxes count alike whatever their size, and their
    middles most, because their corners are often background."""
    chances = np.full(PATCHES, 0 if picture.unboxed else 0.1, float)
    for box, corners in enumerate(picture.corners):
        own = picture.owners == box
        offsets = (2 * CENTRES[own] - corners[:2] - corners[2:]) / (corners[2:] - corners[:2])
        central = np.exp(-1.5 * np.square(offsets.clip(-1, 1)).sum(axis=1))
        chances[own] = (20 if picture.sequence else 5) * central / central.sum()
    return chances


def _fit_sides(examples: Sequence[_Burst]) -> Floats:
    """What to add to a patch's guess. Patches count as much as they are likely to vote."""
    parts = []
    for burst in examples:
        inputs = detection.surroundings(burst.maps, burst.scores)
        for row, frame in enumerate(burst.frames):
            if (inside := frame.owners >= 0).any():
                total = burst.scores.total[row]
                votes = np.exp((total - total.max()) / detection.TEMPERATURE)
                errors = frame.sides - burst.maps[row, :, SIDES]
                parts.append((inputs[row, inside], errors[inside], votes[inside] / votes.sum()))
    model = Ridge(2 * len(BURSTS)).fit(*map(np.concatenate, zip(*parts, strict=True)))
    return _matrix(model.coef_, model.intercept_)


def _fit_presence(examples: Sequence[_Burst]) -> Floats:
    """Empty frames weigh as much as the rest, since their share differs from camera to camera."""
    peaks = np.concatenate([burst.scores.local.max(axis=1) for burst in examples])
    present = [len(frame.corners) > 0 for burst in examples for frame in burst.frames]
    model = LogisticRegression(class_weight="balanced").fit(peaks[:, None], present)
    return _matrix(model.coef_, model.intercept_)


def _fit_box(examples: Sequence[_Burst], sides: Floats) -> Floats:
    features, right = [], []
    for burst in examples:
        found = detection.candidates(burst.maps, burst.scores, sides)
        for row, frame in enumerate(burst.frames):
            if len(frame.corners) and not frame.unboxed:
                features.append(found.features[row])
                right.append(right_boxes(found.corners[row], frame.corners))
    model = LogisticRegression(max_iter=1000).fit(np.vstack(features), np.concatenate(right))
    return _matrix(model.coef_, model.intercept_)


def _corners(boxes: pl.DataFrame) -> Floats:
    corner, size = np.hsplit(boxes.select(BOX_COLUMNS).to_numpy(), 2)
    return np.hstack([corner, corner + size])


def _matrix(coefficients: Floats, intercepts: Floats) -> Floats:
    return np.vstack([coefficients.T, intercepts]).astype(np.float32)


def _unscaled(model: Floats, scaler: StandardScaler) -> Floats:
    """The same model, for inputs that have not been standardised."""
    slopes = model[:-1] / scaler.scale_[:, None]
    return _matrix(slopes.T, model[-1] - scaler.mean_ @ slopes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds the photo sets")
    parser.add_argument("--without", nargs="+", default=[], help="species or sequences")
    parser.add_argument("--output", type=Path, help="by default, the file that Keyout ships")
    arguments = parser.parse_args()
    if arguments.without and not arguments.output:
        parser.error("--without needs --output, so that the shipped numbers stay whole")
    frames = trap_frames(arguments.data, set(arguments.without))
    fit(with_tokens(frames + voc_mosaics(arguments.data))).save(arguments.output or SHIPPED)


if __name__ == "__main__":
    main()
