"""Count a run's records: in all, and by site, time or any column."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from keyout.arrays import Ints, rows_of
from keyout.counting.estimator import Counts, Estimator
from keyout.counting.survey import CERTAIN, HeldOut, Survey
from keyout.errors import KeyoutError
from keyout.inputs.dataset import Dataset
from keyout.inputs.deployments import deployment_columns, trap_days
from keyout.inputs.sample import BLANK_FRAME
from keyout.inputs.tables.sheets import heading
from keyout.inputs.taxa.lineages import deepest
from keyout.inputs.taxa.names import is_outside
from keyout.inputs.taxa.taxonomy import BLANK, UNSEEN, Taxonomy
from keyout.pipeline.answers import NO_ANIMAL
from keyout.pipeline.identification import Identifications
from keyout.pipeline.person_labels import is_by_person
from keyout.pipeline.records import record_times, require_times
from keyout.tasks.taxon import Taxon

PERIODS = {
    "day": pl.col("day").dt.strftime("%Y-%m-%d"),
    "week": pl.col("day").dt.strftime("%G-W%V"),
    "month": pl.col("day").dt.strftime("%Y-%m"),
}
HOUR, DEPLOYMENT = "hour", "deployment"
_RESULTS = "taxon", "rank", "count", "low", "high", "labelled"
_DETECTED = 3.0
"""The log-odds that a detector is right about an empty frame, a person or a vehicle: 95%."""


def check_grouping(dataset: Dataset, by: Sequence[str]) -> None:
    """Refuse, before the long part, a name that there is nothing to count by."""
    for name in by:
        if name in _RESULTS:
            raise KeyoutError(f"The counts have a column {name!r} already. Leave it out of --by.")
        if name == DEPLOYMENT or dataset.sheet.has(name) or _of_deployments(dataset, name):
            continue
        if name in (*PERIODS, HOUR):
            require_times(dataset, f"--by {name}")
        else:
            raise KeyoutError(
                f"Can't count by {name!r}. Choose among {', '.join(_choices(dataset))}."
            )


class Counter:
    """The counts of one run.

    Attributes:
        survey: Its records, but for those that no one could look at.
        times: Each one's row of `record_times`.
    """

    def __init__(self, identified: Identifications, taxon: Taxon, all_sampled: bool) -> None:
        answers = identified.table
        counted = np.flatnonzero(answers["answer"].is_not_null())
        if not len(counted):
            raise KeyoutError(f"No photo could be read: {answers['problem'][0]}.")
        survey = _survey(identified, answers, taxon, all_sampled)
        self.survey = replace(
            survey,
            guesses=rows_of(survey.guesses, counted),
            truth=survey.truth[counted],
            sampled=survey.sampled[counted],
        )
        self.times, self.dataset = record_times(identified)[counted], identified.dataset
        self.estimator = Estimator(self.survey)

    @property
    def has_deployments(self) -> bool:
        """Whether the deployments are more than a guess from the folders of plain photos."""
        return bool(
            self.dataset.cameras or deployment_columns(self.dataset) or self.times["day"].count()
        )

    def table(self, by: Sequence[str] = ()) -> pl.DataFrame:
        """The `by` columns, then `taxon`, `rank`, `count`, `low`, `high` and `labelled`.

        With deployments there are rates too, and rows of zeros where a camera saw nothing.
        """
        keys = pl.DataFrame([self._column(name) for name in by] or {"all": [0] * len(self.survey)})
        groups = keys.unique().sort(pl.all(), nulls_last=True)
        numbered = keys.join(
            groups.with_row_index("#"), keys.columns, nulls_equal=True, maintain_order="left"
        )
        counts = self.estimator.counts(numbered["#"].to_numpy().astype(np.int64))
        table = pl.concat(self._rows(counts)).sort("#", maintain_order=True)
        table = groups[table["#"]].hstack(table.drop("#"))
        if (effort := self._effort(by)) is not None:
            table = _with_rates(table, effort, keys.columns)
        return table if by else table.drop("all")

    def _rows(self, counts: list[Counts]) -> Iterator[pl.DataFrame]:
        taxonomy = self.survey.taxonomy
        for depth, own in enumerate(counts):
            names = pl.DataFrame(
                list(_names(taxonomy, depth)), {"taxon": pl.String, "rank": pl.String}, orient="row"
            )
            groups, taxa = np.indices(own.count.shape).reshape(2, -1)
            figures = {"count": own.count.round(1), "low": own.low, "high": own.high}
            figures |= {"labelled": own.seen, "#": groups}
            table = names[taxa].hstack(pl.DataFrame({n: v.ravel() for n, v in figures.items()}))
            yield table.drop_nulls("taxon")

    def _column(self, name: str) -> pl.Series:
        """[records]: the value of a `by` column, which for a record is its first photo's."""
        dataset, times = self.dataset, self.times
        if name != DEPLOYMENT and dataset.sheet.has(name) and not self._is_period(name):
            return dataset.column(name, "by").gather(times["row"]).replace("", None).alias(name)
        return times.select(self._derived(name)).to_series()

    def _is_period(self, name: str) -> bool:
        """A column `day` or `month` that is part of a date stands for less than the date does."""
        return name in PERIODS and self.times["day"].count() > 0

    def _derived(self, name: str) -> pl.Expr:
        """A column from the `deployment`, the `day` and the `time`."""
        if values := _of_deployments(self.dataset, name):
            return pl.col(DEPLOYMENT).replace_strict(values).replace("", None).alias(name)
        if name == HOUR:
            return pl.col("time").dt.hour().alias(name)
        return PERIODS.get(name, pl.col(DEPLOYMENT)).alias(name)

    def _effort(self, by: Sequence[str]) -> pl.DataFrame | None:
        """The `trap_days` of each group, if its columns are of the camera or of the date alone."""
        deployments = self.dataset.cameras.deployments
        if not deployments or HOUR in by:
            return None
        days = trap_days(deployments).with_columns(all=pl.lit(0, pl.Int64))
        columns = []
        for name in by:
            if name == DEPLOYMENT or self._is_period(name) or not self.dataset.sheet.has(name):
                columns.append(self._derived(name))
                continue
            pairs = pl.DataFrame([self.times[DEPLOYMENT], self._column(name)]).unique()
            values = (_of_deployments(self.dataset, name) or {}) | dict(pairs.iter_rows())
            if pairs[DEPLOYMENT].is_duplicated().any():
                return None
            columns.append(pl.col(DEPLOYMENT).replace_strict(values, default=None).alias(name))
        return days.group_by(columns or "all").agg(trap_days=pl.col("days").sum())


def _with_rates(table: pl.DataFrame, effort: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    taxa = table.select("taxon", "rank").unique(maintain_order=True)
    quiet = effort.select(keys).join(table, keys, "anti", nulls_equal=True).join(taxa, how="cross")
    table = pl.concat([table, quiet], how="diagonal")
    table = table.with_columns(pl.col(_RESULTS[2:]).fill_null(0))
    table = table.join(effort, keys, "left", nulls_equal=True, maintain_order="left")
    days = pl.when(pl.col("trap_days") > 0).then("trap_days")
    rates = {"rate": "count", "rate_low": "low", "rate_high": "high"}
    return table.with_columns(
        pl.col("trap_days").round(2),
        **{rate: (100 * pl.col(count) / days).round(3) for rate, count in rates.items()},
    ).sort(keys, nulls_last=True, maintain_order=True)


def _of_deployments(dataset: Dataset, name: str) -> dict[str, str]:
    """Each deployment's value in a column of their table; empty if it has no such column."""
    return {
        deployment: value
        for deployment, own in dataset.cameras.deployments.items()
        for column, value in own.cells.items()
        if heading(column) == heading(name) and name != DEPLOYMENT
    }


def _choices(dataset: Dataset) -> list[str]:
    tables = (column for own in dataset.cameras.deployments.values() for column in own.cells)
    return list(dict.fromkeys([DEPLOYMENT, *PERIODS, HOUR, *dataset.cells.columns, *tables]))


def _names(taxonomy: Taxonomy, depth: int) -> Iterator[tuple[str | None, str | None]]:
    """The `taxon` and `rank` of each column of a rank's counts. Those with no name get no row."""
    rank = taxonomy.ranks[depth]
    for name, tip in zip(taxonomy.names[depth], taxonomy.bounds[depth][:-1], strict=True):
        if is_outside(name):
            yield name, None
        elif name or taxonomy.outside[tip]:
            yield name or None, rank
        else:  # the model learnt these from labels that stop higher up
            yield f"unnamed {deepest(taxonomy.tips[tip][:depth]) or rank}", rank
    yield f"other {'species' if rank == 'label' else rank}", rank


def _survey(
    identified: Identifications, answers: pl.DataFrame, taxon: Taxon, all_sampled: bool
) -> Survey:
    by_person = answers.with_columns(mine=is_by_person(answers))["mine"].to_numpy()
    own = answers if identified.overruled is None else identified.overruled
    empty = pl.when(pl.col("note") == NO_ANIMAL).then(pl.lit(BLANK_FRAME))
    said = own.select(empty.otherwise("answer")).to_series()
    names = pl.concat([said, answers["answer"]]).drop_nulls().unique()
    taxonomy = _with_outside(taxon.taxonomy, names)
    moved = taxonomy.tips_of(taxon.taxonomy.tips)
    held_out = HeldOut.of(taxon.taxonomy, taxon.out_of_fold, taxon.promise.unseen)
    guesses = replace(identified.guesses, tips=moved[identified.guesses.tips])
    # The sample can correct a detector only if its word is the guess, for labelled records too.
    detected = _outside_tips(taxonomy, said)
    by_detector = (detected != BLANK) & (detected != guesses.tips[:, 0])
    guesses.tips[by_detector, 0] = detected[by_detector]
    guesses = replace(
        guesses,
        right=np.where(by_detector, _DETECTED, guesses.right),
        known=np.where(by_detector, CERTAIN, guesses.known),
    )
    truth = np.where(by_person[:, None], _truth(answers, taxonomy), BLANK)
    # The model has seen the label of what it was trained on, so that shows none of its errors.
    sampled = by_person & (np.bincount(identified.record_of, identified.trained_on) == 0)
    if identified.sampled is not None and not all_sampled:
        sampled &= identified.sampled
    return Survey(taxonomy, held_out.among(moved, len(taxonomy.tips)), guesses, truth, sampled)


def _with_outside(taxonomy: Taxonomy, names: Iterable[str]) -> Taxonomy:
    """With those of the `names` that are blank, human or vehicle, if the model lacks them."""
    learnt = {_plain(taxonomy.tips[tip][-1]) for tip in np.flatnonzero(taxonomy.outside)}
    new = {_plain(name) for name in names if is_outside(name)} - learnt
    above = [""] * (len(taxonomy.ranks) - 1)
    return Taxonomy.of(taxonomy.ranks, [*taxonomy.tips, *((*above, name) for name in new)])


def _outside_tips(taxonomy: Taxonomy, names: pl.Series) -> Ints:
    """[n]: the tip of each name that is blank, human or vehicle, and `BLANK` for the others."""
    tips = {_plain(taxonomy.tips[tip][-1]): int(tip) for tip in np.flatnonzero(taxonomy.outside)}
    found = {name: tips.get(_plain(name), BLANK) for name in names.drop_nulls().unique()}
    return names.replace_strict(found, default=BLANK, return_dtype=pl.Int64).to_numpy()


def _plain(name: str) -> str:
    return BLANK_FRAME if name.casefold() == "empty" else name.casefold()


def _truth(answers: pl.DataFrame, taxonomy: Taxonomy) -> Ints:
    """[records, ranks]: the names in the answers. Above a label, no rank is left in doubt."""
    columns = []
    for rank, names in zip(taxonomy.ranks, taxonomy.names, strict=True):
        numbers = {name: number for number, name in enumerate(names)} | {"": BLANK}
        given = answers[f"best_{rank}"].fill_null("")
        columns.append(given.replace_strict(numbers, default=UNSEEN, return_dtype=pl.Int64))
    truth, outside = np.column_stack(columns), _outside_tips(taxonomy, answers["answer"])
    truth[outside != BLANK, -1] = outside[outside != BLANK]
    for depth in reversed(range(len(columns) - 1)):
        child = truth[:, depth + 1]
        parents = taxonomy.taxa[taxonomy.bounds[depth + 1][child.clip(0)], depth]
        unplaced = (child == UNSEEN) & (truth[:, depth] == BLANK)
        truth[:, depth] = np.where(child >= 0, parents, np.where(unplaced, UNSEEN, truth[:, depth]))
    return truth
