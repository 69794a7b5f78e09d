"""Record the tasks' arithmetic as two ONNX graphs. docs/model-file.md lists their ends."""

from collections.abc import Sequence

import ndonnx

from keyout.arrays import Array, dot, unit
from keyout.calibration.pooling import by_presence, shares
from keyout.tasks.contract import FittedTask
from keyout.tasks.training_set import TrainingSet


class _Recording:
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


class HeadGraph(_Recording):
    """From photos' `embedding` [photos, width] and `context` [photos, columns, 2] to scores."""

    def __init__(self, width: int, columns: int) -> None:
        super().__init__()
        self.embedding = unit(self.input("embedding", "photos", width))
        self.context = self.input("context", "photos", columns, 2)


class DecisionGraph(_Recording):
    """From the scores of each observation's photos to its answer.

    Attributes:
        members: [observations, photos], 1 where a photo has a say.
        context: [observations, columns, 2]
        presence: [photos], if the model has a finder: the probability that each shows the subject.
    """

    def __init__(self, columns: int, finds: bool) -> None:
        super().__init__()
        self.members = self.input("members", "observations", "photos")
        self.context = self.input("context", "observations", columns, 2)
        self.presence = self.input("presence", "photos") if finds else None
        self._weights = shares(by_presence(self.members, self.presence) if finds else self.members)

    def pool_by(self, weights: Array) -> None:
        """Have the tasks that follow go by the photos with these `weights` alone."""
        self._weights, self.members = weights, ndonnx.astype(weights > 0, ndonnx.float32)

    def pooled(self, name: str, width: int) -> Array:
        """[observations, width]: the mean of one of the head's outputs over each observation."""
        return dot(self._weights, self.input(name, "photos", width))


def record_graphs(training_set: TrainingSet, fitted: Sequence[FittedTask]) -> tuple[bytes, bytes]:
    """The head graph and the decision graph."""
    columns = len(training_set.columns)
    head, decision = (
        HeadGraph(training_set.vectors.shape[1], columns),
        DecisionGraph(columns, training_set.presence is not None),
    )
    for own in fitted:
        own.record_head(head)
        own.record_decision(decision)
    return head.build(), decision.build()
