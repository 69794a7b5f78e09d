import io
import json
import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
import torch
from PIL import Image

from keyout.arrays import unit
from keyout.encoders import cache
from keyout.encoders.backbones import load_backbone
from keyout.encoders.checkpoints import fetch
from keyout.encoders.embed import Embeddings, embed
from keyout.encoders.encoder import Encoder, EncoderRequest
from keyout.encoders.store import get_encoder
from keyout.errors import KeyoutError
from keyout.inputs.splits.groups import find_copies
from keyout.media.drawings import probe_photos

DINOV2 = "facebook/dinov2-small"


@pytest.fixture(scope="module")
def tiny_vit(tmp_path_factory):
    from transformers import ViTConfig, ViTForImageClassification

    torch.manual_seed(0)
    sizes = {
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 64,
    }
    folder = tmp_path_factory.mktemp("tiny-vit")
    ViTForImageClassification(ViTConfig(image_size=64, **sizes)).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def tiny_siglip(tmp_path_factory):
    from transformers import SiglipConfig, SiglipModel

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = SiglipConfig(text_config=sizes, vision_config=sizes | {"image_size": 64})
    folder = tmp_path_factory.mktemp("tiny-siglip")
    SiglipModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def counted(model, tmp_path, monkeypatch):
    """Embeds with an empty cache, and says how many photos went through the network."""
    monkeypatch.setenv("KEYOUT_CACHE", str(tmp_path))
    calls, real = [], Encoder.__call__
    monkeypatch.setattr(Encoder, "__call__", lambda *given: calls.append(1) or real(*given))

    def run(sources):
        calls.clear()
        found = Embeddings.of(embed(model.bundle.encoders, sources), len(sources), 1536)
        return found.vectors, len(calls)

    return run


@pytest.mark.parametrize(
    ("name", "size"), [(DINOV2, None), ("timm/resnet18.a1_in1k", 96), ("vit", 96), ("siglip", None)]
)
def test_a_compiled_encoder_agrees_with_its_network(name, size, tiny_vit, tiny_siglip):
    request = EncoderRequest({"vit": tiny_vit, "siglip": tiny_siglip}.get(name, name), size)
    encoder = get_encoder(request)
    photos = probe_photos(encoder.spec.size)
    with torch.no_grad():
        exact = load_backbone(fetch(request.backbone), request)(torch.tensor(np.stack(photos)))
    compiled = np.stack([encoder(photo) for photo in photos]).astype(np.float32)
    assert np.sum(compiled * exact.numpy(), axis=1).mean() > 0.96
    assert not any(trace in encoder.graph for trace in (b"site-packages", tiny_vit.encode()))


def test_our_dinov2_blocks_compute_what_the_originals_do():
    from transformers import AutoModel

    request = EncoderRequest(DINOV2, 112, readout="scene")
    ours = load_backbone(fetch(DINOV2), request).network
    pixels = torch.randn(2, 3, 112, 112, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        theirs = AutoModel.from_pretrained(DINOV2)(pixels).pooler_output
        torch.testing.assert_close(ours(pixels)[:, :384], theirs, atol=2e-3, rtol=0)


def test_a_backbone_with_pickled_weights_is_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "vit"}))
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(KeyoutError, match="safetensors"):
        get_encoder(EncoderRequest(str(tmp_path)))


def test_only_new_content_is_embedded_and_cached_results_are_identical(counted, labelled, tmp_path):
    paths = labelled["image"].to_list()[:4]
    first, calls = counted(paths[:3])
    assert calls == 3
    renamed = tmp_path / "renamed.png"
    shutil.copy(paths[0], renamed)
    again, calls = counted([*paths, str(renamed)])
    assert calls == 1
    assert np.array_equal(again[[4, 1, 2]], first)


def test_a_damaged_entry_or_cache_file_is_recomputed(counted, labelled, tmp_path):
    paths, file = labelled["image"].to_list()[:2], tmp_path / "embeddings.sqlite"
    expected, _ = counted(paths)
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE entries SET value = zeroblob(length(value)) WHERE rowid = 1")
    vectors, calls = counted(paths)
    assert calls == 1
    assert np.array_equal(vectors, expected)
    file.write_bytes(b"not a database" * 100)
    assert [counted(paths)[1] for _ in range(3)] == [2, 2, 0]


def test_the_cache_drops_its_oldest_entries_at_its_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("KEYOUT_CACHE", str(tmp_path))
    monkeypatch.setenv("KEYOUT_CACHE_GB", str(100_000 / 2**30))
    for count in range(100):
        with closing(cache.EmbeddingCache()) as store:
            store.put(bytes([count]), bytes(3000))
    with closing(cache.EmbeddingCache()) as store:
        assert (store.get(bytes([0])), store.get(bytes([99]))) == (None, bytes(3000))
    assert (tmp_path / "embeddings.sqlite").stat().st_size < 150_000


def test_shrunken_copies_are_grouped_with_their_originals_and_nothing_else_is(model, labelled):
    sources = labelled["image"].to_list()
    for path in sources[::30]:
        stream = io.BytesIO()
        Image.open(path).resize((200, 200)).save(stream, "JPEG", quality=80)
        sources.append(stream.getvalue())
    photos = Embeddings.of(embed(model.bundle.encoders, sources), len(sources), 1536)
    copies = find_copies(unit(photos.vectors), photos.sketches)
    assert copies.tolist() == [*range(len(labelled)), *range(0, len(labelled), 30)]


def test_thousands_of_like_frames_are_grouped_in_little_memory():
    rng = np.random.default_rng(0)
    trap = np.arange(9000) % 2
    sketches = rng.integers(256, size=(2, 144), dtype=np.uint8)[trap]
    vectors = rng.standard_normal((2, 16), np.float32)[trap]
    tracemalloc.start()
    copies, peak = find_copies(vectors, sketches), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(copies, trap)
    assert peak < 600e6  # every pair at once would take gigabytes
