"""Do the counts' intervals hold? Surveys are drawn from test photos that were predicted once.

A survey has a lopsided mix of the known species, a tenth of unseen ones, and a fifth of its
observations checked. Its observations are drawn with replacement, as there are few of each species.
The comparison needs `pip install ppi-python`, best in an environment of its own: it installs a
package called `tests`, which hides this project's.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import beta

import keyout
from benchmarks.common import run, show, table
from keyout.api.model import Model
from keyout.arrays import Floats, concatenate, rows_of
from keyout.counting.estimator import Estimator
from keyout.counting.survey import Guesses, HeldOut, Survey
from keyout.inputs.readers import read
from keyout.inputs.taxa.taxonomy import BLANK, UNSEEN
from keyout.options import DeviceOptions, InputOptions, PredictOptions

SURVEYS = 200
UNSEEN_SHARE, CHECKED = 0.1, 0.2
RARE = 0.02
"""A species with less than this share of a survey is rare."""
METHODS = ("Keyout", "Keyout, no sample", "the sample alone", "ppi-python", "best guesses")


def predicted(model: Model, test: pl.DataFrame) -> Survey:
    """Every test observation, with its true label."""
    predictor = model.predictor(PredictOptions(), DeviceOptions())
    taxon, dataset = predictor.taxon, read(test, InputOptions())
    guesses, rows = [], []
    for batch in predictor.score(dataset):
        own = predictor.predict(batch)
        prediction = rows_of(taxon.prediction(own.outputs), own.records.main)
        guesses.append(Guesses.of(prediction, taxon.parameters))
        rows.append(batch.rows[batch.members.argmax(axis=1)])
    truth = taxon.truth(dataset).observations[np.concatenate(rows)]
    held_out = HeldOut.of(taxon.taxonomy, taxon.out_of_fold, taxon.promise.unseen)
    return Survey(taxon.taxonomy, held_out, concatenate(guesses), truth, np.ones(len(truth), bool))


def draw(pool: Survey, size: int, rng: np.random.Generator) -> Survey:
    """A survey whose species have log-normal abundances."""
    species, of, members = np.unique(pool.truth[:, -1], return_inverse=True, return_counts=True)
    shares = rng.lognormal(0, 1.5, len(species)) * (species >= 0)
    shares = np.where(species == UNSEEN, UNSEEN_SHARE, (1 - UNSEEN_SHARE) * shares / shares.sum())
    rows = rng.choice(len(pool), size, p=(shares / members)[of] / shares.sum())
    sampled = np.arange(size) < CHECKED * size
    return replace(
        pool, guesses=rows_of(pool.guesses, rows), truth=pool.truth[rows], sampled=sampled
    )


def estimates(survey: Survey) -> Iterator[Floats]:
    """For each of the `METHODS`, the count, low and high [3, species + 1]."""
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    for sampled in (survey.sampled, np.zeros(len(survey), bool)):
        truth = np.where(sampled[:, None], survey.truth, BLANK)
        counts = Estimator(replace(survey, truth=truth, sampled=sampled)).counts()[-1]
        yield np.vstack([counts.count, counts.low, counts.high])
    classes = np.eye(len(survey.taxonomy.tips) + 1)
    checked = classes[survey.truth[survey.sampled, -1].clip(-1)]
    guessed, seen, rest = classes[survey.guesses.tips[:, 0]], checked.sum(0), ~survey.sampled
    # Jeffreys' interval for the share among the unchecked, which is narrower than the exact one.
    shares = beta.ppf([[0.025], [0.975]], seen + 0.5, len(checked) - seen + 0.5) * [
        seen > 0,
        seen >= 0,
    ]
    margins = (shares - seen / len(checked)) * np.sqrt(rest.mean())
    yield len(survey) * (seen / len(checked) + np.vstack([0 * seen, margins]))
    found = np.zeros((3, len(classes)))
    for own in np.flatnonzero(seen + guessed.sum(axis=0)):
        columns = checked[:, own], guessed[survey.sampled, own], guessed[rest, own]
        tuned = {} if np.ptp(guessed[:, own]) else {"lam": 0}
        limits = ppi_mean_ci(*columns, alpha=0.05, **tuned)
        found[:, own] = np.ravel([ppi_mean_pointestimate(*columns, **tuned), *limits])
    yield (len(survey) * found).clip(0)
    yield np.vstack([guessed.sum(axis=0)] * 3)


def report(pools: list[Survey], size: int, seed: int = 2) -> None:
    """Errors and widths are means over the species that a survey holds and the unseen ones' row."""
    rng, results, truths, lacked = np.random.default_rng(seed), [], [], []
    for number in range(SURVEYS):
        survey = draw(pools[number % len(pools)], size, rng)
        truth = np.bincount(survey.truth[:, -1] + 2, minlength=len(survey.taxonomy.tips) + 2)
        truth = np.append(truth[2:], truth[0])
        results.append(np.stack(list(estimates(survey)))[:, :, truth > 0])
        truths.append(truth[truth > 0])
        lacked.append((np.arange(len(truth)) == len(truth) - 1)[truth > 0])
    truth, unseen = np.concatenate(truths), np.concatenate(lacked)
    count, low, high = np.concatenate(results, axis=2).swapaxes(0, 1)
    holds, rare = (low <= truth + 1e-6) & (truth <= high + 1e-6), truth < RARE * size
    error, width = abs(count - truth).mean(axis=1), (high - low).mean(axis=1)
    alone = METHODS.index("the sample alone")
    header = "method", "holds: rare", "common", "unseen", "mean error", "mean width"
    show(
        header,
        (
            [
                name,
                *(holds[n, own].mean() for own in (rare & ~unseen, ~rare & ~unseen, unseen)),
                *(f"{own[n]:.1f} ({own[n] / own[alone]:.2f})" for own in (error, width)),
            ]
            for n, name in enumerate(METHODS)
        ),
    )


def fish_pool(data: Path, seed: int) -> Survey:
    """Trained on 60% of the videos, with one species withheld."""
    photos, rng = table(data, "fish-ladder/labels.csv"), np.random.default_rng(seed)
    videos, names = (sorted(set(photos[column])) for column in ("video", "species"))
    taught = pl.col("video").is_in(rng.permutation(videos)[: len(videos) * 6 // 10].tolist())
    train = photos.filter(taught, pl.col("species") != names[seed % len(names)])
    test = photos.join(train, "video", how="anti")
    return predicted(keyout.train(train, group="video", seed=seed), test)


def bird_pool(data: Path, seed: int) -> Survey:
    """With five of the 25 species withheld."""
    train, test = table(data, "birds/train.csv"), table(data, "birds/test.csv")
    names = np.random.default_rng(seed).permutation(sorted(set(train["label"])))
    withheld = pl.col("label").is_in(names[:5].tolist())
    model = keyout.train(train.filter(~withheld), seed=seed)
    return predicted(model, pl.concat([test, train.filter(withheld)]))


def reef_pool(data: Path, seed: int) -> Survey:
    """The set has unseen species of its own."""
    train, *test = (table(data, f"reef-fish/{own}.csv") for own in ("train", "test", "unseen"))
    return predicted(keyout.train(train, seed=seed), pl.concat(test))


def fish_ladder(data: Path) -> None:
    """Fish ladder: surveys of 300, from seven models that each lack another species"""
    report([fish_pool(data, seed) for seed in range(7)], 300)


def birds(data: Path) -> None:
    """Birds: surveys of 500, from four models"""
    report([bird_pool(data, seed) for seed in range(4)], 500)


def reef_fish(data: Path) -> None:
    """Reef fish: surveys of 2,000"""
    report([reef_pool(data, 0)], 2000)


def million(data: Path) -> None:
    """Processor time for a million observations of birds, once they are identified"""
    survey = draw(bird_pool(data, 0), 1_000_000, np.random.default_rng(0))
    sampled = np.arange(len(survey)) < 2000
    survey = replace(survey, truth=np.where(sampled[:, None], survey.truth, BLANK), sampled=sampled)
    start = time.process_time()
    Estimator(survey).counts(np.arange(len(survey)) % 500)
    print(f"{time.process_time() - start:.1f} s, in all and for 500 groups")


if __name__ == "__main__":
    run(fish_ladder, birds, reef_fish, million)
