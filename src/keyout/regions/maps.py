"""A frame's map: the few numbers for each patch that are all the finder keeps of a photo."""

import numpy as np

from keyout.arrays import Array, Floats, dot, namespace, weights

ROWS, COLUMNS = 20, 26
"""The grid of patches. It has about the shape of a camera trap's frame, whatever the photo's."""
PATCHES = ROWS * COLUMNS
SIZE = 14 * COLUMNS, 14 * ROWS
"""The width and height in pixels that a photo is squeezed to."""
CENTRES = (np.indices((ROWS, COLUMNS))[::-1].reshape(2, -1).T + 0.5) / (COLUMNS, ROWS)
"""[patches, 2]: across and down, row by row, as shares of the photo."""

EARLY_BLOCK = 4
"""Frames are compared here: alone, it tells empty ones with an AUROC of 0.96, block 9 with 0.86."""
LATE_BLOCKS = 9, 11
"""The probes read these. Block 9 alone boxes 4 points fewer animals; a third block adds nothing."""

KINDS = "animal", "person", "vehicle"
TEXTURES = 12
"""Principal components of the early token. Thirty-two do no better."""

SUBJECT, KIND, SIDES, TEXTURE = 0, slice(1, 4), slice(4, 8), slice(8, 8 + TEXTURES)
"""A map's channels: the log-odds that the patch is in a box, a score for each of `KINDS`, the
box as `sides_of` codes it, and the patch's texture."""
CHANNELS = TEXTURE.stop

_OUTWARD = np.array([-COLUMNS, -ROWS, COLUMNS, ROWS])
_LONGEST = np.log1p(COLUMNS)


def frame_map(early: Array, late: Array, probes: Floats, texture: Floats) -> Array:
    """[frames, patches, channels], from tokens [frames, patches, any]."""
    return namespace(late).concat([linear(late, probes), linear(early, texture)], axis=2)


def linear(x: Array, model: Floats) -> Array:
    """Apply one of `FinderWeights` to `x` [frames, any, inputs]."""
    # With a third axis the matrix is not one that `quantise` rounds to eight bits.
    return dot(x, weights(x, model[None, :-1])) + weights(x, model[-1])


def sides_of(corners: Floats) -> Floats:
    """[..., patches, 4]: log(1 + patches) from each patch's centre to the sides of its box."""
    reach = (corners - np.tile(CENTRES, 2)) * _OUTWARD
    return np.log1p(reach.clip(min=-0.5))  # a tiny box may miss the centre of its own patch


def corners_of(sides: Array) -> Array:
    """Undo `sides_of`: left, top, right and bottom, as shares of the photo."""
    xp = namespace(sides)
    # At least a quarter of a patch each way, so that no box is empty or inside out.
    reach = xp.exp(xp.clip(sides, float(np.log1p(0.25)), float(_LONGEST))) - 1
    corners = weights(sides, np.tile(CENTRES, 2)) + reach / weights(sides, _OUTWARD)
    return xp.clip(corners, 0.0, 1.0)
