"""Train everything that the labels ask for, and put it together as a model."""

from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np

from keyout.arrays import Floats, rows_of
from keyout.assess.classes import ScoredAnswers
from keyout.assess.findings import Assessed, Findings, no_better_than_guessing
from keyout.assess.traits import flag_figures, number_figures
from keyout.calibration.decision import DecisionParameters
from keyout.calibration.out_of_fold import LONE_PHOTOS, USUAL
from keyout.calibration.promise import replay
from keyout.errors import listing
from keyout.heads.concepts import ConceptHead
from keyout.inputs.labels.details import read_details
from keyout.inputs.labels.targets import Target
from keyout.model.advice import shortfalls
from keyout.model.bundle import FORMAT, Manifest
from keyout.model.file import ModelBundle, short_hashes
from keyout.pipeline.graphs import decision_graph, head_graph
from keyout.pipeline.preparation import TrainingInput
from keyout.pipeline.prompts import EmbeddedPrompts
from keyout.pipeline.traits import train_flags, train_number
from keyout.tasks.classification.training import Trained, train_question
from keyout.tasks.training_set import TrainingSet


@dataclass(frozen=True)
class TrainingResult:
    """A model, with what was learnt about it on the way.

    Attributes:
        predicted: [n, flags + numbers], as each photo was held out.
    """

    parts: ModelBundle
    questions: list[Trained]
    findings: Findings
    predicted: Floats


def fit(training_input: TrainingInput, *, withhold: bool = True) -> TrainingResult:
    """Train on the prepared photos. `withhold` is as for `train_question`."""
    training_set, labels, encoders = (
        training_input.training_set,
        training_input.labels,
        training_input.encoders,
    )
    traits, groups = labels.traits, training_set.grouping.groups
    described = training_input.description
    zero_shot_heads = described.zero_shot_heads if described else {}
    questions = [
        train_question(training_set, t, withhold, zero_shot_heads.get(n))
        for n, t in enumerate(labels.targets)
    ]
    flags = train_flags(training_set, traits) if traits.flags else None
    numbers = [train_number(training_set, name, values) for name, values in traits.numbers.items()]
    findings = Findings(
        [_assessed(trained) for trained in questions],
        flag_figures(flags.flags, flags.labels, flags.held_out, groups) if flags else {},
        {n.number.name: number_figures(n.number, n.values, n.held_out, groups) for n in numbers},
    )
    estimate = findings.summary() | {
        "photos": len(groups),
        "skipped": len(training_input.skipped),
        "specimens": len(np.unique(training_set.grouping.specimens)),
        "grouping": training_set.grouping.description,
    }
    if training_set.columns:
        estimate["context"] = {t.question.taxonomy.ranks[-1]: _context(t) for t in questions}
    if described and 0 in zero_shot_heads and described.wording.question and len(groups):
        estimate["by"] = _by_species(
            labels.targets[0], findings.questions[described.wording.question]
        )
    estimate["warnings"] = _warnings(training_set, questions, estimate) + training_input.warnings
    taxon = next((own for own in labels.targets if not own.taxonomy.is_trait), None)
    details = read_details(training_input.dataset, taxon.taxonomy, taxon.taxa) if taxon else {}
    manifest = Manifest(
        format=FORMAT,
        keyout=version("keyout"),
        encoders=tuple(encoder.spec for encoder in encoders),
        context=training_set.columns,
        questions=tuple(trained.question for trained in questions),
        flags=flags.flags if flags else (),
        numbers=tuple(trained.number for trained in numbers),
        estimate=estimate,
        wording=described.wording if described else None,
        crops=training_input.dataset.cropped,
        details={name: own for name, own in details.items() if name not in traits.names},
    )
    parts = ModelBundle(
        manifest=manifest,
        encoders=encoders,
        head=head_graph(training_set, questions, flags, numbers),
        decision=decision_graph(training_set, questions, len(manifest.flags), len(numbers)),
        parameters=tuple(trained.parameters for trained in questions),
        out_of_fold=tuple(trained.tried.out_of_fold for trained in questions),
        shares=_shares(training_input, described) if described else None,
        photos=np.unique(short_hashes(training_input.digests)[training_set.fitted(groups >= 0)]),
    )
    held_out = [*([flags.held_out] if flags else []), *(number.held_out for number in numbers)]
    return TrainingResult(
        parts, questions, findings, np.column_stack([training_set.vectors[:, :0], *held_out])
    )


def held_out_results(
    trained: Trained, parameters: DecisionParameters, setting: int = USUAL
) -> ScoredAnswers:
    """How the trials of one setting turn out under `parameters`."""
    tried = trained.tried
    rows = tried.out_of_fold.setting == setting
    out_of_fold = rows_of(tried.out_of_fold, rows)
    confidence, known_p, depth = replay(trained.question.taxonomy, out_of_fold, parameters)
    return ScoredAnswers(
        truth=out_of_fold.truth,
        best=out_of_fold.best,
        places=tried.places[rows],
        confidence=confidence,
        depth=depth,
        known_p=known_p,
        fair=tried.validated[rows, None] & (out_of_fold.truth >= 0),
        weight=out_of_fold.weights(trained.question.promise.unseen),
        group=tried.witnesses.group[rows],
        row=tried.witnesses.row[rows],
    )


def _assessed(trained: Trained) -> Assessed:
    several = LONE_PHOTOS in trained.tried.out_of_fold.setting
    by_photo = held_out_results(trained, trained.parameters, LONE_PHOTOS) if several else None
    scored = held_out_results(trained, trained.parameters)
    return Assessed(trained.question, trained.question.promise, scored, by_photo)


def _shares(training_input: TrainingInput, described: EmbeddedPrompts) -> ConceptHead:
    index, training_set = described.wording.question, training_input.training_set
    zero_shot, target = described.zero_shot_heads[index], training_input.labels.targets[index]
    rows = training_set.fitted((target.tips >= 0) & target.taxonomy.named[-1][target.tips])
    if training_set.training.head == "descriptions" or not len(rows):
        return ConceptHead.untrained(zero_shot)
    return ConceptHead.fit(
        zero_shot,
        training_set.vectors[rows],
        target.tips[rows],
        described.species_of(training_input.labels)[rows],
    )


def _by_species(taxon: Target, assessed: Assessed) -> dict[str, Any]:
    """Wild or farmed is judged within a species, so it is reported that way too."""
    species, values = taxon.shown[assessed.scored.row], {}
    for tip in np.unique(species[species >= 0]):
        own = replace(assessed, scored=rows_of(assessed.scored, species == tip), by_photo=None)
        values[taxon.taxonomy.names[-1][tip]] = {"tested": int(np.sum(species == tip))} | Findings(
            [own]
        ).summary()
    return {"column": taxon.taxonomy.ranks[-1], "values": values}


def _context(trained: Trained) -> dict[str, Any]:
    gains = [asdict(gain) for gain in trained.gains]
    return {"fusion": trained.fusion or None, "gains": gains, "importance": trained.importances}


def _warnings(
    training_set: TrainingSet, questions: list[Trained], estimate: dict[str, Any]
) -> list[str]:
    """What the user must know before trusting the model, the gravest first."""
    warnings = [trained.question.caveat for trained in questions if trained.question.caveat]
    if names := no_better_than_guessing(estimate):
        new = training_set.grouping.occasion or "specimen"
        verb = "is" if len(names) == 1 else "are"
        warnings.append(f"{listing(names)} {verb} no better than guessing on a new {new}.")
    for trained in questions:
        question = trained.question
        warnings += shortfalls(
            question, question.promise, trained.tried.out_of_fold, trained.parameters
        )
    return list(dict.fromkeys(warnings))
