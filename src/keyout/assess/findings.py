"""Everything measured about a model on one set of photos, and its summary for `--json`."""

from dataclasses import asdict, dataclass, field
from typing import Any

from keyout.assess.classes import (
    ScoredAnswers,
    outside_figures,
    rank_figures,
    unknown_share,
    without_outside,
)
from keyout.assess.open_set import OpenSet
from keyout.calibration.promise import Promise
from keyout.model.bundle import Question

_SLACK = 0.02


@dataclass(frozen=True)
class Assessed:
    """One question's results, by observation and, where those have several photos, `by_photo`."""

    question: Question
    promise: Promise
    scored: ScoredAnswers
    by_photo: ScoredAnswers | None = None
    open_set: OpenSet | None = None

    def remarks(self) -> list[str]:
        """Why these photos are no fair test of the promise, if they are not."""
        unseen = self.scored.unseen.mean()
        if unseen <= self.promise.unseen + _SLACK:
            return []
        return [
            f"The {self.question.taxonomy.ranks[-1]} is new to the model in {unseen:.0%} of these "
            f"cases, and the promise allows for {self.promise.unseen:.0%}, so expect more errors."
        ]


@dataclass(frozen=True)
class Findings:
    """Results for every question, and the figures of the flags and of each number."""

    questions: list[Assessed]
    flags: dict[str, Any] = field(default_factory=dict)
    numbers: dict[str, dict[str, Any]] = field(default_factory=dict)

    def summary(self) -> dict[str, Any]:
        """The figures as plain data. `accuracy` maps each rank and categorical trait to top-1."""
        ranks: dict[str, Any] = {}
        by_photo: dict[str, Any] = {}
        promises = {}
        extra: dict[str, Any] = {}
        for assessed in self.questions:
            taxonomy = assessed.question.taxonomy
            ranks |= rank_figures(taxonomy, assessed.scored)
            if assessed.by_photo:
                by_photo |= rank_figures(taxonomy, assessed.by_photo)
            promises[taxonomy.ranks[-1]] = asdict(assessed.promise) | {
                "made": not assessed.question.caveat and assessed.promise.threshold is None,
                "unknown": unknown_share(without_outside(taxonomy, assessed.scored)),
            }
            if taxonomy.outside.any():
                extra["outside"] = outside_figures(taxonomy, assessed.scored)
            if assessed.open_set:
                extra["open_set"] = assessed.open_set.figures()
        optional = {
            "photo_accuracy": _accuracy(by_photo),
            "flags": self.flags,
            "numbers": self.numbers,
        }
        extra |= {name: figures for name, figures in optional.items() if figures}
        taxon = [own.question.taxonomy for own in self.questions if not own.question.is_trait]
        shares = [ranks[rank]["accuracy"] for taxonomy in taxon for rank in taxonomy.ranks]
        if tested := [share for share in shares if share is not None]:
            extra["total_accuracy"] = sum(tested) / len(tested)
        return {"accuracy": _accuracy(ranks), "ranks": ranks, "promise": promises, **extra}


def no_better_than_guessing(summary: dict[str, Any]) -> list[str]:
    """The ranks and traits whose result can't be told from guessing."""
    ranks = {name: own for name, own in summary["ranks"].items() if own["taxa"] > 1}
    figures = ranks | summary.get("flags", {}).get("each", {}) | summary.get("numbers", {})
    return [name for name, own in figures.items() if own.get("beats_guessing") is False]


def _accuracy(ranks: dict[str, dict[str, Any]]) -> dict[str, float | None]:
    return {rank: figures["accuracy"] for rank, figures in ranks.items()}
