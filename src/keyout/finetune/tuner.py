"""Tune each backbone, and keep the result only if it does better than the frozen one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from keyout.arrays import Floats, Ints, unit
from keyout.assess.metrics import mean_average_precision
from keyout.encoders.encoder import Encoder, EncoderRequest
from keyout.errors import KeyoutError
from keyout.finetune.device import Device
from keyout.finetune.plan import Plan
from keyout.finetune.run import TunedNetwork, TuningPhotos, TuningRun
from keyout.finetune.targets import Targets
from keyout.heads.classifier import Classifier, HeadSettings
from keyout.heads.neural import fit_flags
from keyout.heads.numbers import fit_regression
from keyout.inputs.labels.targets import Labels
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.media.sources import Source
from keyout.options import FinetuneOptions, MethodOptions
from keyout.progress import say


@dataclass(frozen=True)
class TuningSet:
    """Which of the photos to learn from, and which to stop early on."""

    sources: Sequence[Source]
    digests: Sequence[bytes]
    labels: Labels
    training_rows: Ints
    validation_rows: Ints


@dataclass(frozen=True)
class TuningResult:
    """The new encoders, or none if the frozen ones are kept; and the figures for the report."""

    encoders: tuple[Encoder, ...]
    figures: dict[str, Any]


def tune(
    requests: Sequence[EncoderRequest],
    data: TuningSet,
    tuning: FinetuneOptions,
    method: MethodOptions,
    seed: int,
) -> TuningResult:
    """Fine-tune. The same call after a crash carries on from the last checkpoint."""
    if len(data.training_rows) < 2 or not len(data.validation_rows):
        raise KeyoutError(
            "There are too few independent specimens to tune on some, stop on others and calibrate "
            "on the rest. Add specimens, or leave out --finetune."
        )
    rows = np.concatenate([data.training_rows, data.validation_rows])
    device = Device(exact=method.precision == "fp32")
    photos = TuningPhotos([data.sources[row] for row in rows], [data.digests[row] for row in rows])
    every = Targets.of(data.labels, rows)
    say(
        f"Fine-tuning on {len(data.training_rows):,} photos, "
        f"with {len(data.validation_rows):,} for validation, "
        f"on the {'GPU' if device.is_gpu else 'processor'}."
    )
    networks: list[TunedNetwork] = []
    curves = []
    for request in requests:
        with TuningRun(request, photos, tuning, device) as run:
            for targets in every.one_each() if tuning.networks == "each" else [every]:
                sizes = {
                    "training_count": len(data.training_rows),
                    "validation_count": len(data.validation_rows),
                }
                flags, gpu = bool(targets.flags.size), device.is_gpu
                plan = Plan.of(
                    request.backbone, tuning, method, seed, **sizes, flags=flags, gpu=gpu
                )
                networks.append(run.tune(targets, plan))
                epochs = [asdict(epoch) for epoch in networks[-1].history]
                name = _name(request, targets, tuning)
                curves.append({"name": name, "epochs": epochs})
    before, after = (
        _validation_score(unit(np.hstack(parts)), data, every, method, seed)
        for parts in zip(*((network.frozen, network.tuned) for network in networks), strict=True)
    )
    kept = after > before or not tuning.fall_back
    prediction = (
        f"On the validation photos, fine-tuning scores {after:.1%} against {before:.1%} frozen, "
        f"{'but' if kept and after <= before else 'so'} "
        f"the {'tuned' if kept else 'frozen'} backbone is kept."
    )
    say(prediction)
    figures = {
        "kept": kept,
        "frozen": before,
        "tuned": after,
        "verdict": prediction,
        "curves": curves,
    }
    return TuningResult(tuple(network.compile() for network in networks if kept), figures)


def _name(request: EncoderRequest, targets: Targets, tuning: FinetuneOptions) -> str:
    """What to call a network in the report. A folder's path is the user's own business."""
    name = request.backbone.replace("\\", "/").rstrip("/").rpartition("/")[2]
    return (
        f"{name} for {next(iter(targets.names), 'traits')}" if tuning.networks == "each" else name
    )


def _validation_score(
    vectors: Floats, data: TuningSet, targets: Targets, method: MethodOptions, seed: int
) -> float:
    """How heads that are fitted afresh do on the validation photos, as the model's will be.

    It is the mean of each question's accuracy, the flags' mean average precision, and the share of
    each number's variance that is explained.
    """
    cut = len(data.training_rows)
    training, validation, scores = vectors[:cut], vectors[cut:], []
    for target in data.labels.targets:
        known, truth = target.tips[data.training_rows], target.tips[data.validation_rows]
        given, judged = known != BLANK, truth != BLANK
        if given.any() and judged.any():
            x, head_settings = training[given], HeadSettings(method=method, seed=seed)
            classifier = Classifier.fit(x, x[:, :0], known[given], target.taxonomy, head_settings)
            best = classifier(validation[judged], validation[judged, :0])[0].argmax(axis=1)
            first, last = target.taxonomy.spans[truth[judged]].T
            scores.append(np.mean((first <= best) & (best < last)))
    if np.any(targets.flags[cut:] == 1):
        odds = fit_flags(training, targets.flags[:cut], False, method, seed)(validation)
        scores.append(mean_average_precision(odds, targets.flags[cut:]))
    for values in targets.numbers.T:
        given = np.flatnonzero(~np.isnan(values[:cut]))
        if len(given) > 1 and not np.isnan(values[cut:]).all():
            estimates = fit_regression(training[given], values[given], given, seed)(validation)
            scores.append(1 - np.nanmean((estimates - values[cut:]) ** 2))
    return float(np.mean(scores)) if scores else 0.0
