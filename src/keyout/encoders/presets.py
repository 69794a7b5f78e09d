"""Which encoders a training run uses."""

from keyout.encoders.checkpoints import fetch
from keyout.encoders.encoder import EncoderRequest
from keyout.extras import is_installed, require
from keyout.options import FROM_SCRATCH, MethodOptions, TrainOptions

DEFAULT_BACKBONE = "facebook/dinov2-small"
_PRESETS = {"fast": (DEFAULT_BACKBONE, None), "accurate": ("facebook/dinov2-base", 322)}
"""A backbone, and the size at which it sees one subject; None is its usual size."""
_IMAGE_TEXT = "google/siglip-base-patch16-224"
_MANY_TAGS = 5
"""So many tags and no name mean that photos have no one subject, so the whole scene is read."""


def encoder_requests(
    training: TrainOptions, method: MethodOptions, tags: int
) -> list[EncoderRequest]:
    """`tags` counts the 0/1 traits, where there is no name or category to learn beside them."""
    readout = method.readout or ("scene" if tags >= _MANY_TAGS else "subject")
    backbone, size = _PRESETS[training.preset]
    if training.backbone or readout == "scene":
        size = None
    if training.prompts:
        backbone, size = _IMAGE_TEXT, None
    settings = method.size or size, readout, method.precision, method.mirror
    return [EncoderRequest(name, *settings) for name in training.backbone or (backbone,)]


def require_extras(training: TrainOptions, method: MethodOptions) -> None:
    """Stop, with one command that installs it all, if these settings need a missing library."""
    options = {
        "--finetune": (training.finetune, "torch"),
        "--prompts": (training.prompts, "torch"),
        "--head xgboost": (training.head == "xgboost", "xgboost"),
        'fusion = "xgboost"': (method.fusion == "xgboost", "xgboost"),
    }
    needs = {option: extra for option, (asked, extra) in options.items() if asked}
    for name in () if is_installed("torch") else training.backbone:
        if name not in FROM_SCRATCH and (extra := fetch(name, weights=False).extra):
            needs[f"the backbone {name}"] = extra
    require(needs)
