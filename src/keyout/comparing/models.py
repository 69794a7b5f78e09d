"""What several models' results on the same photos say together."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from keyout.calibration.out_of_fold import Use
from keyout.comparing.league import jackknife
from keyout.errors import KeyoutError
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.pipeline.evaluation import Evaluation
from keyout.tasks.classification.task import Classification


def changes(before: Evaluation, after: Evaluation) -> dict[str, Any]:
    """How the deepest rank's accuracy changed, on the photos that neither was trained on."""
    old, new = _hits(before), _hits(after)
    rows = sorted(row for row in old.keys() & new.keys() if old[row][0] == new[row][0])
    if not rows:
        return {"tested": 0, "worse": []}
    tallies: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    for row in rows:
        for index, count in enumerate((1, old[row][1], new[row][1])):
            tallies[old[row][0]][index] += count
    gains = np.array([int(new[row][1]) - int(old[row][1]) for row in rows])

    def gain(some: Any) -> float:
        return float(gains[some].mean()) if len(some) else np.nan

    change, low, high = jackknife(gain, after.grouping.groups[rows])
    worse = [
        {"name": name, "tested": tested, "right_before": was, "right_after": now}
        for name, (tested, was, now) in sorted(tallies.items(), key=lambda t: t[1][2] - t[1][1])
        if now < was
    ]
    return {"tested": len(rows), "change": change, "interval": [low, high], "worse": worse}


def ensemble_figures(
    results: Mapping[str, dict[str, Any]], deepest: Mapping[str, str]
) -> dict[str, Any]:
    """The figures when each model answers for its own `deepest` rank alone."""
    owners: dict[str, str] = {}
    for name, rank in deepest.items():
        if owners.setdefault(rank, name) != name:
            raise KeyoutError(
                f"{owners[rank]} and {name} both end at the rank {rank}. An ensemble takes one "
                "model a rank: train each with its own --ranks."
            )
    ranks = {r: results[n]["ranks"][r] for r, n in owners.items() if r in results[n]["ranks"]}
    ranks = dict(sorted(ranks.items(), key=lambda item: item[1]["taxa"]))
    accuracy = {rank: own["accuracy"] for rank, own in ranks.items()}
    tested = [share for share in accuracy.values() if share is not None]
    total = float(np.mean(tested)) if tested else None
    return {"accuracy": accuracy, "total_accuracy": total, "ranks": ranks, "warnings": []}


def _hits(evaluation: Evaluation) -> dict[int, tuple[str, bool]]:
    """For each labelled observation's row: its name, and whether the best guess was right."""
    first, cases = evaluation.results[0], evaluation.cases
    if not isinstance(first.task, Classification):
        return {}
    truth, best = first.scored.truth[:, -1], first.scored.best[:, -1]
    used = (cases.use == Use.USUAL) & (truth != BLANK)
    pairs = zip(cases.row[used].tolist(), (truth == best)[used].tolist(), strict=True)
    return {row: (first.truth.lineages[row][-1], right) for row, right in pairs}
