"""What the photos of each answer have in common: identifiers, a time and a place."""

from collections.abc import Sequence
from pathlib import PureWindowsPath

import polars as pl

from keyout.arrays import Ints
from keyout.inputs.boxes import BOX_COLUMNS, box_table
from keyout.inputs.captures import captures_of, first_given
from keyout.inputs.dataset import Dataset
from keyout.pipeline.person_labels import is_by_person

_SAMPLE = ("image", "input", "observation", "occasion", "mixed")
_CAPTURE = {
    **dict.fromkeys(("iso", "datum"), pl.String),
    **dict.fromkeys(("latitude", "longitude", "uncertainty"), pl.Float64),
    "instant": pl.Datetime,
}


def photo_records(dataset: Dataset, owners: Ints, wanted: Sequence[str]) -> pl.DataFrame:
    """A row for each answer, in order. Whatever is not known is null.

    The columns are the first photo's `image`, `input`, `observation`, `occasion`, `mixed` and box;
    the first value of each `wanted` column of the input; all the `images`; the `start` and `end` in
    ISO 8601; and the first known `latitude`, `longitude`, `uncertainty` and `datum`.

    Args:
        dataset: The photos.
        owners: [n], the number of the answer that each photo had a part in.
        wanted: Names of columns, which the input need not have.
    """
    captures = captures_of(dataset, None)
    facts = pl.DataFrame(
        {name: [getattr(c, name) for c in captures] for name in _CAPTURE}, _CAPTURE
    )
    index = pl.DataFrame(
        {name: [getattr(own, name) for own in dataset.samples] for name in _SAMPLE}
    )
    cells = [pl.Series(name, first_given(dataset, [name])) for name in wanted]
    boxes = box_table(dataset.sources if dataset.cropped else [""] * len(dataset))
    photos = pl.DataFrame([*index, *cells, *facts, *boxes])
    photos = photos.with_columns(pl.col(pl.String).replace("", None), owner=owners)
    times = pl.col("iso").sort_by("instant", nulls_last=True, maintain_order=True).drop_nulls()
    place = pl.col("latitude", "longitude", "uncertainty", "datum")
    return (
        photos.group_by("owner")
        .agg(
            pl.col(*index.columns, *BOX_COLUMNS).first(),
            pl.col(wanted).drop_nulls().first(),
            place.filter(pl.col("latitude").is_not_null()).first(),
            images=pl.col("image").unique(maintain_order=True).str.join(" | "),
            start=times.first(),
            end=times.last(),
        )
        .sort("owner")
    )


def with_answers(records: pl.DataFrame, answers: pl.DataFrame, cropped: bool) -> pl.DataFrame:
    """A box is an answer of its own, so the `event` that it is in is known to the answers alone."""
    carried = cropped and "observation" in answers.columns
    return records.with_columns(
        *answers.select("answer", "rank", "confidence", "problem", "note", "why", "candidates"),
        by_person=answers.with_columns(mine=is_by_person(answers))["mine"],
        animals=pl.lit(answers.get_column("animals", default=None), pl.Int64),
        event=(answers if carried else records)["observation"].replace("", None),
    )


def remarks(first: pl.Expr) -> pl.Expr:
    """For a format's one field of free text: the problem, or `first`, the reason and the list."""
    why = pl.when(pl.col("why").ne_missing(first)).then("why")
    listed = pl.format("candidates: {}", "candidates")
    said = pl.concat_str(first, why, listed, separator=" | ", ignore_nulls=True)
    return pl.coalesce("problem", said.replace("", None))


def identifiers(records: pl.DataFrame, given: pl.Expr) -> pl.Series:
    """The `given` identifiers, or else the observations' or photos' names, made unique.

    Those that would be alike get what tells them apart, so that none depends on a row's place.
    `records` needs the `answer`.
    """
    box = pl.concat_str(BOX_COLUMNS, separator=",")
    photo = pl.concat_str("image", box, separator="#", ignore_nulls=True)
    names = records.select(pl.coalesce(given, "observation", photo).fill_null("")).to_series()
    # The species of one event go by their names, and so stay the same if a photo changes sides.
    species = pl.when(pl.col("observation").is_not_null()).then("answer")
    for mark in (*_input_names(records), species, photo):
        names = _told_apart(records, names, mark)
    repeat = pl.int_range(1, pl.len() + 1).over(pl.first().str.to_lowercase())
    return _told_apart(records, names, pl.lit(names.to_frame().select(repeat).to_series()))


def event_identifiers(records: pl.DataFrame, given: pl.Expr) -> pl.Series:
    """The `given` names of events. Those that two inputs both use get the input's name too."""
    names = records.select(given).to_series()
    for mark in _input_names(records):
        names = _told_apart(records, names, mark)
    return names


def _input_names(records: pl.DataFrame) -> list[pl.Expr]:
    short = {path: PureWindowsPath(path).name for path in records["input"].drop_nulls().unique()}
    return [pl.col("input").replace(short), pl.col("input")]


def _told_apart(records: pl.DataFrame, names: pl.Series, mark: pl.Expr) -> pl.Series:
    """With `mark` added wherever it differs among equal names. GBIF ignores letter case."""
    both = records.select(name=names, mark=mark)
    differs = pl.col("mark").n_unique().over(pl.col("name").str.to_lowercase()) > 1
    marked = pl.concat_str("name", "mark", separator=":").fill_null(pl.col("name"))
    return both.select(pl.when(differs).then(marked).otherwise("name")).to_series()
