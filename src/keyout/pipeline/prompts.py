"""Tie a file of descriptions to the classes that they describe, and embed them."""

import io
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from keyout.arrays import Floats, Ints
from keyout.encoders.cache import EmbeddingCache, cache_key
from keyout.encoders.encoder import Encoder, EncoderRequest
from keyout.encoders.store import encoder_key
from keyout.errors import KeyoutError, listing
from keyout.heads.zero_shot import ANY, ZeroShotHead
from keyout.inputs.labels.prompts import Description, Prompts, read_prompts
from keyout.inputs.labels.targets import Labels, Target
from keyout.inputs.labels.traits import Traits
from keyout.inputs.tables.sheets import heading
from keyout.inputs.taxa.names import label_key, mostly_binomials, read_name
from keyout.inputs.taxa.taxonomy import Taxonomy


@dataclass(frozen=True)
class EmbeddedPrompts:
    """Descriptions, with the numbers of the `task` that they are of and of their `encoder`.

    Attributes:
        heads: One for each task that they bear on, by its number.
    """

    task: int
    encoder: int
    descriptions: tuple[Description, ...]
    heads: dict[int, ZeroShotHead]

    def species_of(self, labels: Labels) -> Ints:
        """[n]: each photo's species, as the heads number them."""
        taxon = labels.targets[0]
        return np.full(len(taxon.tips), ANY) if taxon.taxonomy.is_trait else taxon.tips


def labels_of(prompts: Prompts) -> Labels:
    """What there is to learn where there are no photos: the classes, and the species if several."""
    classes = [own.label for own in prompts.descriptions]
    species = sorted({own.species for own in prompts.descriptions} - {""})
    if len(species) > 1:
        trait = Taxonomy.of([prompts.column or "label"], [(name,) for name in classes], True)
        taxonomies = [_taxonomy(species, "species"), trait]
    else:
        taxonomies = [_taxonomy(classes, prompts.column)]
    none = np.zeros(0, np.int64)
    return Labels([Target(taxonomy, none, none) for taxonomy in taxonomies], Traits(), [])


def bind(path: Path, labels: Labels) -> tuple[int, tuple[Description, ...], Ints, Ints]:
    """The target that is described; the descriptions; and the class and species of each."""
    prompts, targets = read_prompts(path), labels.targets
    descriptions = prompts.descriptions
    if labels.only and any(own.species for own in descriptions):
        descriptions = tuple(
            d for d in descriptions if label_key(d.species) in ("", label_key(labels.only))
        )
        if not descriptions:
            raise KeyoutError(f"{path} describes other species than {labels.only}. Add that one.")
    names = {label_key(own.label) for own in descriptions}
    merits = [
        (
            heading(t.taxonomy.ranks[-1]) == heading(prompts.column),
            len(names & _tips(t.taxonomy).keys()),
        )
        for t in targets
    ]
    if not merits:
        raise KeyoutError(
            f"{path} describes classes, but there are only flags and numbers to learn."
        )
    index = merits.index(max(merits))
    tips = _matched(path, [own.label for own in descriptions], targets[index].taxonomy, targets)
    # Species that no label names get numbers below ANY, which keeps their words apart all the same.
    species: Ints = (
        ANY - np.unique(["", *(own.species for own in descriptions)], return_inverse=True)[1][1:]
    )
    if index and not targets[0].taxonomy.is_trait:
        species = _matched(path, [own.species for own in descriptions], targets[0].taxonomy, ())
    return index, descriptions, tips, species


def describe(
    path: Path, labels: Labels, requests: Sequence[EncoderRequest], encoders: Sequence[Encoder]
) -> EmbeddedPrompts:
    """Embed the descriptions with the first backbone that has a text side."""
    index, descriptions, tips, species = bind(path, labels)
    number, texts, scale = _embedded(requests, [own.text for own in descriptions])
    start = sum(encoder.spec.width for encoder in encoders[:number])
    counts = [len(target.taxonomy.tips) for target in labels.targets]
    heads = {index: ZeroShotHead(start, texts, tips, species, counts[index], scale)}
    if (species >= 0).any():  # what is said of a species' wild and farmed forms describes it too
        heads[0] = ZeroShotHead(start, texts, species, np.full(len(tips), ANY), counts[0], scale)
    return EmbeddedPrompts(index, number, descriptions, heads)


def _taxonomy(names: Sequence[str], rank: str) -> Taxonomy:
    tidy = [read_name(name).text or name for name in names]
    if mostly_binomials(tidy) and rank in ("", "species"):
        return Taxonomy.of(["genus", "species"], [(name.split()[0], name) for name in tidy])
    return Taxonomy.of([rank or "label"], [(name,) for name in tidy])


def _tips(taxonomy: Taxonomy) -> dict[str, int]:
    return {label_key(name): tip for tip, name in enumerate(taxonomy.names[-1]) if name}


def _matched(
    path: Path, names: Sequence[str], taxonomy: Taxonomy, targets: Sequence[Target]
) -> Ints:
    known = _tips(taxonomy) | {"": ANY}
    for name in (name for name in names if label_key(name) not in known):
        close = get_close_matches(name, taxonomy.names[-1], 1)
        hint = (
            f"Did you mean {close[0]!r}?" if close else f"There are: {listing(taxonomy.names[-1])}."
        )
        trait = (
            " If it describes a trait, name that in --traits."
            if len(targets) == 1 and not close
            else ""
        )
        raise KeyoutError(
            f"{path} describes {name!r}, which is no {taxonomy.ranks[-1]} here. {hint}{trait}"
        )
    return np.array([known[label_key(name)] for name in names])


def _embedded(requests: Sequence[EncoderRequest], texts: list[str]) -> tuple[int, Floats, float]:
    """Which backbone has a text side, its embeddings of `texts`, and its scale."""
    name = cache_key("texts", list(map(encoder_key, requests)), texts).encode()
    with closing(EmbeddingCache()) as cache:
        if not (stored := cache.get(name)):
            from keyout.encoders.checkpoints import fetch
            from keyout.encoders.text import TextSide

            checkpoints = [fetch(request.backbone) for request in requests]
            number = next((n for n, own in enumerate(checkpoints) if own.has_text_side), None)
            if number is None:
                raise KeyoutError(
                    f"{listing(own.name for own in checkpoints)} has no text side to read "
                    "--prompts with. Add a CLIP, SigLIP or BioCLIP --backbone, or leave it out."
                )
            side, stream = TextSide(fetch(requests[number].backbone, text=True)), io.BytesIO()
            np.savez(stream, number=number, texts=side(texts), scale=side.scale)
            cache.put(name, stored := stream.getvalue())
    with np.load(io.BytesIO(stored), allow_pickle=False) as arrays:
        return int(arrays["number"]), arrays["texts"], float(arrays["scale"])
