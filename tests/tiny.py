"""Coloured squares, and small networks with random weights that tell them apart in no time."""

import json
import string

import numpy as np
import polars as pl
import torch
from PIL import Image

COLOURS = {
    "Rubra rubra": (2, 0, 0),
    "Rubra aurantia": (2, 1, 0),
    "Viridia viridis": (0, 2, 0),
    "Viridia marina": (0, 2, 1),
    "Caerula caerulea": (0, 0, 2),
    "Caerula violacea": (1, 0, 2),
}
SPECIES = list(COLOURS)
LAYERS = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}


def square(species, rng):
    noise = rng.integers(0, 75, (8, 8, 3)).repeat(4, axis=0).repeat(4, axis=1)
    return Image.fromarray((90 * np.array(COLOURS[species]) + noise).astype(np.uint8))


def squares(folder, count, seed=0):
    """A table of `count` photos, written to `folder`, of each species in turn."""
    rng, rows = np.random.default_rng(seed), []
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        species, path = SPECIES[number % 6], folder / f"{seed}-{number:04}.png"
        square(species, rng).save(path)
        rows.append((str(path), species.split()[0], species))
    return pl.DataFrame(rows, ["image", "genus", "species"], orient="row")


def save_vit(folder):
    from transformers import ViTConfig, ViTModel

    torch.manual_seed(0)
    ViTModel(
        ViTConfig(image_size=32, patch_size=8, **LAYERS), add_pooling_layer=False
    ).save_pretrained(folder)
    return str(folder)


def save_clip(folder):
    """With a tokeniser that spells every word out."""
    from transformers import CLIPConfig, CLIPModel, CLIPTokenizer

    letters = string.ascii_lowercase + ",."
    tokens = [
        *letters,
        *(f"{letter}</w>" for letter in letters),
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    ends = {
        "bos_token_id": len(tokens) - 2,
        "eos_token_id": len(tokens) - 1,
        "vocab_size": len(tokens),
    }
    vision = LAYERS | {"image_size": 32, "patch_size": 8}
    torch.manual_seed(0)
    CLIPModel(
        CLIPConfig(text_config=LAYERS | ends, vision_config=vision, projection_dim=24)
    ).save_pretrained(folder)
    CLIPTokenizer({token: n for n, token in enumerate(tokens)}, []).save_pretrained(folder)
    return str(folder)


def save_open_clip(folder):
    """In the layout of BioCLIP's files."""
    import open_clip
    from safetensors.torch import save_file

    vision = {"image_size": 32, "layers": 2, "width": 64, "patch_size": 8}
    text = {"context_length": 16, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1}
    config = {"embed_dim": 24, "vision_cfg": vision, "text_cfg": text}
    torch.manual_seed(0)
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(
        json.dumps({"model_cfg": config, "preprocess_cfg": {}})
    )
    return str(folder)
