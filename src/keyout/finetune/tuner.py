"""Tune each backbone, and keep the result only if it does better than the frozen one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from keyout.arrays import Floats, Ints, unit
from keyout.assess.metrics import mean_average_precision
from keyout.data.labels import Labels
from keyout.data.sources import Source
from keyout.data.taxonomy import BLANK
from keyout.encoders.encoder import Encoder, EncoderRequest
from keyout.errors import KeyoutError
from keyout.finetune.device import Device
from keyout.finetune.lessons import Lessons
from keyout.finetune.plan import Plan
from keyout.finetune.workshop import Network, Photos, Workshop
from keyout.heads.classifier import Classifier, Recipe
from keyout.heads.neural import fit_flags
from keyout.heads.numbers import fit_regression
from keyout.options import Method, Tuning
from keyout.progress import say


@dataclass(frozen=True)
class Assignment:
    """Which of the photos to learn from, and which to stop early on."""

    sources: Sequence[Source]
    digests: Sequence[bytes]
    labels: Labels
    taught: Ints
    held: Ints


@dataclass(frozen=True)
class Tuned:
    """The new encoders, or none if the frozen ones are kept; and the figures for the report."""

    encoders: tuple[Encoder, ...]
    figures: dict[str, Any]


def tune(
    requests: Sequence[EncoderRequest], work: Assignment, tuning: Tuning, method: Method, seed: int
) -> Tuned:
    """Fine-tune. The same call after a crash carries on from the last checkpoint."""
    if len(work.taught) < 2 or not len(work.held):
        raise KeyoutError(
            "There are too few independent specimens to tune on some, stop on others and calibrate "
            "on the rest. Add specimens, or leave out --finetune."
        )
    rows = np.concatenate([work.taught, work.held])
    device = Device(exact=method.precision == "fp32")
    photos = Photos([work.sources[row] for row in rows], [work.digests[row] for row in rows])
    every = Lessons.of(work.labels, rows)
    say(
        f"Fine-tuning on {len(work.taught):,} photos, with {len(work.held):,} for validation, "
        f"on the {'GPU' if device.is_gpu else 'processor'}."
    )
    networks: list[Network] = []
    curves = []
    for request in requests:
        with Workshop(request, photos, tuning, device) as workshop:
            for lessons in every.one_each() if tuning.networks == "each" else [every]:
                sizes = {"taught": len(work.taught), "held": len(work.held)}
                flags, gpu = bool(lessons.flags.size), device.is_gpu
                plan = Plan.of(
                    request.backbone, tuning, method, seed, **sizes, flags=flags, gpu=gpu
                )
                networks.append(workshop.tune(lessons, plan)[0])
                epochs = [asdict(epoch) for epoch in networks[-1].history]
                name = _name(request, lessons, tuning)
                curves.append({"name": name, "epochs": epochs})
    before, after = (
        _merit(unit(np.hstack(parts)), work, every, method, seed)
        for parts in zip(*((network.frozen, network.tuned) for network in networks), strict=True)
    )
    kept = after > before or not tuning.fall_back
    verdict = (
        f"On the validation photos, fine-tuning scores {after:.1%} against {before:.1%} frozen, "
        f"{'but' if kept and after <= before else 'so'} "
        f"the {'tuned' if kept else 'frozen'} backbone is kept."
    )
    say(verdict)
    figures = {"kept": kept, "frozen": before, "tuned": after, "verdict": verdict, "curves": curves}
    return Tuned(tuple(network.compile() for network in networks if kept), figures)


def _name(request: EncoderRequest, lessons: Lessons, tuning: Tuning) -> str:
    """What to call a network in the report. A folder's path is the user's own business."""
    name = request.backbone.replace("\\", "/").rstrip("/").rpartition("/")[2]
    return (
        f"{name} for {next(iter(lessons.names), 'traits')}" if tuning.networks == "each" else name
    )


def _merit(vectors: Floats, work: Assignment, lessons: Lessons, method: Method, seed: int) -> float:
    """How heads that are fitted afresh do on the validation photos, as the model's will be.

    It is the mean of each question's accuracy, the flags' mean average precision, and the share of
    each number's variance that is explained.
    """
    cut = len(work.taught)
    taught, held, merits = vectors[:cut], vectors[cut:], []
    for target in work.labels.targets:
        known, truth = target.tips[work.taught], target.tips[work.held]
        given, judged = known != BLANK, truth != BLANK
        if given.any() and judged.any():
            x, recipe = taught[given], Recipe(method=method, seed=seed)
            classifier = Classifier.fit(x, x[:, :0], known[given], target.taxonomy, recipe)
            best = classifier(held[judged], held[judged, :0])[0].argmax(axis=1)
            first, last = target.taxonomy.spans[truth[judged]].T
            merits.append(np.mean((first <= best) & (best < last)))
    if np.any(lessons.flags[cut:] == 1):
        odds = fit_flags(taught, lessons.flags[:cut], False, method, seed)(held)
        merits.append(mean_average_precision(odds, lessons.flags[cut:]))
    for values in lessons.numbers.T:
        given = np.flatnonzero(~np.isnan(values[:cut]))
        if len(given) > 1 and not np.isnan(values[cut:]).all():
            estimates = fit_regression(taught[given], values[given], given, seed)(held)
            merits.append(1 - np.nanmean((estimates - values[cut:]) ** 2))
    return float(np.mean(merits)) if merits else 0.0
