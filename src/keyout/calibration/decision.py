"""The last step: how sure each rank is, and the deepest one that is sure enough."""

from dataclasses import dataclass

import numpy as np

from keyout.arrays import Array, logit, namespace, sigmoid
from keyout.calibration.confidence import Confidence, Odds
from keyout.calibration.empty_frames import EmptyFrames
from keyout.calibration.posterior import Evidence, Posterior, PosteriorModel

UNKNOWN = -1
"""The depth of an answer at no rank."""
_LEAST_UNSEEN = 0.002
"""Even where none are expected, a photo that is plainly novel should say so."""


@dataclass(frozen=True)
class DecisionParameters:
    """What can be set without retraining. These are inputs of the decision graph.

    Attributes:
        thresholds: [taxa], for all ranks end to end: the least confidence at which each is named.
        floor: [1], the similarity to the training photos under which a photo shows something else.
        unseen: [1], the share of photos expected to show unseen species.
        platt: [2, ranks], the slope and offset of Platt scaling, for local photos.
        fixed: [1], true to hold the softmax output against the thresholds, not the confidence.
    """

    thresholds: Array
    floor: Array
    unseen: Array
    platt: Array
    fixed: Array


@dataclass(frozen=True)
class Prediction(Posterior, Odds):
    """A posterior with its odds, and the answer: what the decision graph gives for one task.

    Attributes:
        confidence: [observations, ranks], the probability that each best guess is right.
        known_p: [observations], the probability of a species that was trained on.
        depth: [observations], the rank to answer at, or `UNKNOWN`.
    """

    confidence: Array
    known_p: Array
    depth: Array


@dataclass(frozen=True)
class Decision:
    """The whole way from a head's scores to an answer."""

    posterior: PosteriorModel
    confidence: Confidence
    empty_frames: EmptyFrames | None = None

    def __call__(self, evidence: Evidence, parameters: DecisionParameters) -> Prediction:
        posterior = self.posterior(evidence, parameters.floor)
        odds = self.confidence(posterior.p, posterior.signals)
        if self.empty_frames:
            posterior, odds = self.empty_frames(posterior, odds, evidence.best_presence)
        confidence, known_p = confidences(odds, posterior.similarity, parameters)
        offsets = namespace(known_p).asarray(self.posterior.taxonomy.offsets[:-1])
        depth = choose_depth(confidence, posterior.p, posterior.best + offsets, parameters)
        return Prediction(
            **vars(posterior), **vars(odds), confidence=confidence, known_p=known_p, depth=depth
        )


def confidences(
    odds: Odds, similarity: Array, parameters: DecisionParameters
) -> tuple[Array, Array]:
    """The probability [n, ranks] that each best guess is right, and [n] of a known species."""
    xp = namespace(similarity)
    known = sigmoid(odds.known - logit(xp.maximum(parameters.unseen, _LEAST_UNSEEN)))[:, None]
    if_known = sigmoid(odds.if_known * parameters.platt[0, :] + parameters.platt[1, :])
    right = known * if_known + (1 - known) * sigmoid(odds.if_unseen)
    # A genus is right whenever its species is, so it can't be less sure.
    ranks = parameters.platt.shape[1]
    right = xp.stack([xp.max(right[:, depth:], axis=1) for depth in range(ranks)], axis=1)
    related = xp.astype(similarity >= parameters.floor, xp.float32)
    return right * related[:, None], known[:, 0] * related


def choose_depth(confidence: Array, p: Array, taxa: Array, parameters: DecisionParameters) -> Array:
    """[n]: the deepest rank whose best guess passes its threshold, or `UNKNOWN`.

    `taxa` [n, ranks] are the best guesses, numbered as `parameters.thresholds` is.
    """
    xp, ranks = namespace(confidence), parameters.platt.shape[1]
    needed = xp.reshape(xp.take(parameters.thresholds, xp.reshape(taxa, (-1,))), (-1, ranks))
    passes = (xp.where(parameters.fixed, p, confidence) >= needed) & (confidence > 0)
    return xp.max(xp.where(passes, xp.asarray(np.arange(ranks)), UNKNOWN), axis=1)
