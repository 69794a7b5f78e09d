"""Tell from the photos themselves which are copies, frames of one burst, or views of one scene.

A distance here is one minus a cosine. That between embeddings says how far two photos differ in
content, and that between grey sketches how far they differ in layout.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from keyout.arrays import Bools, Floats, Ints, unit
from keyout.inputs.splits.numberings import choose, components, join, links, sizes

# Cosines of sketches and of embeddings. A resized or recompressed copy passes the first pair, and
# a retouched one or the next frame of a burst the second. Two fish laid out alike on one background
# reach about 0.99 and 0.93, which passes neither.
_COPY, _VARIANT = (0.998, 0.88), (0.98, 0.95)
_VARIANT_LAYOUT, _VARIANT_CONTENT = (1 - cosine for cosine in _VARIANT)
_COPY_WINDOW, _BURST_WINDOW = 2048, 512
"""A photo is compared with at least this many of those that follow it in an ordering."""
_ORDERINGS = 4
_SAMPLE = 512

# The rest were chosen on draws of fish-ladder and camera-trap frames other than the benchmark's,
# against birds, reef fish, fish eyes, digits, and drawings laid out alike on one tray.
_SAME_LAYOUT = 0.05
_TWIN_SHARE_OF_SPREAD = 0.05
"""The most that the product of twins' two distances may be, as a share of that usual in a class."""
_TWIN_CONTENT = 0.25
"""The same for the content alone, where every photo has one layout."""
_MOSTLY_BURSTS = 0.25
"""The share of photos that repeat a twin: 0.27 to 0.82 in bursts, up to 0.16 in other sets."""
_PRIOR_PHOTOS = 100
"""A class's share of repeats is judged as if it had this many more photos, like the whole set's."""
_LONG_RUN = 16
"""Independent photos of one kind, posed alike, make runs of twins of up to a dozen."""
_SAME_CONTENT, _NEAREST_CONTENT = 0.55, 1.5
"""As multiples of `Scale.stranger_content`: enough alone for a link; and for a photo's nearest."""
_STRANGER_OF_ANY = 0.55
"""The nearest photo of another class is seldom farther than this share of any photo's distance."""


@dataclass(frozen=True)
class Looks:
    """What photos look like: their embeddings [n, width] and their grey sketches [n, any]."""

    vectors: Floats
    sketches: Ints

    def contents(self, rows: Ints | slice) -> Floats:
        """The embeddings of these rows, of length one."""
        return unit(self.vectors[rows].astype(np.float32, copy=False))

    def layouts(self, rows: Ints | slice) -> Floats:
        """The sketches of these rows, of length one and with their brightness taken out."""
        greys = self.sketches[rows].astype(np.float32)
        return unit(greys - greys.mean(axis=1, keepdims=True) + 1e-3)


@dataclass(frozen=True)
class Scale:
    """The distances that are usual in one set of photos, so that no limit depends on the backbone.

    Attributes:
        stranger_content, stranger_layout: To the nearest photo of another class. That shows
            another animal for certain, so it says how alike two independent photos can be.
        class_content, class_layout: To any other photo of the same class.
    """

    stranger_content: float
    stranger_layout: float
    class_content: float
    class_layout: float

    @classmethod
    def of(cls, looks: Looks, classes: Ints, rows: Ints) -> "Scale":
        """Measured from a sample of these rows to all of them."""
        sample = np.random.default_rng(0).permutation(rows)[:_SAMPLE]
        own = np.stack([sizes(classes)[sample] - 1] * 2)
        contents, layouts = looks.contents(sample), looks.layouts(sample)
        nearest, within, overall = np.full(own.shape, np.inf), np.zeros(own.shape), 0.0
        for part in np.array_split(rows, len(rows) // _COPY_WINDOW + 1):
            cosines = contents @ looks.contents(part).T, layouts @ looks.layouts(part).T
            distances, same = 1 - np.stack(cosines), classes[sample, None] == classes[part]
            nearest = np.minimum(nearest, distances.min(axis=2, where=~same, initial=np.inf))
            within += distances.sum(axis=2, where=same)
            overall += float(distances[0].mean(axis=0).sum()) / len(rows)
        several = own[0] > 0
        spread = (
            np.median(within[:, several] / own[:, several], axis=1) if several.any() else (0, 0)
        )
        content, layout = np.median(nearest, axis=1).tolist()
        return cls(min(content, _STRANGER_OF_ANY * overall), layout, *map(float, spread))

    @property
    def is_one_scene(self) -> bool:
        """Whether photos of different classes are all but near-duplicates, as at a fixed camera."""
        return self.stranger_layout < _SAME_LAYOUT and self.stranger_content < 2 * _VARIANT_CONTENT

    def twins(self, content: Floats, layout: Floats) -> Bools:
        """Which pairs are near-duplicates, or far more alike than their class's photos."""
        usual = self.class_content * self.class_layout
        close = (content * layout <= _TWIN_SHARE_OF_SPREAD * usual) & (layout < _SAME_LAYOUT)
        if self.is_one_scene:
            still = (content <= _TWIN_CONTENT * self.class_content) & (layout < _SAME_LAYOUT)
        else:
            still = layout < _VARIANT_LAYOUT
        return (close | (still & (content < _VARIANT_CONTENT))) & (content <= self.stranger_content)

    def alike(self, content: Floats, layout: Floats) -> Bools:
        """Which pairs are of one burst, given that the photos are known to come in bursts."""
        if self.is_one_scene:  # then a layout in common shows nothing
            return content < _SAME_CONTENT * min(self.stranger_content, self.class_content)
        same_scene = layout < min(self.stranger_layout, _SAME_LAYOUT)
        return content < np.where(same_scene, 1, _SAME_CONTENT) * self.stranger_content


@dataclass(frozen=True)
class Likeness:
    """Which photos of a class look as if they were taken together: [n] each.

    Attributes:
        bursts: Equal within a burst, which never leaves its block.
        scenes: The same, in whatever blocks they are.
        in_bursts: Whether the photo's class mostly comes in bursts.
    """

    bursts: Ints
    scenes: Ints
    in_bursts: Bools


def find_copies(vectors: Floats, sketches: Ints) -> Ints:
    """[n]: a number that near-duplicates share.

    Photos are sorted along a few directions and compared within overlapping windows, which is
    exact for a small set and takes linear time for a large one.
    """
    looks = Looks(vectors, sketches)
    layouts = looks.layouts(slice(None))
    directions = np.random.default_rng(0).normal(size=(_ORDERINGS, layouts.shape[1]))
    pairs: list[Ints] = [np.zeros((2, 0), np.int64)]
    for direction in directions[: 1 if len(layouts) <= 2 * _COPY_WINDOW else None]:
        for rows, near in _windows(np.argsort(layouts @ direction), _COPY_WINDOW):
            outlines = np.triu(layouts[rows] @ layouts[near].T, 1)
            suspects = np.flatnonzero((outlines > _VARIANT[0]).any(axis=1))
            if not len(suspects):
                continue
            contents = looks.contents(rows[suspects]) @ looks.contents(near).T
            alike = np.zeros(outlines.shape, bool)
            for least_outline, least_content in (_COPY, _VARIANT):
                alike[suspects] |= (outlines[suspects] > least_outline) & (contents > least_content)
            pairs.append(_thinned(alike, near))
    return components(np.hstack(pairs), len(layouts))


def find_likeness(
    looks: Looks, scale: Scale, classes: Ints, blocks: Ints, typical: Bools
) -> Likeness:
    """Link the photos of each class that look alike.

    Independent photos have a few twins too, so those count only in a long run. Where many photos
    repeat a twin, the rest are likely to be frames of bursts as well. There all twins count, and so
    does weaker likeness, and each photo is also linked to the one most like it.

    Args:
        looks: The photos.
        scale: The distances that are usual among them.
        classes: [n], equal for the photos that may be linked.
        blocks: [n], equal for those that may be of one burst, such as the photos of one day.
        typical: [n], those that speak for the whole set.
    """
    alone = np.arange(len(classes))
    # For twins and for weaker likeness, the links within blocks and those anywhere.
    found: list[list[Ints]] = [[np.zeros((2, 0), np.int64)] for _ in range(4)]
    nearest, least = alone.copy(), np.full(len(alone), _NEAREST_CONTENT * scale.stranger_content)
    for rows, near in _class_windows(looks, classes):
        content = 1 - looks.contents(rows) @ looks.contents(near).T
        layout = 1 - looks.layouts(rows) @ looks.layouts(near).T
        candidates = np.triu(classes[rows, None] == classes[near], 1)
        inside = candidates & (blocks[rows, None] == blocks[near])
        close = scale.twins(content, layout)
        alike = close | scale.alike(content, layout)
        masks = close & inside, close & candidates, alike & inside, alike & candidates
        for pairs, mask in zip(found, masks, strict=True):
            pairs.append(_thinned(mask, near))
        content[~inside] = np.inf
        for these, those, distances in ((rows, near, content), (near, rows, content.T)):
            nearer = distances.min(axis=1) < least[these]
            nearest[these[nearer]] = those[distances[nearer].argmin(axis=1)]
            least[these[nearer]] = distances[nearer].min(axis=1)
    found[2].append(np.stack([alone, nearest]))
    runs, twins, bursts, scenes = (components(np.hstack(own), len(alone)) for own in found)

    repeats = 1 - 1 / sizes(twins)
    own = np.bincount(classes, repeats)[classes] + _PRIOR_PHOTOS * repeats[typical].mean()
    in_bursts = own >= _MOSTLY_BURSTS * (sizes(classes) + _PRIOR_PHOTOS)
    bursts = choose(in_bursts, bursts, choose(sizes(runs) >= _LONG_RUN, runs, alone))
    scenes = choose(in_bursts, scenes, choose(sizes(twins) >= _LONG_RUN, twins, alone))
    return Likeness(bursts, join(scenes, bursts), in_bursts)


def find_repeats(looks: Looks, labelled: Looks, classes: Ints, in_bursts: bool) -> Bools:
    """[n]: which photos look like another frame of a `labelled` one, whose `classes` set the scale.

    Where photos are known to come `in_bursts`, a weaker likeness counts too.
    """
    rows = np.arange(len(classes))
    scale = Scale.of(labelled, classes, rows)
    contents, layouts = looks.contents(slice(None)), looks.layouts(slice(None))
    repeats = np.zeros(len(contents), bool)
    for part in np.array_split(rows, len(rows) // _COPY_WINDOW + 1):
        content = 1 - contents @ labelled.contents(part).T
        layout = 1 - layouts @ labelled.layouts(part).T
        alike = scale.twins(content, layout) | (in_bursts & scale.alike(content, layout))
        for least_layout, least_content in (_COPY, _VARIANT):
            alike |= (1 - layout > least_layout) & (1 - content > least_content)
        repeats |= alike.any(axis=1)
    return repeats


def _windows(order: Ints, size: int) -> Iterator[tuple[Ints, Ints]]:
    """Each run of `size` rows, and the same with the run that follows it."""
    for start in range(0, len(order), size):
        yield order[start : start + size], order[start : start + 2 * size]


def _class_windows(looks: Looks, classes: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Windows that hold every pair of a small class, and the likely pairs of a large one."""
    order, rng = np.argsort(classes, kind="stable"), np.random.default_rng(0)
    members = sizes(classes)[order]
    yield from _windows(order[(members > 1) & (members <= _BURST_WINDOW)], _BURST_WINDOW)
    for large in np.unique(classes[order[members > _BURST_WINDOW]]):
        rows = np.flatnonzero(classes == large)
        for _ in range(1 if len(rows) <= 2 * _BURST_WINDOW else _ORDERINGS):
            yield from _windows(_by_content(looks, rows, rng), _BURST_WINDOW)


def _by_content(looks: Looks, rows: Ints, rng: np.random.Generator) -> Ints:
    """The rows with like photos near each other: halved again and again, between two of them."""
    if len(rows) <= _BURST_WINDOW:
        return rows
    one, other = looks.contents(rng.choice(rows, 2, replace=False))
    parts = np.array_split(rows, len(rows) // _COPY_WINDOW + 1)
    along = np.concatenate([looks.contents(part) @ (one - other) for part in parts])
    halves = np.array_split(rows[np.argsort(along)], 2)
    return np.concatenate([_by_content(looks, half, rng) for half in halves])


def _thinned(linked: Bools, near: Ints) -> Ints:
    """[2, any]: a window's links, one a photo at most. A trap's empty frames are all alike."""
    pairs = near[links(components(np.stack(np.nonzero(linked)), len(near)))]
    return pairs[:, pairs[0] != pairs[1]]
