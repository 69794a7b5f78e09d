"""Run several methods on the same folds."""

import io
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from itertools import product
from typing import Any

import numpy as np

from keyout.comparing.league import MethodResult
from keyout.encoders.cache import EmbeddingCache, cache_key
from keyout.encoders.encoder import Encoder
from keyout.encoders.store import encoder_key, get_encoder
from keyout.errors import KeyoutError
from keyout.inputs.splits.folds import Fold
from keyout.media.drawings import probe_photos
from keyout.options import (
    FROM_SCRATCH,
    DeviceOptions,
    FinetuneOptions,
    InputOptions,
    field_names,
    split_names,
)
from keyout.pipeline.preparation import TrainingInput, TrainSettings
from keyout.pipeline.training import fit

_SHARED = field_names(InputOptions) | field_names(DeviceOptions)
_SHARED |= {"traits", "context", "corrections", "find", "seed", "folds"}
"""What every candidate must agree on, to be judged on the same photos."""
_MOST_CANDIDATES = 500


@dataclass(frozen=True)
class Candidate:
    """One point of the grid, named after the settings in which the grid varies."""

    name: str
    settings: TrainSettings


def expand(options: dict[str, Any]) -> list[Candidate]:
    """Every combination of the options that are lists. `a+b` joins two backbones."""
    axes: dict[str, Sequence[Any]] = {}
    for name, value in options.items():
        if name in ("backbone", "head", "loss", "preset"):
            value = split_names(value)
        axes[name] = value if isinstance(value, list | tuple) and name not in _SHARED else [value]
    if np.prod([len(values) for values in axes.values()], dtype=float) > _MOST_CANDIDATES:
        raise KeyoutError(f"The grid has over {_MOST_CANDIDATES} combinations. Leave some out.")
    candidates = {}
    for values in product(*(own or [None] for own in axes.values())):
        chosen = dict(zip(axes, values, strict=True))
        if not chosen.get("finetune"):
            chosen = {n: v for n, v in chosen.items() if n not in field_names(FinetuneOptions)}
        name = ", ".join(_say(n, v) for n, v in chosen.items() if len(axes[n]) > 1) or "as given"
        chosen["prompts"] = chosen.get("prompts") or None
        if chosen.get("backbone"):
            chosen["backbone"] = chosen["backbone"].split("+")
        untrained = set(chosen.get("backbone") or ()) & set(FROM_SCRATCH)
        if untrained and not chosen.get("finetune") and any(axes.get("finetune", ())):
            continue  # it has no frozen form
        candidates[name] = Candidate(name, TrainSettings.of(chosen))
    return list(candidates.values())


def shared_folds(training_input: TrainingInput) -> tuple[Fold, ...]:
    """The user's validation photos, or else folds dealt once for all candidates."""
    training_set = training_input.training_set
    folds = training_set.plain_folds(training_input.labels.classes, training_set.method.folds)
    if not folds:
        raise KeyoutError("The photos can't be split into folds. Add independent specimens.")
    return tuple(folds)


def try_out(
    training_input: TrainingInput,
    folds: Sequence[Fold],
    settings: TrainSettings,
    cache: EmbeddingCache,
) -> MethodResult:
    """One candidate's held-out results, from the cache if an earlier run got that far."""
    key = _key(training_input, folds, settings)
    if stored := cache.get(key):
        with np.load(io.BytesIO(stored), allow_pickle=False) as arrays:
            return MethodResult(**arrays)
    result, stream = _run(training_input, folds, settings), io.BytesIO()
    np.savez_compressed(stream, allow_pickle=False, **vars(result))
    cache.put(key, stream.getvalue())
    cache.flush()
    return result


def _run(
    training_input: TrainingInput, folds: Sequence[Fold], settings: TrainSettings
) -> MethodResult:
    if not settings.training.finetune:
        encoders = tuple(map(get_encoder, settings.requests(training_input.labels)))
        training_input = training_input.seen_through(encoders, settings.device_options)
    training_input = training_input.described(settings)
    start = time.perf_counter()
    if settings.training.finetune:
        training_input, folds = _tuned(training_input, folds, settings)
    training_set = replace(
        training_input.training_set,
        training=settings.training,
        method=settings.method,
        folds=tuple(folds),
        withhold=False,
    )
    result = fit(replace(training_input, training_set=training_set))
    seconds, model = (time.perf_counter() - start) / len(folds), result.model
    size = len(model.head) + len(model.decision)
    size += sum(len(encoder.graph) + len(encoder.weights) for encoder in model.encoders)
    costs = np.array([seconds, 1000 * sum(map(_seconds_a_photo, model.encoders)), size / 1e6])
    return MethodResult.of(len(training_set.vectors), result, costs)


def _tuned(
    training_input: TrainingInput, folds: Sequence[Fold], settings: TrainSettings
) -> tuple[TrainingInput, list[Fold]]:
    """Each fold with the embeddings of a network that was tuned on its training rows alone."""
    from keyout.pipeline.finetuning import tune_on

    settings = replace(settings, tuning=replace(settings.tuning, fall_back=False))
    rows, seen, tuned = np.arange(len(training_input.dataset)), training_input, []
    for fold in folds:
        encoders = tune_on(training_input, settings, np.isin(rows, fold.train), rows < 0).encoders
        seen = training_input.seen_through(encoders, settings.device_options)
        tuned.append(replace(fold, vectors=seen.training_set.vectors))
    return seen, tuned


def _seconds_a_photo(encoder: Encoder) -> float:
    """On one core, decoding aside: the quickest of a few, as the first warms it up."""
    times = []
    for photo in probe_photos(encoder.spec.size)[:4]:
        start = time.thread_time()
        encoder(photo)
        times.append(time.thread_time() - start)
    return min(times)


def _key(training_input: TrainingInput, folds: Sequence[Fold], settings: TrainSettings) -> bytes:
    labels, prompts = training_input.labels, settings.training.prompts
    arrays = [training_input.training_set.context, training_input.training_set.observations]
    arrays += [rows for fold in folds for rows in (fold.train, fold.test)]
    arrays += [*labels.traits.flags.values(), *labels.traits.numbers.values()]
    arrays += [target.tips for target in labels.targets]
    return cache_key(
        version("keyout"),
        b"".join(training_input.digests),
        [target.taxonomy for target in labels.targets],
        [encoder_key(request) for request in settings.requests(labels)],
        [asdict(part) for part in (settings.training, settings.method, settings.tuning)],
        prompts.read_bytes() if prompts else b"",
        *(array.tobytes() for array in arrays),
    ).encode()


def _say(name: str, value: Any) -> str:
    if name == "finetune":
        return "tuned" if value else "frozen"
    return str(value) if name in ("backbone", "head", "preset") else f"{name}={value}"
