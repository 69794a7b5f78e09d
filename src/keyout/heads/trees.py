"""Heads made of decision trees: a random forest, and XGBoost over embedding and context."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from keyout.arrays import Array, Bools, Floats, Ints, dot, look_up, namespace, weights
from keyout.heads.contract import Examples, Head
from keyout.heads.space import PhotoFeatures

_COMPONENTS = 64
"""Trees split on one feature at a time, so they get the embedding's main directions: fewer
for a small set, whose minor directions are noise."""
_FOREST_TREES = 200
_BOOSTING = {"max_depth": 4, "eta": 0.2, "rounds": 60}
BOOSTING_GRID = [
    {"max_depth": depth, "eta": eta, "rounds": rounds}
    for depth, (eta, rounds) in product((2, 4), ((0.3, 40), (0.1, 120)))
]


@dataclass(frozen=True)
class Trees:
    """Many trees as flat arrays over their nodes. A leaf is its own left and right child."""

    roots: Ints
    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    missing_left: Bools
    depth: int

    @classmethod
    def of(cls, trees: Sequence[Sequence[Any]]) -> "Trees":
        """From each tree's features, thresholds, left and right children, and `missing_left`."""
        sizes = [len(tree[0]) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        feature, threshold, left, right, missing = map(np.concatenate, zip(*trees, strict=True))
        leaf, own, offset = left < 0, np.arange(sum(sizes)), np.repeat(roots, sizes)
        left, right = np.where(leaf, own, left + offset), np.where(leaf, own, right + offset)
        depth, level = 0, roots
        while len(level := level[~leaf[level]]):
            depth, level = depth + 1, np.concatenate([left[level], right[level]])
        feature = np.where(leaf, 0, feature).astype(np.int64)
        return cls(roots, feature, threshold.astype(np.float32), left, right, missing > 0, depth)

    def leaves(self, x: Array) -> Array:
        """[n, trees]: where each row of `x` ends up. Values below the threshold go left."""
        xp, count = namespace(x), len(self.roots)
        node = xp.zeros_like(x[:, :1], dtype=xp.int64) + xp.asarray(self.roots)
        tables = self.feature, self.threshold, self.missing_left, self.left, self.right
        feature, threshold, missing_left, left, right = (xp.asarray(table) for table in tables)
        for _ in range(self.depth):
            value = xp.take_along_axis(x, look_up(feature, node, count), axis=1)
            below = value < look_up(threshold, node, count)
            goes_left = below | (xp.isnan(value) & look_up(missing_left, node, count))
            node = xp.where(goes_left, look_up(left, node, count), look_up(right, node, count))
        return node


@dataclass(frozen=True)
class Components:
    """The embedding's main directions, followed by the context."""

    centre: Floats
    directions: Floats

    @classmethod
    def fit(cls, raw: Floats) -> "Components":
        centre = raw.mean(axis=0)
        directions = np.linalg.eigh((raw - centre).T @ (raw - centre))[1][:, ::-1]
        return cls(
            centre, np.ascontiguousarray(directions[:, : min(_COMPONENTS, 4 + len(raw) // 5)])
        )

    def __call__(self, raw: Array, context: Array) -> Array:
        main = dot(raw - weights(raw, self.centre), weights(raw, self.directions))
        return namespace(raw).concat([main, context], axis=1)


@dataclass(frozen=True)
class ForestHead:
    """Each tree votes for the class of its leaf."""

    components: Components
    trees: Trees
    votes: Ints
    count: int

    def __call__(self, photos: PhotoFeatures) -> Array:
        xp = namespace(photos.raw)
        leaves = self.trees.leaves(self.components(photos.raw, photos.context))
        votes = look_up(self.votes, leaves, len(self.trees.roots))
        agree = votes[:, :, None] == xp.arange(self.count)
        return xp.log(xp.sum(xp.astype(agree, xp.float32), axis=1) + 0.5)


@dataclass(frozen=True)
class BoostedHead:
    """Each round has a tree for every class, and a class's score is the sum of its leaves.

    Attributes:
        gains: [features], how much the splits on each feature lowered the loss.
    """

    components: Components
    trees: Trees
    values: Floats
    count: int
    gains: Floats

    def __call__(self, photos: PhotoFeatures) -> Array:
        xp, trees = namespace(photos.raw), len(self.trees.roots)
        leaves = self.trees.leaves(self.components(photos.raw, photos.context))
        values = look_up(self.values, leaves, trees)
        return xp.sum(xp.reshape(values, (-1, trees // self.count, self.count)), axis=1)


def fit_forest(examples: Examples) -> Head:
    """A random forest."""
    from sklearn.ensemble import RandomForestClassifier

    components = Components.fit(examples.raw)
    forest = RandomForestClassifier(_FOREST_TREES, random_state=examples.seed, n_jobs=-1)
    forest.fit(components(examples.raw, examples.context), examples.classes)
    grown = [estimator.tree_ for estimator in forest.estimators_]
    trees = Trees.of(
        [
            (t.feature, t.threshold, t.children_left, t.children_right, t.missing_go_to_left)
            for t in grown
        ]
    )
    votes = np.concatenate([tree.value[:, 0].argmax(axis=1) for tree in grown])
    return ForestHead(components, trees, votes, examples.count)


def fit_xgboost(examples: Examples) -> Head:
    """Gradient-boosted trees."""
    import xgboost

    components = Components.fit(examples.raw)
    features = components(examples.raw, examples.context)
    settings: dict[str, Any] = _BOOSTING | examples.boosting
    rounds = int(settings.pop("rounds"))
    settings |= {"objective": "multi:softprob", "num_class": examples.count, "base_score": 0.5}
    settings |= {"max_bin": 32, "colsample_bytree": 0.5, "min_child_weight": 0.1}
    table = xgboost.DMatrix(features, examples.classes)
    booster = xgboost.train(settings | {"seed": examples.seed}, table, rounds)
    grown = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    parts = "split_indices", "split_conditions", "left_children", "right_children", "default_left"
    trees = Trees.of([[tree[part] for part in parts] for tree in grown])
    gains = np.zeros(features.shape[1])
    for name, gain in booster.get_score(importance_type="total_gain").items():
        gains[int(name.removeprefix("f"))] = gain
    # XGBoost keeps a leaf's value where another node keeps its threshold.
    return BoostedHead(components, trees, trees.threshold, examples.count, gains)
