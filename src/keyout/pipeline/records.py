"""From answers to records: with times and deployments, a person's labels, and no repeats."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from keyout.errors import KeyoutError, listing
from keyout.files import StrPath
from keyout.inputs.captures import captures_of, has_times
from keyout.inputs.dataset import Dataset, number
from keyout.inputs.deployments import deployment_columns, deployments_of
from keyout.inputs.presence import PRESENT, presence_in
from keyout.media.metadata import Capture
from keyout.options import RecordOptions
from keyout.pipeline.identification import Identifications, identify_dataset
from keyout.pipeline.person_labels import is_by_person, read_labels, with_labels
from keyout.pipeline.predictor import Predictor


def identify_records(
    predictor: Predictor,
    dataset: Dataset,
    options: RecordOptions,
    keep: Iterable[str] = (),
    beside: StrPath | None = None,
    *,
    by_best_guess: bool = False,
) -> Identifications:
    """Identify a dataset, and make the final table of it.

    `by_best_guess` joins the records that have no name too, for counting, where every one counts.
    """
    if (options.labels or options.independence) and not predictor.taxon:
        raise KeyoutError(
            "This model predicts traits alone. Leave out --labels and --independence."
        )
    timed = has_times(dataset)
    if not timed:
        for name in ("independence", "clock_offset", "timezone"):
            require_times(dataset, getattr(options, name) and f"--{name.replace('_', '-')}")
    labels = None
    if options.labels and predictor.taxon:
        labels = read_labels(options.labels, predictor.taxon, dataset)
    identified = identify_dataset(predictor, dataset, keep, beside)
    if labels:
        identified = with_labels(identified, labels)
    if timed or dataset.cameras.names or deployment_columns(dataset):
        identified = replace(identified, sightings=_sightings(identified.dataset, timed))
        identified = _outside_deployments(identified)
    if options.independence:
        identified = _independent(identified, options.independence, by_best_guess)
    return _with_facts(identified, dataset, options)


def require_times(dataset: Dataset, option: str | None) -> None:
    """Refuse an `option` that needs times, if no photo has one."""
    if option and not has_times(dataset):
        raise KeyoutError(
            f"{option} needs times, and no photo has one that can be true, in a column, in its "
            "metadata or in its name. Add a column called timestamp."
        )


def record_times(identified: Identifications) -> pl.DataFrame:
    """A row for each record: the `sightings` of its first photo, and the instant of its `last`."""
    photos = identified.sightings
    if photos is None:
        photos = _sightings(identified.dataset, timed=False)
    return (
        photos.with_columns(record=identified.record_of)
        .sort("record", "instant", "day", nulls_last=True, maintain_order=True)
        .group_by("record", maintain_order=True)
        .agg(pl.all().first(), last=pl.col("instant").max())
        .drop("record")
    )


def _sightings(dataset: Dataset, timed: bool) -> pl.DataFrame:
    captures = captures_of(dataset, None) if timed else [Capture()] * len(dataset)
    kinds = {"iso": pl.String, "time": pl.Datetime, "instant": pl.Datetime, "day": pl.Date}
    columns = (
        pl.Series(name, [getattr(own, name) for own in captures], kind)
        for name, kind in kinds.items()
    )
    places = pl.Series("deployment", deployments_of(dataset), pl.String).replace("", None)
    return places.to_frame().with_columns(*columns, row=pl.int_range(pl.len()))


def _outside_deployments(identified: Identifications) -> Identifications:
    """A photo from when its camera was not out shows a wrong clock, or a wrong table."""
    deployments, photos = identified.dataset.cameras.deployments, identified.sightings
    if not deployments or photos is None:
        return identified
    times = photos.select("deployment", "time").drop_nulls().iter_rows()
    outside = [(name, time) for name, time in times if not deployments[name].holds(time)]
    if not outside:
        return identified
    examples = listing(f"{name} ({time:%Y-%m-%d})" for name, time in dict(outside).items())
    return identified.warned(
        f"{len(outside):,} photos are dated outside their deployment: {examples}. They are kept. "
        "Mend the deployment's start and end, or the camera's clock with --clock-offset."
    )


def _independent(identified: Identifications, minutes: float, guessed: bool) -> Identifications:
    """Join each record to the last of its species at its deployment, if that was too recent.

    The joined record has the first one's name, and the answer of the surest.
    """
    answers, taxon = identified.table, identified.model.taxon
    assert taxon
    name: pl.Expr = pl.when(pl.col("rank").is_not_null()).then("answer")
    by_person = is_by_person(answers)
    if guessed:
        best = pl.col(f"best_{taxon.taxonomy.ranks[-1]}")
        species = list(compress(taxon.taxonomy.names[-1], taxon.taxonomy.species))
        name = pl.when(best.is_in(species)).then(best).otherwise(name)
    kind = "deployment", "name"
    gap = pl.col("instant") - pl.col("last").cum_max().shift().over(kind)
    follows = (gap < pl.duration(seconds=60 * minutes)) & pl.col("name").is_not_null()
    own = answers.select(name=name, sure=pl.when(by_person).then(2).otherwise("confidence"))
    runs = (
        record_times(identified)
        .hstack(own)
        .with_row_index("record")
        .sort(*kind, "instant", maintain_order=True)
        .with_columns(run=(~follows.fill_null(False)).cum_sum())
        .with_columns(
            first=pl.col("record").first().over("run"),
            surest=pl.col("record").get(pl.col("sure").fill_null(0).arg_max()).over("run"),
        )
        .sort("record")
    )
    firsts, joined_into = np.unique(runs["first"].to_numpy(), return_inverse=True)
    surest = runs["surest"].to_numpy()[firsts]
    joined = identified.regrouped(surest, joined_into[identified.record_of])
    table = joined.table.with_columns(answers[firsts, :1])
    if "also" in table.columns:  # each of those species has a row of its own now
        table = table.drop("also")
    sampled = None if identified.sampled is None else identified.sampled[firsts]
    joined = replace(joined.with_table(table, np.ones(len(table), bool)), sampled=sampled)
    if untimed := runs.filter(pl.col("instant").is_null(), pl.col("name").is_not_null()).height:
        return joined.warned(f"{untimed:,} records have no time of day, so each stands alone.")
    return joined


def _with_facts(
    identified: Identifications, given: Dataset, options: RecordOptions
) -> Identifications:
    """With the columns `time`, `deployment`, `photos` and `animals`, where there are such facts."""
    dataset, columns = identified.dataset, []
    if identified.sightings is not None:
        times = record_times(identified)
        if times["iso"].count():
            columns.append(times["iso"].alias("time"))
        of_traps = any(sample.mixed for sample in given.samples) and not given.cropped
        stated = dataset.cameras.names or deployment_columns(dataset)
        if stated or options.independence or (of_traps and columns):
            columns.append(times["deployment"])
    joined = bool(options.independence)
    if joined or (given.has_observations and not given.cropped) or _has_clips(dataset):
        columns.append(_frames(identified)["photos"])
    if dataset.cropped and joined:
        columns.append(_frames(identified)["animals"])
    identified = identified.with_columns(pl.DataFrame(columns))
    if "animals" in identified.records[0].collect_schema() and (joined or options.labels):
        identified = identified.with_table(_with_animals(identified))
    return identified


def _has_clips(dataset: Dataset) -> bool:
    return any(sample.second is not None for sample in dataset.samples)


def _frames(identified: Identifications) -> pl.DataFrame:
    """For each record: its `photos`, and the most `animals` in one of them."""
    samples = identified.dataset.samples
    regions = pl.DataFrame(
        {
            "record": identified.record_of,
            "frame": number((own.part, own.image, own.second) for own in samples),
            "found": [own.region.box is not None for own in samples]
            & (presence_in(samples) >= PRESENT),
        }
    )
    frames = regions.group_by("record", "frame").agg(pl.col("found").sum())
    counts = frames.group_by("record").agg(photos=pl.len(), animals=pl.col("found").max())
    return counts.sort("record").cast(pl.Int64)


def _with_animals(identified: Identifications) -> pl.DataFrame:
    """Counted again for the records as they now are. A person may have seen one, or none."""
    table, found = identified.table, pl.lit(_frames(identified)["animals"])
    by_person = is_by_person(table)
    return table.with_columns(
        animals=pl.when(by_person & pl.col("rank").is_not_null())
        .then(found.clip(1))
        .when(by_person & (pl.col("answer") != "unknown"))
        .then(0)
        .when(pl.col("animals").is_not_null())
        .then(found)
    )
