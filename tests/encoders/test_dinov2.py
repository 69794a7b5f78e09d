"""Our DINOv2 computes what transformers' does, as a graph and in PyTorch."""

import numpy as np
import pytest
import safetensors.numpy
import torch
import transformers

from keyout.encoders import gpu
from keyout.encoders.backbones import Mirrored, load_backbone
from keyout.encoders.checkpoints import fetch
from keyout.encoders.dinov2_weights import load_dinov2
from keyout.encoders.encoder import EncoderRequest
from keyout.encoders.graphs import compile_encoder, record
from keyout.encoders.layers import by_channel, standardise
from keyout.errors import KeyoutError
from keyout.media.drawings import probe_photos
from keyout.runtime import Session

SIZES = {
    "patch_size": 14,
    "hidden_size": 16,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "image_size": 98,
}
RELEASED_NAMES = [
    "network.tokens",
    "network.positions",
    *(
        f"network.{layer}.{part}"
        for layer in (
            *("patches", "blocks.0.norm1", "blocks.0.norm2", "blocks.0.mlp.fc1"),
            *("blocks.0.mlp.fc2", "blocks.0.query", "blocks.0.key", "blocks.0.value"),
            *("blocks.0.output", "norm"),
        )
        for part in ("weight", "bias")
    ),
]
"""Each kind of name in the tuned weights of a model that version 0.2 saved."""


def saved(folder, kind="Dinov2Model", dtype=torch.float32, saving=None, **config):
    """Every weight is random, so that none can be left out or mistaken for another unnoticed."""
    kind = getattr(transformers, kind)
    torch.manual_seed(0)
    model = kind(kind.config_class(**SIZES, **config))
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    model.to(dtype).save_pretrained(folder, **saving or {})
    return model.float().eval().base_model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    saved(folder := tmp_path_factory.mktemp("dinov2"), "Dinov2WithRegistersModel")
    return str(folder)


@pytest.mark.parametrize(
    ("grid", "how"),
    [
        ((3, 9), {}),
        ((9, 3), {"kind": "Dinov2WithRegistersModel"}),
        ((7, 7), {"kind": "Dinov2ForImageClassification", "dtype": torch.bfloat16}),
        ((4, 4), {"qkv_bias": False, "saving": {"max_shard_size": "20KB"}}),
        ((4, 4), {"saving": {"save_original_format": False}}),
    ],
)
def test_patch_tokens_are_those_of_transformers_however_it_was_saved(grid, how, tmp_path):
    theirs, ours = saved(tmp_path, **how), load_dinov2(fetch(str(tmp_path)), *grid)
    height, width = 14 * grid[0], 14 * grid[1]
    scale = by_channel([0.5] * 3), by_channel([4] * 3)
    pixels = np.random.default_rng(0).integers(256, size=(1, height, width, 3), dtype=np.uint8)

    def first_two(given):
        one, two = ours.patch_tokens(standardise(given, *scale), [1, 2])
        return {"1": one, "2": two}

    graph = record(first_two, height, width)
    assert [node.op_type for node in graph.graph.node].count("Softmax") == 2
    with torch.no_grad():
        scaled = standardise(*map(torch.from_numpy, (pixels, *scale)))
        states = theirs(scaled, output_hidden_states=True).hidden_states
        for block, found in Session(graph.SerializeToString())({"pixels": pixels}).items():
            expected = theirs.layernorm(states[int(block)])[:, -grid[0] * grid[1] :]
            np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("readout", "mirror"), [("subject", True), ("scene", False), ("attention", False)]
)
def test_the_graph_and_pytorch_agree(readout, mirror, folder):
    request = EncoderRequest(folder, 70, readout, "fp32", mirror)
    encoder, network = (
        compile_encoder(fetch(folder), request),
        load_backbone(fetch(folder), request),
    )
    pixels = np.stack(probe_photos(70)[:2])
    expected = (Mirrored(network) if mirror else network)(torch.from_numpy(pixels)).detach()
    found = [encoder.session({"pixels": each[None]})["embedding"][0] for each in pixels]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_weights_tuned_by_an_earlier_release_apply_to_the_graph_and_on_a_device(folder):
    request, photo = EncoderRequest(folder, 70, "scene", "fp32"), probe_photos(70)[0]
    frozen = load_backbone(fetch(folder), request)
    state = frozen.state_dict()
    weights = {name: (state[name].numpy() * 1.5).astype(np.float16) for name in RELEASED_NAMES}
    tuned = compile_encoder(fetch(folder), request, safetensors.numpy.save(weights))
    np.testing.assert_allclose(gpu.on_device(tuned, "cpu")(photo), tuned(photo), atol=1e-3)
    before = frozen(torch.tensor(np.array(photo))[None]).detach().numpy()
    assert abs(tuned(photo) - before).max() > 0.02
    with pytest.raises(KeyoutError, match="don't fit"):
        compile_encoder(fetch(folder), request, safetensors.numpy.save({"other": np.ones(1)}))


def test_weights_that_are_cut_off_are_called_damaged(tmp_path):
    saved(tmp_path)
    file = tmp_path / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(KeyoutError, match="is damaged"):
        compile_encoder(fetch(str(tmp_path)), EncoderRequest(str(tmp_path)))
