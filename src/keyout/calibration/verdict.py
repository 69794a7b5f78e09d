"""The whole decision for one question: what the decision graph computes."""

from dataclasses import dataclass

from keyout.arrays import Array, namespace
from keyout.calibration.confidence import Confidence, Odds
from keyout.calibration.decision import DecisionParameters, choose_depth, confidences
from keyout.calibration.posterior import Evidence, Posterior, PosteriorModel


@dataclass(frozen=True)
class Prediction(Posterior, Odds):
    """A reading with its odds, and the answer.

    Attributes:
        confidence: [observations, ranks], the probability that each best guess is right.
        known_p: [observations], the probability of a species that was trained on.
        depth: [observations], the rank to answer at, or `UNKNOWN`.
    """

    confidence: Array
    known_p: Array
    depth: Array


def decide(
    reader: PosteriorModel, model: Confidence, evidence: Evidence, parameters: DecisionParameters
) -> Prediction:
    """Answer for each observation in `evidence`."""
    reading = reader(evidence, parameters.floor)
    odds = model(reading.p, reading.signals)
    confidence, known_p = confidences(odds, reading.similarity, parameters)
    taxa = reading.best + namespace(known_p).asarray(reader.taxonomy.offsets[:-1])
    depth = choose_depth(confidence, reading.p, taxa, parameters)
    return Prediction(
        **vars(reading), **vars(odds), confidence=confidence, known_p=known_p, depth=depth
    )
