"""The loop that people write today: `python stock_loop.py FOLDER` embeds every photo in it."""

import sys
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

BACKBONE = "facebook/dinov2-small"
BATCH = 8
"""The fastest of 1, 8 and 32 on two cores."""

processor, model = AutoImageProcessor.from_pretrained(BACKBONE), AutoModel.from_pretrained(BACKBONE)
paths = sorted(Path(sys.argv[1]).iterdir())
with torch.inference_mode():
    for start in range(0, len(paths), BATCH):
        images = [Image.open(path).convert("RGB") for path in paths[start : start + BATCH]]
        model(**processor(images, return_tensors="pt"))
