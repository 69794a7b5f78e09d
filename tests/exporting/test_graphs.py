from types import SimpleNamespace

import ndonnx
import numpy as np

from keyout.calibration.mixed import split_mixed
from keyout.exporting.graphs import split_one
from keyout.inputs.taxa.taxonomy import Taxonomy
from keyout.runtime import Session


def test_the_graph_divides_an_observation_as_identify_does():
    taxonomy = Taxonomy(("label",), (("a",), ("b",), ("blank",), ("c",)))
    rng, divided = np.random.default_rng(0), 0
    arguments = {
        "best": ndonnx.argument(shape=("photos", 1), dtype=ndonnx.int64),
        "depth": ndonnx.argument(shape=("photos",), dtype=ndonnx.int64),
        "confidence": ndonnx.argument(shape=("photos", 1), dtype=ndonnx.float32),
        "signals": ndonnx.argument(shape=("photos", 2), dtype=ndonnx.float32),
    }
    members, listed = split_one(taxonomy, SimpleNamespace(**arguments))
    graph = ndonnx.build(arguments, {"members": members, "listed": listed})
    run = Session(graph.SerializeToString())
    for count in rng.integers(1, 9, 500):
        frames = {
            "best": rng.integers(0, 4, (count, 1)),
            "depth": rng.choice([0, 0, 0, -1], count),
            "confidence": rng.choice([0, 0.7, 0.93, 0.97, 0.999], (count, 1)).astype(np.float32),
            "signals": rng.integers(0, 3, (count, 2)).astype(np.float32),
        }
        whole, owners = np.ones((1, count)), np.zeros(count, int)
        expected, found = (
            split_mixed(taxonomy, whole, owners, SimpleNamespace(**frames)),
            run(frames),
        )
        np.testing.assert_array_equal(found["members"], expected.members)
        np.testing.assert_array_equal(found["listed"][0], expected.of_photo == 0)
        divided += len(expected.members) > 2
    assert divided > 10
