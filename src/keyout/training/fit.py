"""Train everything that the labels ask for, and put it together as a model."""

from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from keyout.arrays import Ints, rows_of
from keyout.assess.classes import Scored
from keyout.assess.findings import Assessed, Findings, no_better_than_guessing
from keyout.assess.traits import flag_figures, number_figures
from keyout.data.dataset import Dataset
from keyout.data.labels import Labels
from keyout.decide.answer import Dials
from keyout.decide.promise import replay
from keyout.decide.trials import LONE_PHOTOS, USUAL
from keyout.encoders.encoder import Encoder
from keyout.errors import listing
from keyout.model.advice import shortfalls
from keyout.model.manifest import FORMAT, Manifest
from keyout.model.parts import Parts
from keyout.training.graphs import decision_graph, head_graph
from keyout.training.material import Material
from keyout.training.questions import Trained, train_question
from keyout.training.traits import train_flags, train_number


@dataclass(frozen=True)
class Fitted:
    """A model, with what was learnt about it on the way."""

    parts: Parts
    questions: list[Trained]
    findings: Findings


@dataclass(frozen=True)
class TrainingRun:
    """A model with the story of its input, for the report.

    Attributes:
        notes: How the input was understood.
        changes: What was merged, moved or found to conflict.
        skipped: Each unreadable photo, and why.
    """

    dataset: Dataset
    fitted: Fitted
    notes: list[str]
    changes: list[str]
    skipped: list[tuple[str, str]]


def fit(
    material: Material, labels: Labels, encoders: tuple[Encoder, ...], photos: Ints, skipped: int
) -> Fitted:
    """Train on the `material`. `photos` are its short hashes; `skipped` more were unreadable."""
    traits, groups = labels.traits, material.grouping.groups
    questions = [train_question(material, target) for target in labels.targets]
    flags = train_flags(material, traits) if traits.flags else None
    numbers = [train_number(material, name, values) for name, values in traits.numbers.items()]
    findings = Findings(
        [_assessed(trained) for trained in questions],
        flag_figures(flags.flags, flags.labels, flags.held_out, groups) if flags else {},
        {n.number.name: number_figures(n.number, n.values, n.held_out, groups) for n in numbers},
    )
    estimate = findings.summary() | {
        "photos": len(groups),
        "skipped": skipped,
        "specimens": len(np.unique(material.grouping.specimens)),
        "grouping": material.grouping.description,
    }
    if material.columns:
        estimate["context"] = {t.question.taxonomy.ranks[-1]: _context(t) for t in questions}
    estimate["warnings"] = _warnings(material, questions, estimate)
    manifest = Manifest(
        format=FORMAT,
        keyout=version("keyout"),
        encoders=tuple(encoder.spec for encoder in encoders),
        context=material.columns,
        questions=tuple(trained.question for trained in questions),
        flags=flags.flags if flags else (),
        numbers=tuple(trained.number for trained in numbers),
        estimate=estimate,
    )
    parts = Parts(
        manifest=manifest,
        encoders=encoders,
        head=head_graph(material, questions, flags, numbers),
        decision=decision_graph(material, questions, len(manifest.flags), len(numbers)),
        dials=tuple(trained.dials for trained in questions),
        trials=tuple(trained.tried.trials for trained in questions),
        photos=np.unique(photos),
    )
    return Fitted(parts, questions, findings)


def held_out_results(trained: Trained, dials: Dials, setting: int = USUAL) -> Scored:
    """How the trials of one setting turn out under `dials`."""
    tried = trained.tried
    rows = tried.trials.setting == setting
    trials = rows_of(tried.trials, rows)
    confidence, known_p, depth = replay(trained.question.taxonomy, trials, dials)
    return Scored(
        truth=trials.truth,
        best=trials.best,
        places=tried.places[rows],
        confidence=confidence,
        depth=depth,
        known_p=known_p,
        fair=tried.validated[rows, None] & (trials.truth >= 0),
        weight=trials.weights(trained.question.promise.unseen),
        group=tried.witnesses.group[rows],
        row=tried.witnesses.row[rows],
    )


def _assessed(trained: Trained) -> Assessed:
    several = LONE_PHOTOS in trained.tried.trials.setting
    by_photo = held_out_results(trained, trained.dials, LONE_PHOTOS) if several else None
    scored = held_out_results(trained, trained.dials)
    return Assessed(trained.question, trained.question.promise, scored, by_photo)


def _context(trained: Trained) -> dict[str, Any]:
    gains = [asdict(gain) for gain in trained.gains]
    return {"fusion": trained.fusion or None, "gains": gains, "importance": trained.importances}


def _warnings(material: Material, questions: list[Trained], estimate: dict[str, Any]) -> list[str]:
    """What the user must know before trusting the model, the gravest first."""
    warnings = [trained.question.caveat for trained in questions if trained.question.caveat]
    if names := no_better_than_guessing(estimate):
        new = material.grouping.occasion or "specimen"
        verb = "is" if len(names) == 1 else "are"
        warnings.append(f"{listing(names)} {verb} no better than guessing on a new {new}.")
    for trained in questions:
        question = trained.question
        warnings += shortfalls(question, question.promise, trained.tried.trials, trained.dials)
    return list(dict.fromkeys(warnings))
