"""Whether heat maps are faithful, and how long one takes."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import keyout
from benchmarks.common import KEYOUT, run, show, table, timed
from keyout.encoders.backbones import load_backbone
from keyout.encoders.checkpoints import fetch
from keyout.encoders.encoder import EncoderRequest
from keyout.encoders.store import get_encoder
from keyout.encoders.text import TextSide
from keyout.explaining.eclip import grad_eclip
from keyout.explaining.heat import SIDE, HiddenViews, embed_hidden
from keyout.media.photos import Photo, within

PHOTOS, HIDDEN = 100, (0.05, 0.1, 0.2, 0.3)
CAPTIONS = [
    f"a {colour} fish with {trait}"
    for colour in ("yellow", "red", "blue", "silver", "brown", "green")
    for trait in ("stripes", "spots", "a forked tail")
]
BLOB = -np.hypot(*np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j])


def photos(data: Path, count: int) -> list[tuple[Image.Image, str]]:
    rows = table(data, "reef-fish/test.csv").sample(count, seed=0).select("image", "species").rows()
    return [(Photo(path).pixels(within(640)), name) for path, name in rows]


def resized(heat: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(heat.astype(np.float32)).resize((SIDE, SIDE), Image.BICUBIC))


def masks(heat: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[3 * HIDDEN, SIDE, SIDE]: the hottest regions, random ones as coarse, and a centred blob."""
    orders = resized(heat) + 1e-9 * rng.random(BLOB.shape), resized(rng.random((8, 8))), BLOB
    return np.array(
        [own > np.quantile(own, 1 - share) for own in orders for share in HIDDEN], np.float32
    )


def report(drops: list[np.ndarray]) -> None:
    mean = np.mean(drops, axis=0).reshape(3, -1)
    names = "the hottest regions", "random regions", "a centred blob"
    rows = (
        [n, *(f"{d:.4f}" for d in own), f"{mean[0].mean() / own.mean():.1f}x"]
        for n, own in zip(names, mean, strict=True)
    )
    show(("hidden", *(f"{share:.0%}" for share in HIDDEN), "the hottest against it"), rows)


def likeness(pairs: list[tuple[np.ndarray, np.ndarray]]) -> str:
    return f"{np.nanmean([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in pairs]):.2f}"


def hiding(data: Path) -> None:
    """How far the best guess's score falls, for the default model on the reef fish's test photos"""
    model, rng = keyout.train(table(data, "reef-fish/train.csv")), np.random.default_rng(0)
    encoders = model.bundle.encoders

    def scores(vectors: np.ndarray) -> np.ndarray:
        return model.predictor().head(vectors)["scores_0"]

    drops, by_class, by_weights = [], [], []
    for photo, _ in photos(data, PHOTOS):
        whole = scores(embed_hidden(encoders, photo, np.zeros((1, SIDE, SIDE))))[0]
        views, best = HiddenViews.of(encoders, photo), whole.argmax()
        found = scores(views.embeddings)
        heat = views.heat(found[:, best])
        drops.append(whole[best] - scores(embed_hidden(encoders, photo, masks(heat, rng)))[:, best])
        by_class.append((heat, views.heat(found[:, rng.integers(len(whole))])))
        by_weights.append(
            (heat, views.heat(views.embeddings @ rng.normal(size=views.embeddings.shape[1])))
        )
    report(drops)
    print(f"\nCorrelation with another class's map: {likeness(by_class)}")
    print(f"With that of a head of random weights: {likeness(by_weights)}")

    with tempfile.TemporaryDirectory() as name:
        model.save(Path(name, "m.keyout"))
        command = [
            *KEYOUT,
            "explain",
            Path(name, "m.keyout"),
            table(data, "reef-fish/test.csv")["image"][0],
        ]
        print(
            f"One explanation: {timed([*command, '-o', Path(name, 'e.html')], Path(name))[0]:.1f} s"
        )


def texts(data: Path) -> None:
    """How far the best caption's cosine falls under Grad-ECLIP's map, for SigLIP-base"""
    checkpoint, rng = fetch("google/siglip-base-patch16-224", text=True), np.random.default_rng(0)
    backbone, shuffled = (load_backbone(checkpoint, EncoderRequest(checkpoint.name)) for _ in "ab")
    for weights in shuffled.parameters():
        weights.data = weights.data.flatten()[torch.randperm(weights.numel())].view_as(weights)
    embedded = TextSide(checkpoint)([*CAPTIONS, "coral, rock and water"])
    encoders = (get_encoder(EncoderRequest(checkpoint.name)),)
    drops, by_text, by_weights = [], [], []
    for photo, _ in photos(data, PHOTOS):
        whole = embed_hidden(encoders, photo, np.zeros((1, SIDE, SIDE)))[0] @ embedded.T
        best = whole[:-1].argmax()
        heat, other = grad_eclip(backbone, photo, embedded[[best, -1]])
        fall = (
            whole - embed_hidden(encoders, photo, masks(heat, rng)[2 :: len(HIDDEN)]) @ embedded.T
        )
        drops.append(np.column_stack([fall[:, best], fall[:, best] - fall.mean(axis=1)]))
        by_text.append((heat, other))
        if len(drops) % 4 == 0:
            by_weights.append((heat, grad_eclip(shuffled, photo, embedded[[best]])[0]))
    names = "the hottest regions", "random regions", "a centred blob"
    rows = (
        [name, *(f"{d:.4f}" for d in own)]
        for name, own in zip(names, np.mean(drops, axis=0), strict=True)
    )
    show((f"{HIDDEN[2]:.0%} hidden", "fall", "beyond that of the other texts"), rows)
    print(f"\nCorrelation with another text's map: {likeness(by_text)}")
    print(f"With that of shuffled weights: {likeness(by_weights)}")


if __name__ == "__main__":
    run(hiding, texts)
