"""How well a score tells known species from unseen ones. "Positive" means known."""

from dataclasses import dataclass

import numpy as np

from keyout.arrays import Bools, Floats, sigmoid
from keyout.calibration.confidence import NOVELTY_SCORES
from keyout.calibration.logistic import auroc
from keyout.calibration.posterior import SIGNALS

DEFAULT = "known_p"


@dataclass(frozen=True)
class Curve:
    """What happens when everything from each threshold up is accepted as known: [thresholds] each.

    Attributes:
        accuracy: The share of known photos that is both accepted and rightly named.
        accuracy_of_accepted: The share of the accepted known photos that is rightly named.
    """

    thresholds: Floats
    true_positive: Floats
    false_positive: Floats
    accuracy: Floats
    accuracy_of_accepted: Floats

    @classmethod
    def of(
        cls, scores: Floats, known: Bools, right: Bools, thresholds: Floats | None = None
    ) -> "Curve":
        """At the given `thresholds`, or else at every score and just above them all."""
        cuts = np.append(np.unique(scores), np.inf) if thresholds is None else thresholds

        def accepted(rows: Bools) -> Floats:
            return rows.sum() - np.searchsorted(np.sort(scores[rows]), cuts)

        true, named = accepted(known), accepted(known & right)
        purity = np.where(true > 0, named / np.maximum(true, 1), 1.0)
        return cls(
            cuts, true / known.sum(), accepted(~known) / (~known).sum(), named / known.sum(), purity
        )

    @property
    def equal_error_rate(self) -> float:
        """Where as many known photos are refused as unseen ones are accepted."""
        gap = 1 - self.true_positive - self.false_positive
        return float(np.interp(0, gap, self.false_positive))

    @property
    def false_positives_at_95(self) -> float:
        """The share of unseen photos accepted when 95% of the known ones are."""
        return float(self.false_positive[self.true_positive >= 0.95].min())


@dataclass(frozen=True)
class OpenSet:
    """Each novelty score [n], with whether the photo is of a `known` species and named `right`."""

    scores: dict[str, Floats]
    known: Bools
    right: Bools

    @classmethod
    def of(cls, known_p: Floats, signals: Floats, known: Bools, right: Bools) -> "OpenSet":
        """The model's own score, and the published ones."""
        scores = {name: signals[:, SIGNALS.index(name)].astype(float) for name in NOVELTY_SCORES}
        scores["softmax"] = sigmoid(scores["softmax"])
        return cls({DEFAULT: known_p, **scores}, known, right)

    def curve(self, name: str, thresholds: Floats | None = None) -> Curve:
        """The curve of one score."""
        return Curve.of(self.scores[name], self.known, self.right, thresholds)

    def figures(self) -> dict[str, object]:
        """A summary of every score, and the rates by threshold of those that are probabilities."""
        each = {
            name: {
                "auroc": auroc(values, self.known),
                "equal_error_rate": self.curve(name).equal_error_rate,
                "false_positives_at_95": self.curve(name).false_positives_at_95,
            }
            for name, values in self.scores.items()
        }
        rates = {}
        for name in (DEFAULT, "softmax"):
            curve = self.curve(name, np.linspace(0, 1, 21).round(2))
            rest = {
                "false_negative": 1 - curve.true_positive,
                "true_negative": 1 - curve.false_positive,
            }
            rates[name] = {key: values.tolist() for key, values in (vars(curve) | rest).items()}
        counts = {"known": int(self.known.sum()), "unseen": int((~self.known).sum())}
        return {**counts, **each[DEFAULT], "scores": each, "rates": rates}
