"""Train everything that the labels ask for, and put it together as a model."""

from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np

from keyout.arrays import Floats, rows_of
from keyout.assess.classes import Scored
from keyout.assess.findings import Assessed, Findings, no_better_than_guessing
from keyout.assess.traits import flag_figures, number_figures
from keyout.data.details import read_details
from keyout.data.labels import Target
from keyout.decide.answer import Dials
from keyout.decide.promise import replay
from keyout.decide.trials import LONE_PHOTOS, USUAL
from keyout.errors import listing
from keyout.heads.shares import Shares
from keyout.model.advice import shortfalls
from keyout.model.manifest import FORMAT, Manifest
from keyout.model.parts import Parts, short_hashes
from keyout.training.describing import Described
from keyout.training.graphs import decision_graph, head_graph
from keyout.training.material import Material
from keyout.training.preparation import Prepared
from keyout.training.questions import Trained, train_question
from keyout.training.traits import train_flags, train_number


@dataclass(frozen=True)
class Fitted:
    """A model, with what was learnt about it on the way.

    Attributes:
        predicted: [n, flags + numbers], as each photo was held out.
    """

    parts: Parts
    questions: list[Trained]
    findings: Findings
    predicted: Floats


def fit(prepared: Prepared, *, withhold: bool = True) -> Fitted:
    """Train on the prepared photos. `withhold` is as for `train_question`."""
    material, labels, encoders = prepared.material, prepared.labels, prepared.encoders
    traits, groups = labels.traits, material.grouping.groups
    described = prepared.description
    guides = described.guides if described else {}
    questions = [
        train_question(material, t, withhold, guides.get(n)) for n, t in enumerate(labels.targets)
    ]
    flags = train_flags(material, traits) if traits.flags else None
    numbers = [train_number(material, name, values) for name, values in traits.numbers.items()]
    findings = Findings(
        [_assessed(trained) for trained in questions],
        flag_figures(flags.flags, flags.labels, flags.held_out, groups) if flags else {},
        {n.number.name: number_figures(n.number, n.values, n.held_out, groups) for n in numbers},
    )
    estimate = findings.summary() | {
        "photos": len(groups),
        "skipped": len(prepared.skipped),
        "specimens": len(np.unique(material.grouping.specimens)),
        "grouping": material.grouping.description,
    }
    if material.columns:
        estimate["context"] = {t.question.taxonomy.ranks[-1]: _context(t) for t in questions}
    if described and 0 in guides and described.wording.question and len(groups):
        estimate["by"] = _by_species(
            labels.targets[0], findings.questions[described.wording.question]
        )
    estimate["warnings"] = _warnings(material, questions, estimate) + prepared.warnings
    taxon = next((own for own in labels.targets if not own.taxonomy.is_trait), None)
    details = read_details(prepared.dataset, taxon.taxonomy, taxon.taxa) if taxon else {}
    manifest = Manifest(
        format=FORMAT,
        keyout=version("keyout"),
        encoders=tuple(encoder.spec for encoder in encoders),
        context=material.columns,
        questions=tuple(trained.question for trained in questions),
        flags=flags.flags if flags else (),
        numbers=tuple(trained.number for trained in numbers),
        estimate=estimate,
        wording=described.wording if described else None,
        crops=prepared.dataset.cropped,
        details={name: own for name, own in details.items() if name not in traits.names},
    )
    parts = Parts(
        manifest=manifest,
        encoders=encoders,
        head=head_graph(material, questions, flags, numbers),
        decision=decision_graph(material, questions, len(manifest.flags), len(numbers)),
        dials=tuple(trained.dials for trained in questions),
        trials=tuple(trained.tried.trials for trained in questions),
        shares=_shares(prepared, described) if described else None,
        photos=np.unique(short_hashes(prepared.digests)[material.fitted(groups >= 0)]),
    )
    held_out = [*([flags.held_out] if flags else []), *(number.held_out for number in numbers)]
    return Fitted(parts, questions, findings, np.column_stack([material.vectors[:, :0], *held_out]))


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


def _shares(prepared: Prepared, described: Described) -> Shares:
    index, material = described.wording.question, prepared.material
    guide, target = described.guides[index], prepared.labels.targets[index]
    rows = material.fitted((target.tips >= 0) & target.taxonomy.named[-1][target.tips])
    if material.training.head == "descriptions" or not len(rows):
        return Shares.untrained(guide)
    return Shares.fit(
        guide,
        material.vectors[rows],
        target.tips[rows],
        described.species_of(prepared.labels)[rows],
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
