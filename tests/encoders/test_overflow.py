"""What a GPU does about overflow and capture, as far as a processor can show it."""

from contextlib import closing, contextmanager

import numpy as np
import pytest
import torch
from PIL import Image

from keyout.encoders import gpu
from keyout.encoders.cache import EmbeddingCache
from keyout.encoders.embed_photo import SKETCH_SIDE, embed_one, entry_key
from keyout.encoders.encoder import Encoder, EncoderSpec
from keyout.encoders.graphs import record
from keyout.media.photos import Photo

DARK, BRIGHT = (np.full((32, 32, 3), level, np.uint8) for level in (1, 255))


def lane(loudness):
    """Its network multiplies the least of a photo's values by `loudness`."""

    def network(pixels):
        least = pixels.flatten(1).amin(dim=1, keepdim=True).float()
        return torch.nn.functional.normalize((least @ torch.full((1, 4), loudness)).float())

    return gpu.Lane(network, 32, torch.device("cpu"), torch.float16)


@pytest.mark.parametrize(("loudness", "precision"), [(1e6, torch.bfloat16), (260.0, torch.float16)])
def test_overflow_on_every_photo_or_on_one_goes_to_bf16(loudness, precision):
    loud = lane(loudness)
    assert loud.precision == precision
    np.testing.assert_allclose(loud([DARK, BRIGHT]), 0.5, atol=0.01)


def test_a_network_that_cannot_be_captured_runs_as_it_is(monkeypatch):
    @contextmanager
    def refusing(*_, **__):
        yield
        raise RuntimeError("CUDA error: operation not permitted when stream is capturing")

    monkeypatch.setattr(torch.cuda, "CUDAGraph", object)
    monkeypatch.setattr(torch.cuda, "graph", refusing)
    pixels = torch.zeros(1)
    run = gpu.captured(lambda: pixels + 1, None)
    pixels += 2
    assert run().item() == 3


def test_nan_is_neither_stored_nor_taken_from_the_cache(tmp_path, monkeypatch):
    def one_over_zero_if_dark(pixels):
        xp = pixels.__array_namespace__()
        levels = xp.astype(pixels[:, 0, 0, :], xp.float32) - 1
        return {"embedding": levels / levels}

    monkeypatch.setenv("KEYOUT_CACHE", str(tmp_path))
    graph = record(one_over_zero_if_dark, 32, 32).SerializeToString()
    encoder = Encoder(EncoderSpec("ratio", "", 32, 3, "subject", "fp32"), graph)
    dark, bright = str(tmp_path / "dark.png"), str(tmp_path / "bright.png")
    Image.fromarray(DARK).save(dark)
    Image.fromarray(BRIGHT).save(bright)
    with closing(EmbeddingCache()) as cache:
        assert "overflowed" in embed_one([encoder], dark, cache=cache, exif=False).problem
        cache.flush()
        assert cache.count() == 0
        spoilt = bytes(SKETCH_SIDE**2) + np.full(3, np.nan, "<f2").tobytes()
        cache.put(entry_key(encoder, Photo(bright)), spoilt)
        cache.flush()
        assert embed_one([encoder], bright, cache=cache, exif=False).embedding.tolist() == [1] * 3
