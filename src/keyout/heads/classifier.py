"""Any head, over the tips of a taxonomy, with the measures that show a photo to be novel."""

from dataclasses import dataclass, field
from importlib import import_module

import numpy as np

from keyout.arrays import NEVER, Array, Bools, Floats, Ints, namespace, take, unit, weights
from keyout.heads.contract import Examples, FitHead, Head
from keyout.heads.self_training import OwnGuesses
from keyout.heads.space import Space, class_means, fit_whitening, whiten
from keyout.heads.zero_shot import PromptFeatures, ZeroShotHead
from keyout.inputs.taxa.taxonomy import Taxonomy
from keyout.options import MethodOptions

_MODULES = {
    "discriminant": "kernels",
    "knn": "kernels",
    "svm": "kernels",
    "linear": "neural",
    "mlp": "neural",
    "forest": "trees",
    "xgboost": "trees",
}
"""Where each head's `fit_<name>` is. It is imported when asked for, as some need PyTorch."""
_FELLOWS = 0.3
"""The handicap of a vague label's own photos, whose mean has the advantage of being many."""


@dataclass(frozen=True)
class HeadSettings:
    """How to fit a classifier.

    Attributes:
        joins_context: Whether the head gets the context beside the embedding.
        self_training: Whether it learns from its guesses about the unlabelled photos too.
    """

    head: str = "discriminant"
    method: MethodOptions = field(default_factory=MethodOptions)
    seed: int = 0
    boosting: dict[str, float] = field(default_factory=dict)
    joins_context: bool = False
    zero_shot: ZeroShotHead | None = None
    self_training: bool = False


@dataclass(frozen=True)
class Classifier:
    """A fitted head.

    Attributes:
        columns: [tips], the head's class for each tip; -1 for a tip that it has no photo of.
        own_guesses: The unlabelled photos that it learnt from, if any.
    """

    space: Space
    head: Head
    columns: Ints
    joined: PromptFeatures | None = None
    own_guesses: OwnGuesses | None = None

    @classmethod
    def fit(
        cls,
        raw: Floats,
        context: Floats,
        tips: Ints,
        taxonomy: Taxonomy,
        settings: HeadSettings,
        specimens: Ints | None = None,
        guessed: Bools | None = None,
    ) -> "Classifier":
        """Fit to embeddings [n, width], their coded context [n, any] and their labels [n].

        With self-training, `guessed` [n] marks the labels that no one gave.
        """
        sharpened = _sharpen(raw, tips, taxonomy)
        present, classes = np.unique(sharpened, return_inverse=True)
        joined = None
        if settings.zero_shot:
            specimens = np.arange(len(raw)) if specimens is None else specimens
            joined, raw = PromptFeatures.fit(settings.zero_shot, raw, classes, specimens)
        # The taxonomy decides this, not these photos, so that every fold measures nearness alike.
        if taxonomy.has_vague_labels:
            guessed = sharpened != tips if guessed is None else guessed | (sharpened != tips)
        space, white = Space.fit(raw, classes, guessed, settings.seed)
        examples = Examples(
            raw,
            white,
            context,
            classes,
            len(present),
            space,
            settings.method,
            settings.seed,
            settings.boosting,
        )
        name = settings.head if len(present) > 1 else "discriminant"
        fit: FitHead = getattr(import_module(f"keyout.heads.{_MODULES[name]}"), f"fit_{name}")
        columns = np.full(len(taxonomy.tips), -1)
        columns[present] = np.arange(len(present))
        return cls(space, fit(examples), columns, joined)

    def __call__(self, raw: Array, context: Array) -> tuple[Array, Array]:
        """Scores [n, tips], and nearness [n, len(NEARNESS)]."""
        photos = self.space.place(self.joined(raw) if self.joined else raw, context)
        scores = self.head(photos)
        if (self.columns < 0).any():
            never = weights(raw, np.array(NEVER))
            present = namespace(raw).asarray(self.columns >= 0)
            scores = namespace(raw).where(present, take(scores, self.columns.clip(0)), never)
        if self.own_guesses:
            return self.own_guesses(raw, scores, photos.nearness)
        return scores, photos.nearness


def fit_scorer(
    raw: Floats,
    context: Floats,
    tips: Ints,
    taxonomy: Taxonomy,
    settings: HeadSettings,
    specimens: Ints,
) -> Classifier | ZeroShotHead:
    """A classifier, or for `descriptions` the zero-shot head itself, which learns nothing."""
    if settings.zero_shot and settings.head == "descriptions":
        return settings.zero_shot
    return Classifier.fit(raw, context, tips, taxonomy, settings, specimens)


def _sharpen(raw: Floats, tips: Ints, taxonomy: Taxonomy) -> Ints:
    """Give each photo that is labelled only to genus or family the species that it resembles.

    A photo that is far more like its vaguely labelled fellows than like any named species stays
    with them: it may be of a species that no label names.
    """
    vague = np.unique(tips[~taxonomy.named[-1][tips]])
    if not len(vague):
        return tips
    present, classes = np.unique(tips, return_inverse=True)
    white, _ = whiten(raw, *fit_whitening(raw, classes))
    means, sharpened = class_means(white, classes), tips.copy()
    order = np.argsort(tips, kind="stable")
    starts = np.searchsorted(tips[order], np.stack([vague, vague + 1]))
    for tip, start, stop in zip(vague, *starts, strict=True):
        rows = order[start:stop]
        first, last = np.searchsorted(present, taxonomy.spans[tip])
        cosines = white[rows] @ unit(means[first:last]).T
        fellows = unit(white[rows].sum(axis=0) - white[rows])
        cosines[:, 0] = np.sum(white[rows] * fellows, axis=1) * _FELLOWS  # a vague tip sorts first
        sharpened[rows] = present[first + cosines.argmax(axis=1)]
    return sharpened
