"""What people use today, each as a script: `python peers.py NAME ARGUMENTS...`.

Those that identify only embed. They have no head, and write nothing.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # OpenVINO then falls back on a stub that sends nothing
BACKBONE, SIDE, BATCH = "facebook/dinov2-small", 224, 8
MEAN, SPREAD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def pixels(path: Path) -> np.ndarray:
    """As quickly as Pillow can: a JPEG is decoded no larger than it must be."""
    with Image.open(path) as photo:
        photo.draft(None, (SIDE, SIDE))
        small = photo.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    scaled = (np.asarray(small, np.float32) / 255 - MEAN) / SPREAD
    return np.ascontiguousarray(scaled.transpose(2, 0, 1)[None])


def prepare(graphs: str) -> None:
    """Export the backbone to the folder `graphs`, for the two runtimes. This is not timed."""
    import onnx
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import AutoModel

    model, example = AutoModel.from_pretrained(BACKBONE).eval(), torch.zeros(1, 3, SIDE, SIDE)
    graph = torch.onnx.export(model, (example,), input_names=["pixels"]).model_proto
    del graph.graph.value_info[:]
    onnx.save(graph, f"{graphs}/fp32.onnx")
    quantize_dynamic(f"{graphs}/fp32.onnx", f"{graphs}/int8.onnx", op_types_to_quantize=["MatMul"])


def transformers(folder: str, _: str) -> None:
    """The stock loop: its image processor and its model, in batches."""
    import torch
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(BACKBONE)
    model, paths = AutoModel.from_pretrained(BACKBONE), sorted(Path(folder).iterdir())
    with torch.inference_mode():
        for start in range(0, len(paths), BATCH):
            images = [Image.open(path).convert("RGB") for path in paths[start : start + BATCH]]
            model(**processor(images, return_tensors="pt"))


def onnxruntime(folder: str, graphs: str, precision: str = "fp32") -> None:
    """A photo on each core."""
    from onnxruntime import InferenceSession, SessionOptions

    options = SessionOptions()
    options.intra_op_num_threads = 1
    session = InferenceSession(f"{graphs}/{precision}.onnx", options)

    def embed(path: Path) -> None:
        session.run(None, {"pixels": pixels(path)})

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(embed, Path(folder).iterdir()))


def quantised(folder: str, graphs: str) -> None:
    """ONNX Runtime again, for a user who has found its quantiser."""
    onnxruntime(folder, graphs, "int8")


def openvino(folder: str, graphs: str) -> None:
    """With its default precision and an asynchronous queue."""
    from openvino import AsyncInferQueue, Core

    model = Core().compile_model(f"{graphs}/fp32.onnx", "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"})
    queue = AsyncInferQueue(model)
    for path in Path(folder).iterdir():
        queue.start_async([pixels(path)])
    queue.wait_all()


def fastai(train: str, test: str) -> None:
    """`fine_tune(5)` of ResNet-18, with its defaults. Prints its seconds and its accuracy."""
    start = time.perf_counter()
    import pandas as pd
    from fastai.vision.all import ImageDataLoaders, Resize, vision_learner

    # It must have validation photos. A few are listed twice, so that it learns from all of them.
    photos = pd.read_csv(train).assign(held=False)
    photos = pd.concat([photos, photos[:8].assign(held=True)], ignore_index=True)
    columns = {"fn_col": "image", "label_col": "species", "valid_col": "held"}
    whole = Resize(SIDE, "squish")
    loaders = ImageDataLoaders.from_df(photos, Path(train).parent, item_tfms=whole, **columns)
    learner = vision_learner(loaders, "resnet18.a1_in1k")
    with learner.no_bar(), learner.no_logging():
        learner.fine_tune(5)
        seconds, held = time.perf_counter() - start, pd.read_csv(test)
        guesses = learner.get_preds(dl=loaders.test_dl(held))[0].argmax(dim=1)
    print(seconds, np.mean(np.array(loaders.vocab)[guesses] == held["species"]))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
