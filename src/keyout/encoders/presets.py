"""Which encoders a training run uses."""

from keyout.encoders.encoder import EncoderRequest
from keyout.options import Method, Training

_PRESETS = {"fast": ("facebook/dinov2-small", None), "accurate": ("facebook/dinov2-base", 252)}
"""A backbone, and the size at which it sees one subject; None is its usual size."""
_MANY_TAGS = 5
"""So many tags and no name mean that photos have no one subject, so the whole scene is read."""


def encoder_requests(training: Training, method: Method, tags: int) -> list[EncoderRequest]:
    """`tags` counts the 0/1 traits, where there is no name or category to learn beside them."""
    readout = method.readout or ("scene" if tags >= _MANY_TAGS else "subject")
    backbone, size = _PRESETS[training.preset]
    if training.backbone or readout == "scene":
        size = None
    names = training.backbone or (backbone,)
    return [EncoderRequest(name, method.size or size, readout, method.precision) for name in names]
