"""From an observation's scores and context to probabilities, a lineage and signs of novelty."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from keyout.arrays import (
    NEVER,
    TINY,
    Array,
    Floats,
    dot,
    log_sum_exp,
    look_up,
    namespace,
    pick,
    run_sums,
    softmax,
    take,
    weights,
)
from keyout.calibration.pooling import by_presence, shares, singly
from keyout.calibration.prior import ColumnPrior
from keyout.heads.space import NEARNESS
from keyout.inputs.presence import PRESENT
from keyout.inputs.taxa.taxonomy import Taxonomy

SIGNALS = ("softmax", "logit", "energy", "margin", *NEARNESS, "variety")
"""The columns of `Posterior.signals`. Older models' graphs lack the last, so add at the end."""

_CONTEXT_LIMIT = math.log(20)
"""Context shifts the odds by twenty to one at most, so a photo that is 95% sure still wins."""
_MARGIN_LIMIT = 20.0
_ODDS_LIMIT = -math.log(TINY)


@dataclass(frozen=True)
class Evidence:
    """What there is to go on.

    Attributes:
        scores: [photos, tips] from the head.
        nearness: [photos, len(NEARNESS)]
        members: [observations, photos], 1 where the photo is the observation's.
        context: [observations, columns, 2], NaN where missing.
        allowed: [observations or 1, tips], false for what the checklist rules out.
        presence: [photos], the finder's probability of a subject in each, if there is a finder.
    """

    scores: Array
    nearness: Array
    members: Array
    context: Array
    allowed: Array
    presence: Array | None = None

    @property
    def best_presence(self) -> Array:
        """[observations]: that of each one's clearest photo."""
        return namespace(self.members).max(self.members * self.presence, axis=1)

    def each_photo(self) -> Iterator["Evidence"]:
        """Every photo as an observation of its own, a few at a time."""
        owners = self.members.argmax(axis=0)
        allowed = np.broadcast_to(self.allowed, (len(self.members), self.scores.shape[1]))
        for photos, alone in singly(len(owners)):
            own = owners[photos]
            presence = None if self.presence is None else self.presence[photos]
            yield Evidence(
                self.scores[photos],
                self.nearness[photos],
                alone,
                self.context[own],
                allowed[own],
                presence,
            )


@dataclass(frozen=True)
class Posterior:
    """What the evidence says about each observation, before any promise.

    Attributes:
        probabilities: [observations, tips], supposing that it shows a known species.
        best: [observations, ranks] taxa that form one lineage.
        p: [observations, ranks], their probabilities on the same supposition.
        signals: [observations, len(SIGNALS)]
        fit: [observations, columns], the log of how usual the best guess is in this context.
    """

    probabilities: Array
    best: Array
    p: Array
    signals: Array
    fit: Array

    @property
    def similarity(self) -> Array:
        """[observations]: the cosine to the nearest training photo."""
        return self.signals[:, SIGNALS.index("similarity")]

    def brief(self) -> Self:
        """Without the probabilities, which are too many to keep for every photo."""
        return replace(self, probabilities=self.probabilities[:, :0].copy())


@dataclass(frozen=True)
class PosteriorModel:
    """Turns evidence into a posterior.

    Attributes:
        temperature: The factor that makes log-probabilities of the head's scores.
        bias: [tips], what a class gains by being common.
        priors: One for each context column.
        prior_weights: The power to which each is raised; zero leaves it out.
        pooling: Whether photos' "scores" or their "probabilities" are averaged.
    """

    taxonomy: Taxonomy
    temperature: float
    bias: Floats
    priors: tuple[ColumnPrior, ...] = ()
    prior_weights: tuple[float, ...] = ()
    pooling: str = "scores"

    def __call__(self, evidence: Evidence, floor: Array) -> Posterior:
        """Frames that are less similar than `floor` to any training photo are passed over."""
        xp, taxonomy = namespace(evidence.scores), self.taxonomy
        share = frame_shares(taxonomy, evidence, floor)
        pooled = dot(share, evidence.scores)
        logits = self.temperature * pooled
        bias = weights(logits, self.bias)
        total = logits + bias
        if self.pooling == "probabilities":
            total = xp.log(dot(share, softmax(self.temperature * evidence.scores + bias)) + 1e-30)
        ratios = [prior(evidence.context[:, i, :]) for i, prior in enumerate(self.priors)]
        if any(self.prior_weights):
            pull = sum(w * ratio for w, ratio in zip(self.prior_weights, ratios, strict=True) if w)
            total = total + xp.maximum(pull - xp.max(pull, axis=1, keepdims=True), -_CONTEXT_LIMIT)
        probabilities = softmax(total)

        # What a checklist rules out keeps its probability, so the rest look no surer for it.
        by_rank = [run_sums(probabilities, bounds) for bounds in taxonomy.bounds]
        expected_hits = sum(
            take(p * weights(p, named.astype(np.float32)), taxa)
            for p, named, taxa in zip(by_rank, taxonomy.named, taxonomy.taxa.T, strict=True)
        )
        merit = expected_hits + TINY * xp.maximum(total - log_sum_exp(total), -200.0) / 100
        tip = xp.argmax(xp.where(evidence.allowed, merit, NEVER), axis=1)
        best = [look_up(taxa, tip) for taxa in taxonomy.taxa.T]
        p = [pick(p, taxon) for p, taxon in zip(by_rank, best, strict=True)]

        signs = _score_signals(logits, total, evidence.allowed)
        variety = self.temperature * _variety(evidence.scores, share, pooled)
        return Posterior(
            probabilities=probabilities,
            best=xp.stack(best, axis=1),
            p=xp.stack(p, axis=1),
            signals=xp.concat([signs, dot(share, evidence.nearness), variety], axis=1),
            fit=xp.concat([signs[:, :0], *(pick(r, tip)[:, None] for r in ratios)], axis=1),
        )


def _score_signals(logits: Array, total: Array, allowed: Array) -> Array:
    """[observations, 4]: the first of `SIGNALS`. `total` is `logits` with bias and context.

    They are taken from the highest allowed scores, and not from the best guess's. So they don't
    jump when the best guess changes.
    """
    xp = namespace(logits)
    candidates = xp.where(allowed, total, NEVER)
    first = xp.max(candidates, axis=1)
    is_first = xp.arange(total.shape[1]) == xp.argmax(candidates, axis=1)[:, None]
    rivals = xp.where(is_first, NEVER, total)
    highest = xp.max(xp.where(allowed, logits, NEVER), axis=1)
    signals = [
        xp.clip(first - log_sum_exp(rivals)[:, 0], -_ODDS_LIMIT, _ODDS_LIMIT),
        xp.maximum(highest, xp.max(logits, axis=1) - _MARGIN_LIMIT),
        log_sum_exp(logits)[:, 0],
        xp.clip(first - xp.max(rivals, axis=1), -_MARGIN_LIMIT, _MARGIN_LIMIT),
    ]
    return xp.stack(signals, axis=1)


def _variety(scores: Array, share: Array, pooled: Array) -> Array:
    """[observations, 1]: how far the frames' `scores` lie from their mean, which is `pooled`.

    A mean over different views is steadier than one photo, and earns more trust at the same score.
    This tells the two apart, while copies of one frame still count as one.
    """
    xp = namespace(scores)
    counted = xp.astype(share > 0, xp.float32)
    offsets = xp.where(scores > NEVER / 2, scores - dot(counted.T, pooled), 0.0)
    return xp.sqrt(dot(share, xp.mean(offsets * offsets, axis=1, keepdims=True)))


def frame_shares(taxonomy: Taxonomy, evidence: Evidence, floor: Array) -> Array:
    """[observations, photos]: the weights of a mean over the frames that show something."""
    preferences = [evidence.nearness[:, NEARNESS.index("similarity")] >= floor]
    if taxonomy.outside.any():
        top = namespace(evidence.scores).argmax(evidence.scores, axis=1)
        preferences.insert(0, look_up(~taxonomy.outside, top))
    if evidence.presence is None:
        return shares(evidence.members, *preferences)
    return shares(
        by_presence(evidence.members, evidence.presence), evidence.presence >= PRESENT, *preferences
    )
