"""Which encoders a training run uses."""

from keyout.encoders.encoder import EncoderRequest
from keyout.options import Method, Training

_PRESETS = {"fast": ("facebook/dinov2-small", None), "accurate": ("facebook/dinov2-base", 252)}
"""A backbone, and the size at which it sees one subject; None is its usual size."""


def encoder_requests(training: Training, method: Method, tags_only: bool) -> list[EncoderRequest]:
    """With nothing but 0/1 traits to learn there is no one subject, so the whole scene is read."""
    readout = method.readout or ("scene" if tags_only else "subject")
    backbone, size = _PRESETS[training.preset]
    if training.backbone or readout == "scene":
        size = None
    names = training.backbone or (backbone,)
    return [EncoderRequest(name, method.size or size, readout, method.precision) for name in names]
