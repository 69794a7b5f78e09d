"""Explain the answer for one photo."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from keyout.arrays import Floats, softmax
from keyout.errors import KeyoutError
from keyout.explaining.explanation import Explanation, WhatIf
from keyout.explaining.heat import HiddenViews, box_mask, embed_hidden, hide
from keyout.explaining.words import Words
from keyout.heads.concepts import by_trait
from keyout.heads.zero_shot import ANY
from keyout.inputs.dataset import Dataset
from keyout.inputs.presence import found_box
from keyout.inputs.sample import WHOLE_FRAME, Sample
from keyout.inputs.taxa.names import key, read_name
from keyout.media.photos import Photo, within
from keyout.options import ExplainOptions
from keyout.pipeline.answers import answer_table
from keyout.pipeline.predictor import PredictedBatch, Predictor, ScoredBatch
from keyout.tasks.contract import Arrays
from keyout.tasks.flag import Flags

_SHOWN = 640
_DESCRIPTIONS = 16


class Explainer:
    """Explains photos with one model and one set of options."""

    def __init__(self, predictor: Predictor, explaining: ExplainOptions) -> None:
        self._predictor, self._model = predictor, predictor.model
        self._explaining = explaining
        self._words = Words(predictor.model, explaining.backbone)
        for option in ("text", "drop", "reword"):
            if getattr(explaining, option):
                self._words.require(option, descriptions=option != "text")

    def __call__(self, one: Dataset, *, words: bool = True) -> Explanation:
        """Explain the one observation of a dataset. Without `words` it needs no PyTorch."""
        predictor = self._predictor
        (batch,) = predictor.score(one)
        if not batch.photos.readable.any():
            raise KeyoutError(f"Can't explain {one.images[0]}: {batch.photos.problems[0]}.")
        predicted = predictor.predict(batch)
        answer = answer_table(predictor, one, predicted)
        subject = self._subject(predicted)
        photo, frame = Photo(subject.source).pixels(within(_SHOWN)), None
        where = subject.image, subject.second
        in_frame = (own for own in batch.samples if (own.image, own.second) == where)
        boxes = list(filter(None, map(found_box, in_frame)))
        if subject.region.presence is not None:
            frame = Photo(replace(subject, region=WHOLE_FRAME).source).pixels(within(_SHOWN))
        if len(batch.samples) > 1:
            row = batch.rows[[own is subject for own in batch.samples]]
            (batch,) = predictor.score(one.take(row).with_samples([subject]))
        outputs = predictor.decide(batch, batch.readable)
        views = HiddenViews.of(self._model.encoders, photo)
        scores = predictor.head(views.embeddings, batch.context.repeat(len(views.masks), axis=0))
        # The maps are for the observation's answer, which the one photo alone may not give.
        tasks, answered = predictor.tasks, predicted.outputs
        subjects = (own for task in tasks for own in task.subjects(answered, scores))
        maps = {caption: views.heat(own) for caption, own in subjects}
        explanation = Explanation(
            subject.image, photo, answer.row(0, named=True), maps, frame=frame, boxes=boxes
        )
        explanation.context.extend(self._without_context(batch, outputs))
        explanation.what_ifs.extend(self._hidden(photo, batch, outputs))
        texts: dict[str, Floats] = {}
        if asked := self._explaining.text:
            texts |= zip(asked, self._words.embed(asked), strict=True)
        if self._model.prompts:
            explanation, described = self._described(explanation, batch, outputs)
            texts |= described
        if words and texts:
            vectors = np.array(list(texts.values()))
            cosines = self._words.photos(views.embeddings) @ vectors.T
            explanation.text_maps.update(zip(texts, map(views.heat, cosines.T), strict=True))
            if self._words.has_maps:
                eclip = self._words.maps(photo, vectors)
                explanation.eclip_maps.update(zip(texts, eclip, strict=True))
        return explanation

    def _subject(self, predicted: PredictedBatch) -> Sample:
        """The region with most say in the answer and, of several, the one that agrees best."""
        batch, agreement = predicted.batch, np.zeros(len(predicted.batch.rows))
        for task in self._predictor.classifications[:1]:
            tip = task.prediction(predicted.outputs).best[0, -1]
            agreement = softmax(task.scores(batch.scores))[:, tip]
        lively = np.array([own.is_liveliest for own in batch.samples])
        say = predicted.records.members[0] * (1 + batch.presence)
        return batch.samples[np.lexsort((agreement, lively, say))[-1]]

    def _decide(self, batch: ScoredBatch, vectors: Floats, context: Floats) -> Arrays:
        """The decision for the photo, with another embedding or context."""
        changed = replace(batch, context=context, scores=self._predictor.head(vectors, context))
        return self._predictor.decide(changed, batch.readable)

    def _what_if(self, change: str, before: Arrays, after: Arrays) -> Iterator[WhatIf]:
        for task in self._predictor.classifications:
            old, new = task.prediction(before), task.prediction(after)
            names, tip = task.taxonomy.names[-1], old.best[0, -1]
            was, now = (float(own.probabilities[0, tip]) for own in (old, new))
            yield WhatIf(change, names[tip] or "unnamed", was, now, names[new.best[0, -1]])
        if isinstance(flags := self._predictor.tasks[0], Flags):  # with no class to go by
            for index in flags.likeliest(before):
                was, now = (float(own["flags"][0, index]) for own in (before, after))
                yield WhatIf(change, flags.names[index], was, now, "")

    def _without_context(self, batch: ScoredBatch, outputs: Arrays) -> Iterator[WhatIf]:
        for index, column in enumerate(self._model.context):
            context = batch.context.copy()
            context[:, index] = np.nan
            if not np.isnan(batch.context[0, index, 0]):
                yield from self._what_if(
                    f"Without {column.name}",
                    outputs,
                    self._decide(batch, batch.photos.vectors, context),
                )

    def _hidden(self, photo: Image.Image, batch: ScoredBatch, outputs: Arrays) -> Iterator[WhatIf]:
        for written, box in zip(self._explaining.hide, self._explaining.boxes, strict=True):
            mask = box_mask(box)
            vectors = embed_hidden(self._model.encoders, photo, mask[None])
            after = self._decide(batch, vectors, batch.context)
            for found in self._what_if(f"With {written} hidden", outputs, after):
                yield replace(found, photo=hide(photo, mask))

    def _described(
        self, explanation: Explanation, batch: ScoredBatch, outputs: Arrays
    ) -> tuple[Explanation, dict[str, Floats]]:
        """With each trait's share and what a change would do; and the descriptions to map."""
        prompts, words, taxon = self._model.prompts, self._words, self._predictor.taxon
        assert prompts
        task, concepts = self._predictor.classifications[prompts.task], prompts.concepts
        names, (one, other) = task.taxonomy.names[-1], task.rivals(outputs)[:, None]
        photos = words.photos(batch.photos.vectors)
        # The descriptions that apply are those of the species that the model takes it for.
        species = taxon.prediction(outputs).best[:, -1] if taxon else np.array([ANY])
        evidence = concepts.evidence(photos, species)
        changes: list[tuple[str, Floats]] = []
        for name in self._explaining.drop:
            kept = ~np.isin(np.arange(evidence.shape[1]), words.matching(name, "drop"))
            changes.append((f"Without the description of {name}", evidence * kept))
        for change in self._explaining.reword:
            changes.append(
                (
                    f"Reworded as {change}",
                    words.reworded(concepts, change).evidence(photos, species),
                )
            )
        before = float(concepts.probabilities(evidence)[0, one[0]])
        for change, own in changes:
            p = concepts.probabilities(own)[0]
            subject = f"{names[one[0]]}, by the descriptions alone"
            explanation.what_ifs.append(
                WhatIf(change, subject, before, float(p[one[0]]), names[p.argmax()])
            )
        contest = names[one[0]], names[other[0]]
        rivals, applies = {key(name) for name in contest}, concepts.applies(species)[0]
        shown = [
            (f"{own.label}, {own.trait}: {own.text}", concepts.texts[n])
            for n, own in enumerate(prompts.descriptions)
            if applies[n] and key(read_name(own.label).text) in rivals
        ]
        traits = by_trait(prompts.descriptions, concepts.contributions(evidence, one, other))
        said = {trait: float(own[0]) for trait, own in traits.items()}
        return replace(explanation, contest=contest, shares=said), dict(shown[:_DESCRIPTIONS])
