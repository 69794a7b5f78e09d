"""The three sentences that open a report, and close what a command prints."""

import math
from dataclasses import dataclass
from enum import Enum, auto

from keyout.errors import listing
from keyout.inputs.splits.folds import FEWEST_TO_WITHHOLD
from keyout.report.words import counted, percent, rounded, singular
from keyout.tasks.contract import Figures

_FEW_ANSWERS = 0.5
"""With a smaller share named at the deepest rank, most of the work is still left to a person."""
_BEYOND_CHANCE = 1.645
"""Standard errors, for a one-sided test at 5%."""
_RULE_OF_THREE = 3
"""No errors in n answers puts the rate under 3 / n, with 95% confidence."""


class Measured(Enum):
    """Which command measured the figures, since what to do next depends on it."""

    IN_TRAINING = auto()
    IN_EVALUATION = auto()
    IN_CALIBRATION = auto()


@dataclass(frozen=True)
class Summary:
    """How good a model is, how much it answers, and what to do next: in plain sentences."""

    quality: str
    coverage: str
    advice: str


def summarise(figures: Figures, measured: Measured) -> Summary:
    """Say what the figures come to. They speak of the names if there are any, or else of traits."""
    if figures.get("photos") == 0:
        return _UNTESTED
    if not figures["promise"]:
        return _of_traits(figures)
    deepest, promise = next(iter(figures["promise"].items()))
    names = list(figures["ranks"])
    ranks = {rank: figures["ranks"][rank] for rank in names[: names.index(deepest) + 1]}
    unit = unit_of(figures)
    coverage = _coverage(ranks, promise, unit, "outside" in figures)
    if measured is Measured.IN_TRAINING and _stands_in_for_unseen(ranks, promise):
        assumed = f"If {rounded(promise['unseen'])} of {unit}s show a species that it never saw"
        coverage = f"{assumed}, {coverage[0].lower()}{coverage[1:]}"
    advice = _advice(ranks, promise, measured, figures.get("remedies", []))
    return Summary(_quality(ranks, unit), coverage, advice)


def unit_of(figures: Figures) -> str:
    """What the figures count."""
    return "observation" if "photo_accuracy" in figures else "photo"


_UNTESTED = Summary(
    "The model was tested on no photos, so how often it is right is not known.",
    "It gives answers, but with no promise about how many are wrong.",
    "Label a random sample of your photos, and give it to keyout calibrate.",
)
_TRY_IT = (
    "Before you use it at a new site or with another camera, label a random sample of the photos "
    "from there and test it with keyout evaluate."
)
_NO_BETTER_THAN_GUESSING = (
    "Don't rely on it yet: check the labels with keyout audit, and add photos of more individuals."
)


def _answers_any(ranks: dict[str, Figures]) -> bool:
    return any(own["answered"] for own in ranks.values())


def _stands_in_for_unseen(ranks: dict[str, Figures], promise: Figures) -> bool:
    """Whether training withheld species, and so counts them in the shares that are answered."""
    deepest = list(ranks.values())[-1]
    withheld = deepest["unseen"] and deepest["taxa"] >= FEWEST_TO_WITHHOLD
    return bool(withheld and promise["unseen"] and _answers_any(ranks))


def _quality(ranks: dict[str, Figures], unit: str) -> str:
    tested = [rank for rank, own in ranks.items() if own["tested"]]
    if not tested:
        return f"No {unit} could test the model, so how often it is right is not known."
    own = ranks[tested[-1]]
    low, high = map(rounded, own["interval"])
    return (
        f"The model's best guess at the {singular(tested[-1])} is right for "
        f"{rounded(own['accuracy'])} of {counted(own['tested'], unit)} that it had not seen "
        f"(95% interval {low} to {high}), where always guessing the commonest gets "
        f"{rounded(own['guessing'])}."
    )


def _coverage(ranks: dict[str, Figures], promise: Figures, unit: str, has_blanks: bool) -> str:
    *higher, (rank, deepest) = ranks.items()
    whole = (
        f"the {unit}s that it doesn't call blank, human or vehicle" if has_blanks else f"{unit}s"
    )
    if promise["unknown"] is None:
        return f"How many {unit}s it will name could not be measured."
    if not _answers_any(ranks):
        return f'It says "unknown" for all {whole}.'
    named = f"It gives the {singular(rank)} for {rounded(deepest['answered'])} of {whole}"
    if deepest["error"] is not None:
        named += f" ({percent(deepest['error'])} of those answers are wrong)"
    if vaguer := sum(own["answered"] for _, own in higher):
        named += f", stops at a higher rank for {rounded(vaguer)}"
    return f'{named}, and says "unknown" for {rounded(promise["unknown"])}.'


def _advice(
    ranks: dict[str, Figures], promise: Figures, measured: Measured, remedies: list[str]
) -> str:
    deepest, allowed = list(ranks.values())[-1], promise["max_error"]
    if not promise["made"]:
        return (
            "Check its answers by eye: it makes no promise about errors, and the warning says why."
        )
    if deepest["taxa"] > 1 and deepest.get("beats_guessing") is False:
        return _NO_BETTER_THAN_GUESSING
    if measured is Measured.IN_EVALUATION and _answers_any(ranks):
        return _after_evaluation(ranks, allowed)
    if remedies and measured is Measured.IN_TRAINING:
        return " ".join(remedies)
    if (deepest["answered"] or 0) < _FEW_ANSWERS:
        return (
            "To get more answers, add labelled photos of more individuals, or allow more than "
            f"{100 * allowed:g}% of errors with --max-error."
        )
    if measured is Measured.IN_CALIBRATION:
        return "Use the calibrated model for photos from the same place as these."
    return _TRY_IT


def _after_evaluation(ranks: dict[str, Figures], allowed: float) -> str:
    """Whether the promise held, as far as this many answers can tell."""
    limit = f"the {100 * allowed:g}% that you allowed"
    checked = {rank: own for rank, own in ranks.items() if own["checked"]}
    over = {rank: own for rank, own in checked.items() if own["error"] > allowed}
    spread = _BEYOND_CHANCE * math.sqrt(allowed * (1 - allowed))
    broken = [
        singular(rank)
        for rank, own in over.items()
        if own["error"] > allowed + spread / math.sqrt(own["checked"])
    ]
    if broken:
        return (
            f"Its answers ({listing(broken)}) are wrong more often than {limit}, so run keyout "
            "calibrate on a random sample of such photos before you rely on it."
        )
    answers = sum(own["checked"] for own in checked.values())
    if answers < _RULE_OF_THREE / allowed:
        return (
            f"With {counted(answers, 'answer')} to check, this test can't tell whether the errors "
            f"stay within {limit}, so test it on more labelled photos."
        )
    if over:
        return (
            f"Its errors ({listing(map(singular, over))}) are above {limit}, but by no more than "
            "chance could explain, so test it on more labelled photos if the limit matters."
        )
    return f"Its errors are within {limit}, so you can use it on photos like these."


def _of_traits(figures: Figures) -> Summary:
    """For a model that names nothing, and has only traits of yes or no and measurements."""
    each = figures.get("flags", {}).get("each", {}) | figures.get("numbers", {})
    good = [name for name, own in each.items() if own.get("beats_guessing")]
    which = f": {listing(good, 5)}" if good else ""
    return Summary(
        f"On photos that it had not seen, the model does better than guessing for {len(good):,} "
        f"of {counted(len(each), 'trait')}{which}.",
        'It gives a value for every photo, and never says "unknown".',
        _TRY_IT if good else _NO_BETTER_THAN_GUESSING,
    )
