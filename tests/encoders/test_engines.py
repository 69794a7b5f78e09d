"""Every place that embedding can run in gives the same answers."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import keyout
from keyout.arrays import unit
from keyout.data.synthetic import probe_photos
from keyout.encoders import gpu

DEVICES = [
    "cpu",
    *["cuda"] * torch.cuda.is_available(),
    *["mps"] * torch.backends.mps.is_available(),
]


@pytest.mark.parametrize("device", DEVICES)
def test_the_pytorch_engine_batches_threads_and_agrees_with_the_graph(model, device):
    (encoder,) = model.parts.encoders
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


def test_a_ray_cluster_gives_the_same_answers_though_a_worker_is_killed(
    python, small_model, tmp_path
):
    from tests import tiny

    tiny.squares(tmp_path / "photos", 600, seed=5)
    # With this file in its home, Ray's head does not ask a cloud's metadata service where it is.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    settings = {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "KEYOUT_CACHE": str(tmp_path / "c"),
    }
    settings["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system: keep to loopback
    script = Path(__file__).with_name("on_cluster.py")
    done = python(script, small_model, (tmp_path / "photos").as_uri(), **settings)
    assert done.returncode == 0, done.stderr[-3000:]
    found = json.loads(
        next(line for line in done.stdout.splitlines() if line.startswith('{"answers'))
    )
    expected = keyout.identify(small_model, tmp_path / "photos")
    assert found["answers"] == [list(row) for row in expected.select("answer", "known_p").rows()]
    assert (found["killed"], found["sent"]) == (1, [600, 0])
