"""Field frames with no boxes, through train and identify with their default settings.

The finder that Keyout ships has seen all of these frames. So here each sequence is searched by one
that was fitted without its species.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from PIL import Image

import keyout
from benchmarks.clips import encode_clip
from benchmarks.common import run, show, table
from benchmarks.finder import held_out
from keyout.regions import stage
from keyout.regions.contract import Frames, Regions, RegionTools
from keyout.regions.found import found_boxes
from keyout.regions.store import get_finder

DEALS, FOLDS = range(5), 5
HEADER = "", "best guess right", "in each deal", "answered", "wrong", "models that chose to find"


@cache
def frames(data: Path) -> pl.DataFrame:
    """With `boxed`, which is whether the frame was given a box."""
    boxes = table(data, "camera-traps/boxes.csv")
    return table(data, "camera-traps/labels.csv").with_columns(
        boxed=pl.col("image").is_in(boxes["image"].to_list())
    )


@contextmanager
def unseen_species(data: Path, photos: pl.DataFrame) -> Iterator[None]:
    """Search these `photos` with finders that have not seen their `species`."""
    fitted, species = held_out(data), dict(photos["image", "species"].rows())

    def source(observations: Iterable[Frames], tools: RegionTools) -> Iterator[list[Regions]]:
        for path, own in groupby(observations, lambda own: fitted[species[own[0].image]]):
            yield from found_boxes(own, replace(tools, finder=tools.finder and get_finder(path)))

    sources = [source if own is found_boxes else own for own in stage.SOURCES]
    with patch.object(stage, "SOURCES", sources):
        yield


def folds_of(data: Path, deal: int) -> dict[str, int]:
    """Each sequence's fold. The first deal is the table's own; each has one of a species a fold."""
    sequences = frames(data).unique("observation", maintain_order=True)
    if deal:
        sequences = sequences.with_columns(pl.col("fold").shuffle(seed=deal).over("label"))
        turns = np.random.default_rng(deal).integers(FOLDS, size=sequences["label"].n_unique())
        turn = pl.lit(pl.Series(turns)).gather(pl.col("label").rank("dense") - 1)
        sequences = sequences.with_columns((pl.col("fold").cast(int) + turn) % FOLDS)
    return dict(sequences.select("observation", pl.col("fold").cast(int)).rows())


def splits(data: Path, photos: pl.DataFrame, deal: int) -> Iterator[tuple[pl.DataFrame, ...]]:
    """The photos to train on, and those to identify."""
    fold = pl.col("sequence").replace_strict(folds_of(data, deal))
    for own in range(FOLDS):
        yield photos.filter(fold != own), photos.filter(fold == own)


def named(data: Path, name: str, photos: pl.DataFrame, **options: object) -> list[object]:
    """A row of figures for whole sequences."""
    columns, answers = pl.exclude("sequence", "species"), []
    for deal in DEALS:
        for train, test in splits(data, photos, deal):
            model = keyout.train(train.select(columns), **options)
            own = model.identify(test.select(columns).drop("label"))
            truth = pl.col("observation").replace_strict(dict(test["observation", "label"].rows()))
            finds = model.estimate["finds"]
            answers.append(own.select("answer", "best_label", truth=truth, deal=deal, finds=finds))
    own = pl.concat(answers).with_columns(right=pl.col("best_label").eq_missing(pl.col("truth")))
    each = own.group_by("deal", maintain_order=True).agg(pl.mean("right"))["right"]
    given = own.filter(pl.col("answer") != "unknown")
    return [
        name,
        own["right"].mean(),
        " ".join(f"{share:.0%}" for share in each),
        len(given) / len(own),
        f"{(given['answer'] != given['truth']).sum()} of {len(given)}",
        own["finds"].mean(),
    ]


def in_sequences(data: Path) -> pl.DataFrame:
    return frames(data).select(
        "image", "observation", "label", sequence="observation", species="label"
    )


def found(data: Path) -> None:
    """Sequences, with the default settings"""
    with unseen_species(data, in_sequences(data)):
        show(HEADER, [named(data, "found", in_sequences(data))])


def whole(data: Path) -> None:
    """Sequences, as whole frames"""
    show(HEADER, [named(data, "whole frames", in_sequences(data), find=False)])


def given(data: Path) -> None:
    """Sequences, by the boxes that come with the frames. Those with none are left out"""
    boxes = table(data, "camera-traps/boxes.csv").unique(maintain_order=True)
    photos = in_sequences(data).join(boxes, "image", maintain_order="left")
    show(HEADER, [named(data, "given boxes", photos, find=True)])


def clips(data: Path) -> None:
    """The same sequences as MP4 clips, of a second for each frame"""
    with tempfile.TemporaryDirectory() as folder:
        rows = []
        for (name,), own in in_sequences(data).group_by("sequence", maintain_order=True):
            clip = encode_clip(map(Image.open, own["image"]), Path(folder) / f"{name}.mp4")
            rows.append(own.head(1).with_columns(image=pl.lit(str(clip))))
        with unseen_species(data, pl.concat(rows)):
            show(HEADER, [named(data, "clips", pl.concat(rows))])


def blanks(data: Path) -> None:
    """Each frame on its own, and labelled blank if it has no box"""
    label = pl.when("boxed").then("label").otherwise(pl.lit("blank"))
    photos = frames(data).select("image", label, sequence="observation", species="label")
    answers = []
    with unseen_species(data, photos):
        for train, test in splits(data, photos, 0):
            model = keyout.train(train.select("image", "label", site="sequence"))
            answers.append(model.identify(test["image"].to_list()).with_columns(test["label"]))
    rates = pl.concat(answers).group_by(empty=pl.col("label") == "blank")
    rates = rates.agg(pl.len(), (pl.col("answer") == "blank").mean()).sort("empty")
    show(["no box", "frames", "answered blank"], rates.rows())


if __name__ == "__main__":
    run(found, whole, given, clips, blanks)
