"""All that is left between a model's graphs and its answers, recorded as graphs too.

The script and the page then only pass arrays along. docs/field.md lists the graphs' ends.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import ndonnx as xp
import onnx
import spox

from keyout.arrays import Array, Bools
from keyout.calibration.decision import Prediction
from keyout.calibration.mixed import CHANCE_DOUBT
from keyout.exporting import columns
from keyout.exporting.columns import Arrays
from keyout.inputs.presence import PRESENT
from keyout.inputs.taxa.taxonomy import Taxonomy
from keyout.pipeline.predictor import Predictor
from keyout.regions.choice import choose
from keyout.regions.detection import Detections
from keyout.regions.finder import Finder

_GIVEN_HERE = ("members", "allowed", "context", "presence")
_REGIONS = {"frame": xp.int64, "presence": xp.float32, "kind": xp.int64}


@dataclass(frozen=True)
class AnswerGraph:
    """A graph whose output `column_N` is the column of answers with the Nth of the `names`."""

    graph: bytes
    names: list[str]


def regions_graph(finder: Finder, predictor: Predictor) -> bytes:
    """From the `maps` of one observation to the regions to look at, and what the finder saw."""
    maps = xp.argument(shape=("frames", *finder.shape), dtype=xp.float32)
    found = Detections(**_calling(onnx.load_from_string(finder.detection_graph))({"maps": maps}))
    choice = choose(found, predictor.region_tools.classes)
    kept = xp.reshape(choice.kept, (-1,))
    frames = xp.broadcast_arrays(_numbered(found.presence)[:, None], choice.answer)[0]
    regions = {
        "frame": xp.reshape(frames, (-1,))[kept],
        "box": xp.reshape(found.boxes, (-1, 4))[kept],
        "presence": xp.reshape(xp.where(choice.answer > 0, 0.0, choice.presence), (-1,))[kept],
        "kind": xp.reshape(choice.answer, (-1,))[kept],
        "is_drawn": xp.reshape(choice.presence >= PRESENT, (-1,))[kept],
    }
    return xp.build({"maps": maps}, regions).SerializeToString()


def answer_graph(predictor: Predictor, allowed: Bools) -> AnswerGraph:
    """From the head's outputs for one observation, its `context` and its regions to its columns.

    The thresholds are built in, and the tips [tips] that are `allowed`.
    """
    model, decision = predictor.model, onnx.load_from_string(predictor.model.decision)
    settings: Arrays = {}
    for task in predictor.tasks:
        settings |= task.graph_inputs()
    inputs = {
        own.name: xp.argument(shape=("photos", _width(own)), dtype=xp.float32)
        for own in decision.graph.input
        if own.name not in (*_GIVEN_HERE, *settings)
    }
    photos = _numbered(next(iter(inputs.values()))[:, 0])
    inputs["context"] = xp.argument(shape=(1, len(model.context), 2), dtype=xp.float32)
    if model.finder:
        inputs |= {n: xp.argument(shape=("photos",), dtype=kind) for n, kind in _REGIONS.items()}

    def decide(members: Array) -> Arrays:
        each = _numbered(members[:, 0]) * 0
        return _calling(decision)(
            inputs
            | {name: xp.asarray(values) for name, values in settings.items()}
            | {
                "members": xp.astype(members, xp.float32),
                "context": xp.take(inputs["context"], each, axis=0),
                "allowed": xp.take(xp.asarray(allowed[None]), each, axis=0),
            }
        )

    members = listed = photos[None, :] >= 0
    if predictor.taxon:
        alone = predictor.taxon.prediction(decide(photos[:, None] == photos[None, :]))
        members, listed = split_one(predictor.taxon.taxonomy, alone)
    regions = {name: inputs[name] for name in _REGIONS} if model.finder else {}
    found = columns.of(predictor, decide(members), allowed, listed[0, :], regions)
    outputs = {f"column_{number}": own for number, own in enumerate(found.values())}
    graph = xp.build(inputs, outputs, drop_unused=True)
    graph.graph.input.sort(key=lambda item: item.name)  # they come in no fixed order
    return AnswerGraph(graph.SerializeToString(), list(found))


def split_one(taxonomy: Taxonomy, frames: Prediction) -> tuple[Array, Array]:
    """`split_mixed` for one observation, in a form that can be recorded.

    Gives the members [records, photos], and [1, photos] those that the first record lists.
    """
    tips, photos = frames.best[:, -1], _numbered(frames.depth)
    same, earlier = tips[:, None] == tips[None, :], photos[None, :] < photos[:, None]
    named = (frames.depth == len(taxonomy.ranks) - 1) & xp.take(xp.asarray(taxonomy.species), tips)
    shows_animal = ~xp.take(xp.asarray(taxonomy.outside), tips) & (frames.confidence[:, 0] > 0)

    rounded = xp.round(frames.signals * 100)
    alike = xp.all(rounded[:, None, :] == rounded[None, :, :], axis=2)
    views = _count(named & ~xp.any(alike & earlier & named, axis=1))
    doubt = (1 - frames.confidence[:, -1]) * xp.astype(views, xp.float32)
    clear = named & (doubt <= CHANCE_DOUBT)
    votes = _count(same & clear)
    commonest = xp.take(same, xp.argmax(xp.where(clear, votes, 0), axis=0, keepdims=True), axis=0)
    main = commonest | ~xp.any(clear & ~commonest)

    # Each other species is answered for by its first photo: the clear ones first, by their votes.
    others = ~main[0, :] & shows_animal
    leading = others & (clear | (votes == 0))
    leads = leading & ~xp.any(same & earlier & leading, axis=1)
    own = same & others
    own = own & (named | ~xp.any(own & named, axis=1, keepdims=True))
    order = xp.argsort(-votes[leads])
    return xp.concat([main, xp.take(own[leads], order, axis=0)]), ~others[None, :]


def _count(marks: Array) -> Array:
    return xp.sum(xp.astype(marks, xp.int64), axis=-1)


def _numbered(vector: Array) -> Array:
    return xp.cumulative_sum(xp.ones_like(vector, dtype=xp.int64)) - 1


def _width(matrix: onnx.ValueInfoProto) -> int:
    return matrix.type.tensor_type.shape.dim[1].dim_value


def _calling(graph: onnx.ModelProto) -> Callable[[Mapping[str, Array]], Arrays]:
    """A graph as a function on the arrays of another, which takes those that it needs."""

    def call(arrays: Mapping[str, Array]) -> Arrays:
        given = {own.name: arrays[own.name].unwrap_spox() for own in graph.graph.input}
        return {name: xp.asarray(own) for name, own in spox.inline(graph)(**given).items()}

    return call
