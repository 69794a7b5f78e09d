"""What `--unlabelled` gains with three labelled photos a species, and what it costs."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import keyout
from benchmarks.common import run, show, table
from keyout.api.model import Model

DRAWS = 5
LABELLED = 3
UNSEEN_SPECIES = 7
PROMISED_UNSEEN = 0.1
"""Wrong answers are counted as if this share of the photos showed unseen species."""


def known_species(data: Path) -> None:
    """Birds: three labelled photos a species, and the other seven unlabelled."""
    _compare(data, 0)


def with_unseen_species(data: Path) -> None:
    """The same, but 7 of the 25 species have no label, and all their photos are unlabelled."""
    _compare(data, UNSEEN_SPECIES)


def _compare(data: Path, unseen: int) -> None:
    train, test = table(data, "birds/train.csv"), table(data, "birds/test.csv")
    alone, helped = [], []
    for draw in range(DRAWS):
        labelled, rest = _divided(train, unseen, draw)
        for figures, unlabelled in ((alone, None), (helped, rest.select("image"))):
            model = keyout.train(labelled, unlabelled=unlabelled, find=False)
            figures.append(_figures(model, test, labelled) + _figures(model, rest, labelled))
    rows = [["3 labels", *_cells(alone)], ["and --unlabelled", *_cells(helped)]]
    if not unseen:
        ceiling = _figures(keyout.train(train, find=False), test, train)
        rows.append(["all 10 labelled", *_cells([ceiling + [np.nan] * len(ceiling)])])
    names = "best guess wrong", "answered", "answers wrong", "AUROC"
    show(["", *names, *(f"on the unlabelled: {name}" for name in names)], rows)


def _cells(draws: list[list[float]]) -> list[object]:
    return ["" if np.isnan(mean) else mean for mean in np.mean(draws, axis=0).tolist()]


def _divided(train: pl.DataFrame, unseen: int, draw: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    shuffled = train.sample(fraction=1, shuffle=True, seed=draw)
    known = shuffled["label"].unique(maintain_order=True)[unseen:].to_list()
    chosen = (pl.int_range(pl.len()).over("label") < LABELLED) & pl.col("label").is_in(known)
    return shuffled.filter(chosen), shuffled.filter(~chosen)


def _figures(model: Model, photos: pl.DataFrame, labelled: pl.DataFrame) -> list[float]:
    """The first two are of the known species, and the last tells those from the unseen."""
    answers = model.identify(photos.select("image"))
    known = photos["label"].is_in(labelled["label"].to_list()).to_numpy()
    right = (answers["best_label"] == photos["label"]).to_numpy()
    answered = (answers["answer"] != "unknown").to_numpy()
    weights = np.where(known, (1 - PROMISED_UNSEEN) / known.sum(), 0)
    weights[~known] = PROMISED_UNSEEN / max(np.sum(~known), 1)
    wrong = weights[answered & ~right].sum() / max(weights[answered].sum(), 1e-9)
    auroc = np.nan if known.all() else roc_auc_score(known, answers["known_p"])
    return [1 - right[known].mean(), answered[known].mean(), wrong, auroc]


if __name__ == "__main__":
    run(known_species, with_unseen_species)
