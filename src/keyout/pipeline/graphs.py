"""Record the trained arithmetic as two ONNX graphs. docs/model-file.md lists their ends."""

from collections.abc import Sequence
from dataclasses import fields

import ndonnx
import numpy as np

from keyout.arrays import Array, dot, sigmoid, unit
from keyout.calibration.decision import DecisionParameters
from keyout.calibration.pooling import shares
from keyout.calibration.posterior import Evidence, frame_shares
from keyout.calibration.verdict import decide
from keyout.heads.space import NEARNESS
from keyout.pipeline.traits import TrainedFlags, TrainedNumber
from keyout.tasks.classification.training import Trained
from keyout.tasks.training_set import TrainingSet


class _Graph:
    """Collects a graph's named inputs and outputs."""

    def __init__(self) -> None:
        self.inputs: dict[str, Array] = {}
        self.outputs: dict[str, Array] = {}

    def input(self, name: str, *shape: int | str, boolean: bool = False) -> Array:
        dtype = ndonnx.bool if boolean else ndonnx.float32
        self.inputs[name] = ndonnx.argument(shape=shape, dtype=dtype)
        return self.inputs[name]

    def build(self) -> bytes:
        model = ndonnx.build(self.inputs, self.outputs, drop_unused=True)
        model.graph.input.sort(key=lambda item: item.name)  # they come in no fixed order
        return model.SerializeToString()


def head_graph(
    training_set: TrainingSet,
    questions: Sequence[Trained],
    flags: TrainedFlags | None,
    numbers: Sequence[TrainedNumber],
) -> bytes:
    """From each photo's embedding to its scores."""
    graph = _Graph()
    raw = unit(graph.input("embedding", "photos", training_set.vectors.shape[1]))
    context = graph.input("context", "photos", len(training_set.columns), 2)
    for index, trained in enumerate(questions):
        scores, nearness = trained.classifier(raw, trained.coded(context))
        graph.outputs |= {f"scores_{index}": scores, f"nearness_{index}": nearness}
    if flags:
        graph.outputs["flag_odds"] = flags(raw)
    if numbers:
        graph.outputs["estimates"] = ndonnx.stack([n.regression(raw) for n in numbers], axis=1)
    return graph.build()


def decision_graph(
    training_set: TrainingSet, questions: Sequence[Trained], flags: int, numbers: int
) -> bytes:
    """From the scores of each observation's photos to its answer."""
    graph = _Graph()
    members = graph.input("members", "observations", "photos")
    context = graph.input("context", "observations", len(training_set.columns), 2)
    share = shares(members)
    for index, trained in enumerate(questions):
        tips = len(trained.question.taxonomy.tips)
        allowed = ndonnx.asarray(np.ones((1, tips), bool))
        if not trained.question.is_trait:
            allowed = graph.input("allowed", "observations", tips, boolean=True)
        scores = graph.input(f"scores_{index}", "photos", tips)
        nearness = graph.input(f"nearness_{index}", "photos", len(NEARNESS))
        stored = [
            (part.name, getattr(trained.parameters, part.name))
            for part in fields(DecisionParameters)
        ]
        parameters = DecisionParameters(
            *(
                graph.input(f"{name}_{index}", *a.shape, boolean=a.dtype == bool)
                for name, a in stored
            )
        )
        evidence = Evidence(scores, nearness, members, context, allowed)
        prediction = decide(trained.reader, trained.tried.confidence, evidence, parameters)
        graph.outputs |= {f"{name}_{index}": values for name, values in vars(prediction).items()}
        if not trained.question.is_trait:  # traits are read off the frames that show the animal
            share = frame_shares(trained.question.taxonomy, evidence, parameters.floor)
            members = ndonnx.astype(share > 0, ndonnx.float32)
    if flags:
        graph.outputs["flags"] = sigmoid(dot(share, graph.input("flag_odds", "photos", flags)))
    if numbers:
        graph.outputs["numbers"] = dot(share, graph.input("estimates", "photos", numbers))
    return graph.build()
