"""From the maps of one observation's frames to boxes.

A patch's score is how much it looks like a subject, plus how much it differs from the same patch
in the other frames. Every patch also guesses at the box that it is in. The best patch and those
that agree with it vote on a box, they leave the contest, and the next best has its turn.
"""

from dataclasses import dataclass

import numpy as np

from keyout.arrays import Array, Floats, Ints, dot, namespace, sigmoid, weights
from keyout.regions.maps import (
    CENTRES,
    COLUMNS,
    KIND,
    PATCHES,
    ROWS,
    SIDES,
    SUBJECT,
    TEXTURE,
    corners_of,
    linear,
)
from keyout.regions.weights import FinderWeights

BOXES = 8
"""For each frame. It is the most animals in any frame that the finder was fitted on."""

# These were chosen by cross-validation over the camera traps' species, each on a broad plateau.
_NOISE = 0.008
"""The squared difference in texture that a still patch typically shows."""
_CHANGE_WEIGHT = 1.5
"""What change counts for beside looks. More puts boxes on shadows."""
_LOCAL_WEIGHT, _SURROUND_WEIGHT = 2.5, 1.5
"""Whether anything is there goes by a patch's change less its neighbours', which discounts wind
and shifting light. For drawing boxes that would hollow out a large animal."""
_OFF_THE_BAR = (abs(CENTRES[:, 1] - 0.5) < 0.45) * 1.0
"""[patches]: change counts for nothing in the top and bottom rows, where a camera's clock runs."""
_MOVING = 3.0
"""The score from which a patch in a burst is likelier than not to be in a box."""
TEMPERATURE = 1.5
"""A patch that scores this much less has 1/e of the vote."""
_AGREEING = 0.3
"""The overlap from which two patches' boxes are of the same subject."""
_SURE = 2.0
"""The score from which a patch that agrees with a box must lie in it. Less loosens small boxes."""
_OUT = 40.0
"""How far behind the best patch one falls when it leaves the contest: beyond any real score."""
_STEADY, _SHAKEN = 0.06, 0.13
"""A frame's median difference. Camera traps stay under the first; a shift of one patch gives more
than the second. In between, the other frames count for less and less."""
_STILL = -2.0
"""The log-odds that a subject keeps still through a burst, which caps what stillness may say."""


@dataclass(frozen=True)
class Detections:
    """What is in each frame. Boxes come by falling score, and most frames need only the first.

    Attributes:
        presence: [frames], the probability that anything is there, from even odds beforehand.
        boxes: [frames, BOXES, 4], left, top, width and height as shares of the photo.
        probabilities: [frames, BOXES], that the box holds a subject which no earlier box does.
        kinds: [frames, BOXES, 3], the probability of each of `KINDS` if it does.
    """

    presence: Array
    boxes: Array
    probabilities: Array
    kinds: Array


@dataclass(frozen=True)
class Scores:
    """How likely each patch is to be in a box.

    Attributes:
        looks: [frames, patches], from the frame alone.
        total: [frames, patches], with its change from the other frames.
        local: [frames, patches], with its change less that of the patches round it.
        steadiness: [frames], from 0 if there are no others of the same view, to 1.
    """

    looks: Array
    total: Array
    local: Array
    steadiness: Array


@dataclass(frozen=True)
class Candidates:
    """Each is [frames, BOXES, any]: `features` are what a box's probability is worked out from."""

    corners: Array
    kind_scores: Array
    features: Array


def detect(maps: Array, fitted: FinderWeights) -> Detections:
    """`maps` [frames, patches, channels] are of one observation. Their order doesn't matter."""
    xp = namespace(maps)
    scores = score(maps)
    found = candidates(maps, scores, fitted.sides)
    presence = _presence(scores, fitted)
    corner, far_corner = found.corners[..., :2], found.corners[..., 2:]
    kinds = xp.exp(found.kind_scores - xp.max(found.kind_scores, axis=2, keepdims=True))
    return Detections(
        presence=presence,
        boxes=xp.concat([corner, far_corner - corner], axis=2),
        probabilities=presence[:, None] * sigmoid(linear(found.features, fitted.box)[..., 0]),
        kinds=kinds / xp.sum(kinds, axis=2, keepdims=True),
    )


def score(maps: Array) -> Scores:
    """Change is taken relative to the frame's median, so what alters all of it counts for none."""
    xp = namespace(maps)
    looks, texture = maps[..., SUBJECT], maps[..., TEXTURE]
    departure = texture - _median(texture)
    difference = xp.mean(departure * departure, axis=2)
    usual = _median(difference.mT)[0, :]
    has_others = xp.astype(_length(usual) > 1, xp.float32)
    steadiness = has_others * xp.clip((_SHAKEN - usual) / (_SHAKEN - _STEADY), 0.0, 1.0)
    trust = steadiness[:, None] * weights(maps, _OFF_THE_BAR)
    change = trust * xp.log((difference + _NOISE) / (usual[:, None] + _NOISE))
    local = _LOCAL_WEIGHT * change - _SURROUND_WEIGHT * xp.mean(_neighbours(change), axis=2)
    return Scores(looks, looks + _CHANGE_WEIGHT * change, looks + local, steadiness)


def surroundings(maps: Array, scores: Scores) -> Array:
    """[frames, patches, any]: a patch's guess at its box, and how far the subject seems to go."""
    xp = namespace(maps)
    moving = scores.steadiness[:, None] * sigmoid(scores.total - _MOVING)
    steadiness = scores.steadiness[:, None] + xp.zeros_like(moving)
    near = [_neighbours(share) for share in (sigmoid(scores.looks), moving)]
    return xp.concat([maps[..., SIDES], steadiness[..., None], *near], axis=2)


def candidates(maps: Array, scores: Scores, sides: Floats) -> Candidates:
    """The likeliest boxes in each frame, however unlikely. `sides` is from `FinderWeights`."""
    xp = namespace(maps)
    guesses = corners_of(maps[..., SIDES] + linear(surroundings(maps, scores), sides))
    centres = weights(maps, CENTRES)
    top = xp.max(scores.total, axis=1, keepdims=True)
    remaining, turns = scores.total, []
    for _ in range(BOXES):
        peak = xp.max(remaining, axis=1, keepdims=True)
        leader = xp.arange(PATCHES) == xp.argmax(remaining, axis=1, keepdims=True)
        agrees = overlap(guesses, dot(_shares(xp.astype(leader, xp.float32)), guesses)) > _AGREEING
        votes = xp.astype(agrees, xp.float32) * xp.exp((remaining - peak) / TEMPERATURE)
        shares = _shares(votes)
        box = dot(shares, guesses)
        agrees = agrees | (overlap(guesses, box) > _AGREEING)
        box = _stretched(box, agrees & (xp.minimum(remaining, scores.looks) > _SURE))
        support = xp.log(xp.sum(votes, axis=1, keepdims=True))
        turns.append((box, peak - top, support, shares))
        inside = xp.min(xp.minimum(centres - box[..., :2], box[..., 2:] - centres), axis=2) > 0
        remaining = xp.where(agrees | inside, top - _OUT, remaining)
    corners, lags, supports, voters = (xp.concat(own, axis=1) for own in zip(*turns, strict=True))
    looks = dot(voters, scores.looks[..., None])[..., 0]
    change = dot(voters, (scores.total - scores.looks)[..., None])[..., 0]
    features = xp.stack([looks, change, lags, supports, _repeated(corners)], axis=2)
    return Candidates(corners, dot(voters, maps[..., KIND]), features)


def overlap(a: Array, b: Array) -> Array:
    """Intersection over union, of corners [..., 4] that broadcast."""
    shared = _intersection(a, b)
    return shared / (_area(a) + _area(b) - shared)


def _presence(scores: Scores, fitted: FinderWeights) -> Array:
    xp = namespace(scores.looks)
    lone, burst = (
        linear(xp.max(own, axis=1)[:, None, None], model)[:, 0, 0]
        for own, model in ((scores.looks, fitted.lone), (scores.local, fitted.burst))
    )
    return sigmoid(lone + scores.steadiness * xp.clip(burst - lone, min=_STILL))


def _stretched(box: Array, members: Array) -> Array:
    """`box` [frames, 1, 4], widened to take in its `members` [frames, patches].

    Linear guesses fall short for a long or a large animal, and would cut off its tail.
    """
    xp = namespace(box)
    half = 0.5 / np.array([COLUMNS, ROWS])
    patches = weights(box, np.hstack([CENTRES - half, CENTRES + half]))
    held = xp.where(members[..., None], patches, box)
    low = xp.minimum(box[..., :2], xp.min(held[..., :2], axis=1, keepdims=True))
    high = xp.maximum(box[..., 2:], xp.max(held[..., 2:], axis=1, keepdims=True))
    return xp.concat([low, high], axis=2)


def _repeated(corners: Array) -> Array:
    """[frames, BOXES]: the most that a box shares with an earlier one, as part of the smaller."""
    xp = namespace(corners)
    own, other = corners[:, :, None, :], corners[:, None, :, :]
    shared = _intersection(own, other) / xp.minimum(_area(own), _area(other))
    return xp.max(shared * weights(corners, np.tri(BOXES, k=-1)), axis=2)


def _intersection(a: Array, b: Array) -> Array:
    xp = namespace(a)
    sides = xp.minimum(a[..., 2:], b[..., 2:]) - xp.maximum(a[..., :2], b[..., :2])
    sides = xp.clip(sides, min=0.0)
    return sides[..., 0] * sides[..., 1]


def _area(corners: Array) -> Array:
    return (corners[..., 2] - corners[..., 0]) * (corners[..., 3] - corners[..., 1])


def _shares(votes: Array) -> Array:
    """[frames, 1, patches]: what takes the weighted mean over each frame's patches."""
    return (votes / namespace(votes).sum(votes, axis=1, keepdims=True))[:, None, :]


def _length(x: Array) -> Array:
    """Along the first axis, as an array: a graph doesn't know it until it runs."""
    xp = namespace(x)
    return xp.sum(xp.ones_like(x[(slice(None), *[0] * (x.ndim - 1))], dtype=xp.int64))


def _median(x: Array) -> Array:
    """Along the first axis, which stays, with length one."""
    xp = namespace(x)
    middle = (_length(x) - xp.asarray([1, 0])) // 2
    return xp.mean(xp.take(xp.sort(x, axis=0), middle, axis=0), axis=0, keepdims=True)


def _neighbours(x: Array) -> Array:
    """From [frames, patches] to [frames, patches, 25], with zeros beyond the frame's edge."""
    xp = namespace(x)
    padded = xp.concat([x, xp.zeros_like(x[:, :1])], axis=1)
    windows = _windows()
    found = xp.take(padded, xp.asarray(windows.ravel()), axis=1)
    return xp.reshape(found, (-1, *windows.shape))


def _windows(reach: int = 2) -> Ints:
    """[patches, any]: the numbers of the patches round each, or `PATCHES` where there is none."""
    grid = np.pad(np.arange(PATCHES).reshape(ROWS, COLUMNS), reach, constant_values=PATCHES)
    return np.lib.stride_tricks.sliding_window_view(grid, (2 * reach + 1,) * 2).reshape(PATCHES, -1)
