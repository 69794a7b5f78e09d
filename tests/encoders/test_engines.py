"""Every place that embedding can run in gives the same answers."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import keyout
from keyout.arrays import unit
from keyout.encoders import gpu
from keyout.media.drawings import probe_photos
from keyout.model.file import model_hash
from tests import cluster, tiny

DEVICES = [
    "cpu",
    *["cuda"] * torch.cuda.is_available(),
    *["mps"] * torch.backends.mps.is_available(),
]


@pytest.mark.parametrize("device", DEVICES)
def test_the_pytorch_engine_batches_threads_and_agrees_with_the_graph(model, device):
    (encoder,) = model.bundle.encoders
    other, photos = gpu.on_device(encoder, device), probe_photos(encoder.spec.size)
    with ThreadPoolExecutor(len(photos)) as pool:
        found = np.array(list(pool.map(other, photos)), np.float32)
    cosines = unit(found) @ unit(np.array(list(map(encoder, photos)), np.float32)).T
    assert (cosines.argmax(axis=1) == np.arange(len(photos))).all()
    assert np.diag(cosines).min() > 0.9
    assert other.key != encoder.key


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_gpu_that_is_not_there_says_so(small_model, new_squares):
    with pytest.raises(keyout.KeyoutError, match="no cuda device"):
        keyout.identify(small_model, new_squares, device="cuda")


def test_a_ray_cluster_gives_the_same_answers_and_model_though_a_worker_is_killed(
    small_model, squares, quick, tmp_path
):
    photos, table = tmp_path / "photos", tmp_path / "labels.csv"
    tiny.squares(photos, 600, seed=5)
    squares.write_csv(table)
    arguments = small_model, photos.as_uri(), table, quick["backbone"]
    done = cluster.run(tmp_path, *arguments, script=Path(__file__).with_name("on_cluster.py"))
    found = json.loads(next(own for own in done.stdout.splitlines() if own.startswith('{"answers')))
    expected = keyout.identify(small_model, photos)
    assert found["answers"] == [list(row) for row in expected.select("answer", "known_p").rows()]
    assert (found["killed"], found["sent"]) == (1, [600, 0, len(squares)])
    assert found["model"] == model_hash(keyout.train(table, **quick).bundle)
