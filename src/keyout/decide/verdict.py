"""The whole decision for one question: what the decision graph computes."""

from dataclasses import dataclass

from keyout.arrays import Array, namespace
from keyout.decide.answer import Dials, choose_depth, confidences
from keyout.decide.confidence import Confidence, Odds
from keyout.decide.reading import Evidence, Reader, Reading


@dataclass(frozen=True)
class Verdict(Reading, Odds):
    """A reading with its odds, and the answer.

    Attributes:
        confidence: [observations, ranks], the probability that each best guess is right.
        known_p: [observations], the probability of a species that was trained on.
        depth: [observations], the rank to answer at, or `UNKNOWN`.
    """

    confidence: Array
    known_p: Array
    depth: Array


def decide(reader: Reader, model: Confidence, evidence: Evidence, dials: Dials) -> Verdict:
    """Answer for each observation in `evidence`."""
    reading = reader(evidence, dials.floor)
    odds = model(reading.p, reading.signals)
    confidence, known_p = confidences(odds, reading.similarity, dials)
    taxa = reading.best + namespace(known_p).asarray(reader.taxonomy.offsets[:-1])
    depth = choose_depth(confidence, reading.p, taxa, dials)
    return Verdict(
        **vars(reading), **vars(odds), confidence=confidence, known_p=known_p, depth=depth
    )
