"""What people use today, each as a script: `python peers.py NAME ARGUMENTS...`."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # OpenVINO then falls back on a stub that sends nothing
BACKBONE = "facebook/dinov2-small"
BATCH = 8
"""The fastest of 1, 8 and 32 on two cores."""
MEAN, SPREAD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def pixels(path: Path) -> np.ndarray:
    """As quickly as Pillow can: a JPEG is decoded no larger than it must be."""
    with Image.open(path) as photo:
        photo.draft(None, (224, 224))
        scaled = (
            np.asarray(photo.convert("RGB").resize((224, 224), Image.BICUBIC), np.float32) / 255
        )
    return np.ascontiguousarray(((scaled - MEAN) / SPREAD).transpose(2, 0, 1)[None])


def prepare(graph: str) -> None:
    """Export the backbone at its usual 224 pixels, for the two runtimes. This is not timed."""
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(BACKBONE).eval()
    torch.onnx.export(
        model, (torch.zeros(1, 3, 224, 224),), graph, input_names=["pixels"], external_data=False
    )


def stock(folder: str, _: str) -> None:
    """The loop in transformers' own documentation."""
    import torch
    from transformers import AutoImageProcessor, AutoModel

    processor, model = (
        AutoImageProcessor.from_pretrained(BACKBONE),
        AutoModel.from_pretrained(BACKBONE),
    )
    paths = sorted(Path(folder).iterdir())
    with torch.inference_mode():
        for start in range(0, len(paths), BATCH):
            images = [Image.open(path).convert("RGB") for path in paths[start : start + BATCH]]
            model(**processor(images, return_tensors="pt"))


def onnxruntime(folder: str, graph: str) -> None:
    """A photo on each core."""
    from onnxruntime import InferenceSession, SessionOptions

    options = SessionOptions()
    options.intra_op_num_threads = 1
    session = InferenceSession(graph, options)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for _ in pool.map(
            lambda path: session.run(None, {"pixels": pixels(path)}), Path(folder).iterdir()
        ):
            pass


def openvino(folder: str, graph: str) -> None:
    """With its default precision and an asynchronous queue."""
    from openvino import AsyncInferQueue, Core

    queue = AsyncInferQueue(Core().compile_model(graph, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"}))
    for path in Path(folder).iterdir():
        queue.start_async([pixels(path)])
    queue.wait_all()


def fastai(train: str, test: str) -> None:
    """`fine_tune(5)` of ResNet-18, as its tutorial has it. Prints its seconds and accuracy."""
    import time

    start = time.perf_counter()
    import pandas as pd
    from fastai.vision.all import ImageDataLoaders, Resize, vision_learner

    home, columns = Path(train).parent, {"fn_col": "image", "label_col": "species"}
    # No photo is held back for validation, as Keyout learns from all of them too.
    photos = pd.read_csv(train).assign(held=False)
    photos = pd.concat([photos, photos[:8].assign(held=True)], ignore_index=True)
    loaders = ImageDataLoaders.from_df(
        photos, home, valid_col="held", item_tfms=Resize(224, "squish"), **columns
    )
    learner = vision_learner(loaders, "resnet18.a1_in1k")
    with learner.no_bar(), learner.no_logging():
        learner.fine_tune(5)
        seconds, held = time.perf_counter() - start, pd.read_csv(test)
        guesses = learner.get_preds(dl=loaders.test_dl(held))[0].argmax(dim=1)
    print(seconds, np.mean(np.array(loaders.vocab)[guesses] == held["species"]))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
