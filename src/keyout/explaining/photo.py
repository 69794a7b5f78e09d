"""Explain the answer for one photo."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from keyout.api.model import Model
from keyout.arrays import Floats, Ints
from keyout.calibration.decision import DecisionParameters
from keyout.calibration.verdict import Prediction
from keyout.encoders.embed import PhotoEmbedding
from keyout.errors import KeyoutError
from keyout.explaining.explanation import Explanation, WhatIf
from keyout.explaining.heat import HiddenViews, box_mask, embed_hidden, hide
from keyout.explaining.words import Words
from keyout.heads.concepts import by_trait
from keyout.inputs.dataset import Dataset
from keyout.inputs.taxa.names import key, read_name
from keyout.inputs.taxa.taxonomy import Taxonomy
from keyout.media.photos import Photo, within
from keyout.media.sources import UnreadablePhoto
from keyout.options import ExplainOptions, PredictOptions
from keyout.pipeline.answers import SIGNS, answer_table
from keyout.pipeline.predictor import Decided, Scores

_SHOWN = 640
_FLAGS, _DESCRIPTIONS = 3, 16


class Explainer:
    """Explains photos with one model and one set of options."""

    def __init__(
        self,
        model: Model,
        predict_options: PredictOptions,
        explaining: ExplainOptions,
        dates: str | None,
    ) -> None:
        self.engine, self.manifest = model.engine, model.parts.manifest
        self._answering, self._explaining, self._dates = predict_options, explaining, dates
        self._dials: list[DecisionParameters] = model.engine.parameters(predict_options)
        self._words = Words(model.parts, explaining.backbone)
        for option in ("text", "drop", "reword"):
            if getattr(explaining, option):
                self._words.require(option, descriptions=option != "text")

    def __call__(
        self, one: Dataset, embedded: PhotoEmbedding | None = None, *, words: bool = True
    ) -> Explanation:
        """Explain the one photo of a dataset. Without `words` it needs no PyTorch."""
        image = one.index["image"][0]
        try:
            photo = Photo(one.sources[0]).pixels(within(_SHOWN))
        except UnreadablePhoto as problem:
            raise KeyoutError(f"Can't explain {image}: {problem}.") from problem
        given = [embedded] if embedded else None
        (scores,) = self.engine.score(one, self._answering, self._dates, embedded=given)
        decided = self._decide(scores)
        answer = answer_table(self.manifest, one, scores, decided, self._dials, [""]).drop(SIGNS)
        views = HiddenViews.of(self.engine.parts.encoders, photo)
        arrays = self.engine.head(views.embeddings, scores.context.repeat(len(views.masks), axis=0))
        maps = {caption: views.heat(own) for caption, own in self._subjects(decided, arrays)}
        explanation = Explanation(image, photo, answer.row(0, named=True), maps)
        explanation.context.extend(self._without_context(scores, decided))
        explanation.what_ifs.extend(self._hidden(photo, scores, decided))
        texts: dict[str, Floats] = {}
        if asked := self._explaining.text:
            texts |= zip(asked, self._words.embed(asked), strict=True)
        if self.manifest.wording:
            explanation, described = self._described(explanation, scores, decided)
            texts |= described
        if words and texts:
            vectors = np.array(list(texts.values()))
            cosines = self._words.photos(views.embeddings) @ vectors.T
            explanation.text_maps.update(zip(texts, map(views.heat, cosines.T), strict=True))
            if self._words.has_maps:
                eclip = self._words.maps(photo, vectors)
                explanation.eclip_maps.update(zip(texts, eclip, strict=True))
        return explanation

    def _decide(
        self, scores: Scores, vectors: Floats | None = None, context: Floats | None = None
    ) -> Decided:
        """The decision for the photo, or for it with another embedding or context."""
        context = scores.context if context is None else context
        arrays = self.engine.head(scores.photos.vectors if vectors is None else vectors, context)
        return self.engine.decide(
            replace(scores, context=context, arrays=arrays), scores.readable, self._dials
        )

    def _subjects(self, decided: Decided, arrays: dict[str, Any]) -> Iterator[tuple[str, Floats]]:
        """What there is to map, each with its score in every view."""
        for index, prediction in enumerate(decided.predictions):
            taxonomy = self.manifest.questions[index].taxonomy
            depth, rivals = _contest(taxonomy, prediction)
            names, scores = [taxonomy.names[depth][taxon] for taxon in rivals], []
            for taxon in rivals:
                weight = (prediction.probabilities[0] + 1e-30) * (taxonomy.taxa[:, depth] == taxon)
                scores.append(arrays[f"scores_{index}"] @ (weight / weight.sum()))
            yield f"For {names[0]}", scores[0]
            if len(rivals) > 1:
                yield f"For {names[0]} against {names[1]}", scores[0] - scores[1]
        for index in np.argsort(-decided.flags[0])[:_FLAGS]:
            yield f"For {self.manifest.flags[index].name}", arrays["flag_odds"][:, index]
        for index, number in enumerate(self.manifest.numbers[:_FLAGS]):
            yield f"For a higher {number.name}", arrays["estimates"][:, index]

    def _what_if(self, change: str, before: Decided, after: Decided) -> Iterator[WhatIf]:
        for question, old, new in zip(
            self.manifest.questions, before.predictions, after.predictions, strict=True
        ):
            names, tip = question.taxonomy.names[-1], old.best[0, -1]
            was, now = (float(own.probabilities[0, tip]) for own in (old, new))
            yield WhatIf(change, names[tip] or "unnamed", was, now, names[new.best[0, -1]])
        for index in np.argsort(-before.flags[0])[: 0 if before.predictions else _FLAGS]:
            old_p, new_p = float(before.flags[0, index]), float(after.flags[0, index])
            yield WhatIf(change, self.manifest.flags[index].name, old_p, new_p, "")

    def _without_context(self, scores: Scores, decided: Decided) -> Iterator[WhatIf]:
        for index, column in enumerate(self.manifest.context):
            context = scores.context.copy()
            context[:, index] = np.nan
            if not np.isnan(scores.context[0, index, 0]):
                yield from self._what_if(
                    f"Without {column.name}", decided, self._decide(scores, context=context)
                )

    def _hidden(self, photo: Image.Image, scores: Scores, decided: Decided) -> Iterator[WhatIf]:
        for written, box in zip(self._explaining.hide, self._explaining.boxes, strict=True):
            mask = box_mask(box)
            after = self._decide(
                scores, embed_hidden(self.engine.parts.encoders, photo, mask[None])
            )
            for found in self._what_if(f"With {written} hidden", decided, after):
                yield replace(found, photo=hide(photo, mask))

    def _described(
        self, explanation: Explanation, scores: Scores, decided: Decided
    ) -> tuple[Explanation, dict[str, Floats]]:
        """With each trait's share and what a change would do; and the descriptions to map."""
        wording, shares, words = self.manifest.wording, self.engine.parts.shares, self._words
        assert wording
        assert shares
        taxonomy = self.manifest.questions[wording.question].taxonomy
        names, prediction = taxonomy.names[-1], decided.predictions[wording.question]
        one, other = _ranked(taxonomy, prediction, len(taxonomy.ranks) - 1)[:, None]
        photos, species = words.photos(scores.photos.vectors), words.species(decided.predictions)
        evidence = shares.evidence(photos, species)
        changes: list[tuple[str, Floats]] = []
        for name in self._explaining.drop:
            kept = ~np.isin(np.arange(evidence.shape[1]), words.matching(name, "drop"))
            changes.append((f"Without the description of {name}", evidence * kept))
        for change in self._explaining.reword:
            changes.append(
                (f"Reworded as {change}", words.reworded(shares, change).evidence(photos, species))
            )
        before = float(shares.probabilities(evidence)[0, one[0]])
        for change, own in changes:
            p = shares.probabilities(own)[0]
            subject = f"{names[one[0]]}, by the descriptions alone"
            explanation.what_ifs.append(
                WhatIf(change, subject, before, float(p[one[0]]), names[p.argmax()])
            )
        contest = names[one[0]], names[other[0]]
        rivals, applies = {key(name) for name in contest}, shares.applies(species)[0]
        shown = [
            (f"{own.label}, {own.trait}: {own.text}", shares.texts[n])
            for n, own in enumerate(wording.descriptions)
            if applies[n] and key(read_name(own.label).text) in rivals
        ]
        traits = by_trait(wording.descriptions, shares.contributions(evidence, one, other))
        said = {trait: float(own[0]) for trait, own in traits.items()}
        return replace(explanation, contest=contest, shares=said), dict(shown[:_DESCRIPTIONS])


def _contest(taxonomy: Taxonomy, prediction: Prediction) -> tuple[int, Ints]:
    """The rank of the answer, or of the deepest best guess if there is none; the best two there."""
    depth = int(prediction.depth[0])
    if depth < 0:
        depth = max(d for d, named in enumerate(taxonomy.named) if named[prediction.best[0, d]])
    return depth, _ranked(taxonomy, prediction, depth)


def _ranked(taxonomy: Taxonomy, prediction: Prediction, depth: int) -> Ints:
    # A running sum would round away the runner-up of a photo that is certain.
    p = np.add.reduceat(prediction.probabilities[0], taxonomy.bounds[depth][:-1])
    p = np.where(taxonomy.named[depth], p, -1)
    p[prediction.best[0, depth]] = 2
    return np.argsort(-p)[: min(2, taxonomy.named[depth].sum())]
