"""What a model goes by over a whole set: traits, the lie of the photos, and the background."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from keyout.arrays import Bools, Floats, Ints, unit
from keyout.encoders.embed import Embeddings, embed_all
from keyout.encoders.encoder import EncoderRequest
from keyout.encoders.presets import DEFAULT_BACKBONE
from keyout.encoders.store import get_encoder
from keyout.errors import KeyoutError
from keyout.explaining.heat import box_mask, hide
from keyout.explaining.words import Words
from keyout.heads.concepts import by_trait
from keyout.heads.space import class_means
from keyout.inputs.dataset import Dataset
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.media.photos import Photo, within
from keyout.pipeline.predictor import Predictor
from keyout.regions.stage import clearest
from keyout.tasks.classification.task import Classification

_PLOTTED, _CHECKED, _EXAMPLES = 1000, 200, 8
_ATTENDED, _MARGIN = 0.02, 0.06
"""The specimen's box leaves this share of the attention out on each side, then grows by this."""


@dataclass(frozen=True)
class Background:
    """Accuracy on `tested` photos: whole, with the specimen hidden, and by guessing."""

    tested: int
    trained_on: int
    whole: float
    hidden: float
    guessing: float
    covered: float
    examples: list[Image.Image]


@dataclass(frozen=True)
class Overview:
    """A sample of a labelled set, as a model sees it.

    Attributes:
        labels, guesses: For each photo of the `dataset`, its label and the best guess.
        texts: The descriptions, which follow the photos in each of the `views`.
        views: By caption, t-SNE coordinates [photos + texts, 2].
        importance: Each trait's mean share of the descriptions' say.
    """

    dataset: Dataset
    labels: list[str]
    guesses: list[str]
    texts: list[tuple[str, str]]
    views: dict[str, Floats]
    importance: dict[str, float]
    background: Background


def overview(predictor: Predictor, dataset: Dataset) -> Overview:
    """Of the described task if there is one, and otherwise of the first."""
    model, prompts = predictor.model, predictor.model.prompts
    if not predictor.classifications:
        raise KeyoutError("This model has no classes to lay a set out by. Explain single photos.")
    task = predictor.classifications[prompts.task if prompts else 0]
    if not (truth := task.truth(dataset)):
        raise KeyoutError(
            f"The photos have no label for the {task.names[-1]}. Name the label columns or folder "
            "levels with --ranks, or add --each to explain them one by one."
        )
    labelled = np.flatnonzero(truth.photos[:, -1] != BLANK)
    rows = np.sort(np.random.default_rng(0).permutation(labelled)[:_PLOTTED])
    dataset = clearest(dataset.take(rows), predictor.region_tools)
    photos = embed_all(model.encoders, dataset.sources, predictor.device)
    readable = np.flatnonzero(photos.readable)
    rows, photos, dataset = rows[readable], photos.select(readable), dataset.take(readable)
    if len(rows) < 5:
        raise KeyoutError(
            "A set needs five or more readable, labelled photos. Add --each for fewer."
        )
    tips = truth.photos[rows, -1]
    labels = [truth.lineages[row][-1] for row in rows]
    scores = predictor.head(photos.vectors)
    ranked = np.argsort(-task.scores(scores), axis=1)[:, :2]
    names = task.taxonomy.names[-1]
    vectors, importance, texts = unit(photos.vectors), {}, []
    placed = vectors[:0]
    if prompts:
        vectors, placed = Words(model, None).photos(vectors), prompts.concepts.texts
        texts = [(own.label, f"{own.name}: {own.text}") for own in prompts.descriptions]
        evidence = prompts.concepts.evidence(
            vectors, model.taxon.scores(scores).argmax(axis=1) if model.taxon else tips * 0 - 1
        )
        say = by_trait(prompts.descriptions, prompts.concepts.contributions(evidence, *ranked.T))
        total = sum(abs(own).mean() for own in say.values()) or 1
        importance = {
            t: float(abs(own).mean() / total)
            for t, own in sorted(say.items(), key=lambda item: -abs(item[1]).mean())
        }
    background = _background(predictor, task, dataset, photos, tips, ranked[:, 0] == tips)
    guesses = [names[tip] for tip in ranked[:, 0]]
    return Overview(
        dataset, labels, guesses, texts, _views(vectors, placed, labels), importance, background
    )


def _views(photos: Floats, texts: Floats, labels: list[str]) -> dict[str, Floats]:
    """Photos and texts lie far apart in an image-text space, so each is centred apart."""
    from sklearn.manifold import TSNE

    points = np.vstack([unit(own - own.mean(axis=0)) for own in (photos, texts) if len(own)])
    means = class_means(points[: len(photos)], np.unique(labels, return_inverse=True)[1])
    spaces = {"By the embedding": points}
    if len(means) > 1:
        # Two class means about one centre point opposite ways, so a little of the rest is kept.
        spaces["By the similarity to each class's average"] = np.hstack(
            [points @ unit(means).T, 0.1 * points]
        )
    tsne = TSNE(perplexity=min(30, (len(points) - 1) / 3), random_state=0, max_iter=500)
    return {caption: tsne.fit_transform(own) for caption, own in spaces.items()}


def _background(
    predictor: Predictor,
    task: Classification,
    dataset: Dataset,
    photos: Embeddings,
    tips: Ints,
    right: Bools,
) -> Background:
    """A model that names the class with the specimen hidden has learnt the tray or the site."""
    seen = predictor.model.was_trained_on(photos.digests)
    order = np.random.default_rng(0).permutation(np.flatnonzero(tips >= 0))
    rows = (order[~seen[order]] if np.sum(~seen[order]) >= _EXAMPLES else order)[:_CHECKED]
    if not len(rows):
        raise KeyoutError("None of these photos is of a class that the model knows.")
    sources, device_options = [dataset.sources[row] for row in rows], predictor.device
    finder = get_encoder(EncoderRequest(DEFAULT_BACKBONE, readout="attention"))
    masks = [
        _specimen(own)
        for own in embed_all([finder], sources, replace(device_options, device="cpu")).vectors
    ]
    hidden = [
        hide(Photo(source).pixels(within(448)), mask)
        for source, mask in zip(sources, masks, strict=True)
    ]
    vectors = embed_all(predictor.model.encoders, hidden, device_options).vectors
    guesses = task.scores(predictor.head(vectors)).argmax(axis=1)
    return Background(
        tested=len(rows),
        trained_on=int(seen[rows].sum()),
        whole=float(right[rows].mean()),
        hidden=float(np.mean(guesses == tips[rows])),
        guessing=float(np.bincount(tips[rows]).max() / len(rows)),
        covered=float(np.mean(masks)),
        examples=hidden[:_EXAMPLES],
    )


def _specimen(attention: Floats) -> Floats:
    """A box round what DINOv2 attends to. An outline would still show the specimen's shape."""
    side = round(len(attention) ** 0.5)
    mass = (attention - np.median(attention)).clip(0).reshape(side, side) + 1e-9
    edges = np.linspace(0, 1, side + 1)
    (left, right), (top, bottom) = (
        np.interp([_ATTENDED, 1 - _ATTENDED], np.cumsum([0, *own / own.sum()]), edges)
        + np.array([-_MARGIN, _MARGIN])
        for own in (mass.sum(axis=0), mass.sum(axis=1))
    )
    return box_mask((left, top, right - left, bottom - top), 64)
