"""Heat maps, from hiding parts of a photo and watching the scores.

They come from the very graphs that give the answer, so they work for every backbone and head, need
neither PyTorch nor a network, and can't look the same whatever the class or the weights.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from PIL import Image

from keyout.arrays import Floats
from keyout.encoders.encoder import Encoder
from keyout.runtime import cores

SIDE = 32
"""The cells along each side of a map."""
_TILES, _PARTS = (5, 6, 7, 8), 4
"""Tiles about as large as a fin or a head. With a quarter hidden, the animal is still itself."""
_SMOOTHNESS, _NOISE = 0.05, 0.15
"""Detail finer than a third of a tile is noise, and so is this share of a score's variance."""
_VIEWS, _FEWEST_VIEWS = 176, 64
_USUAL_COST = 22e6 * 182**2
"""Bytes of graph times pixels, for the default encoder. Slower ones get fewer views."""


@dataclass(frozen=True)
class HiddenViews:
    """A photo with different parts hidden: `masks` [views, SIDE, SIDE] and their `embeddings`."""

    masks: Floats
    embeddings: Floats

    @classmethod
    def of(cls, encoders: Sequence[Encoder], photo: Image.Image) -> "HiddenViews":
        """The same photo always gets the same views."""
        cost = sum(len(own.graph) * own.spec.size**2 * (1 + own.spec.mirror) for own in encoders)
        count = int(np.clip(_VIEWS * _USUAL_COST / cost, _FEWEST_VIEWS, _VIEWS))
        masks = _masks(count // _PARTS, np.random.default_rng(0))
        return cls(masks, embed_hidden(encoders, photo, masks))

    def heat(self, scores: Floats) -> Floats:
        """[SIDE, SIDE]: how far hiding each cell lowers `scores` [views], by smooth regression."""
        centres = (np.arange(SIDE) + 0.5) / SIDE
        near = np.exp(-0.5 * (np.subtract.outer(centres, centres) / _SMOOTHNESS) ** 2)
        # Each round hides every cell once, so only differences within a round say anything.
        hidden = self.masks - 1 / _PARTS
        spread = (near @ hidden @ near).reshape(len(hidden), -1)
        gram = spread @ hidden.reshape(len(hidden), -1).T
        gram[np.diag_indices_from(gram)] += _NOISE * np.trace(gram) / len(gram)
        drops = scores.mean() - scores.astype(float)
        return (np.linalg.solve(gram, drops) @ spread).reshape(SIDE, SIDE).astype(np.float32)


def embed_hidden(encoders: Sequence[Encoder], photo: Image.Image, masks: Floats) -> Floats:
    """[masks, width]: the embeddings of `photo` with each mask's cells in its mean colour."""
    sized = [
        photo.resize(own.fit(photo.size), Image.Resampling.BICUBIC, reducing_gap=3)
        for own in encoders
    ]

    def one(mask: Floats) -> Floats:
        return np.concatenate(
            [own(hide(view, mask)) for own, view in zip(encoders, sized, strict=True)]
        )

    with ThreadPoolExecutor(cores()) as pool:
        return np.array(list(pool.map(one, masks)), np.float32)


def hide(photo: Image.Image, mask: Floats) -> Image.Image:
    """`photo` with the parts that `mask` [any, any] marks in its mean colour."""
    cover = Image.fromarray((255 * mask).astype(np.uint8)).resize(
        photo.size, Image.Resampling.BILINEAR
    )
    plain = photo.resize((1, 1), Image.Resampling.BOX).resize(photo.size)
    return Image.composite(plain, photo, cover)


def box_mask(box: Sequence[float], side: int = 256) -> Floats:
    """[side, side]: 1 inside a box of left, top, width and height, as shares."""
    centres = (np.arange(side) + 0.5) / side
    across, down = ((box[i] <= centres) & (centres <= box[i] + box[i + 2]) for i in (0, 1))
    return np.outer(down, across).astype(np.float32)


def _masks(rounds: int, rng: np.random.Generator) -> Floats:
    """In each round the tiles of a shifted grid are dealt into parts, and each part is hidden."""
    masks = []
    for turn in range(rounds):
        tiles = _TILES[turn % len(_TILES)]
        down, across = (
            (np.arange(SIDE) * tiles / SIDE + rng.random()).astype(int) for _ in range(2)
        )
        dealt = rng.permutation((tiles + 1) ** 2).reshape(tiles + 1, -1) % _PARTS
        masks += [dealt[down][:, across] == part for part in range(_PARTS)]
    return np.array(masks, np.float32)
