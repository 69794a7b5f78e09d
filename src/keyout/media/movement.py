"""Pick the frames of a video that are worth a closer look, from small grey copies of them."""

import numpy as np

from keyout.arrays import Floats, Ints

THUMBNAIL = (96, 54)
"""Width and height. An animal a fiftieth as wide as the frame still covers a few pixels."""
_QUIET = 3
"""Frames of the scene as it usually is, which show by contrast what is new in the others."""
_SCENE_FRAMES = 60
"""The background is taken anew after this many frames, since the light changes."""
_NOISE = 0.06
"""The change, as a share of the mean brightness, that grain and coding are taken to make."""
_STEPS = 63
"""Changes are kept in a byte each, which must also hold the difference of two."""
_DARKEST = 16
"""Of 255. The grain of a darker frame is not amplified further."""


def most_telling(thumbnails: Ints, count: int) -> dict[int, float]:
    """The places of `count` of the `thumbnails` [n, height, width], with how much moves in each.

    A few are the quietest of their part of the video. Each of the rest is the frame that is least
    like all those picked so far, so they crowd where something moves. Time settles ties.
    """
    scenes = np.array_split(thumbnails, -(-len(thumbnails) // _SCENE_FRAMES))
    changes = [frame for scene in scenes for frame in _changes(scene)]
    places, movement = np.arange(len(changes)), np.array([abs(own).sum() for own in changes])
    if len(places) <= count:
        return dict(enumerate(movement.tolist()))
    picked = [part[movement[part].argmin()] for part in np.array_split(places, _QUIET)]

    def distances(place: int) -> Floats:
        unlike = np.array([abs(own - changes[place]).sum() for own in changes])
        return unlike + abs(places - place) / len(places)

    nearest = np.min([distances(place) for place in picked], axis=0)
    while len(picked) < count:
        picked.append(nearest.argmax())
        nearest = np.minimum(nearest, distances(picked[-1]))
    return {int(place): float(movement[place]) for place in sorted(picked)}


def _changes(thumbnails: Ints) -> Ints:
    """[n, pixels]: how far each pixel is from the background, beyond how much it always varies.

    So neither a change of exposure nor a plant that waves throughout counts as movement.
    """
    levels = thumbnails.reshape(len(thumbnails), -1).astype(np.float32)
    levels /= np.maximum(levels.mean(axis=1, keepdims=True), _DARKEST)
    change = levels - np.median(levels, axis=0)
    usual = 2 * np.median(abs(change), axis=0) + _NOISE
    beyond = (change - change.clip(-usual, usual)).clip(-1, 1)
    return np.round(beyond * _STEPS).astype(np.int8)
