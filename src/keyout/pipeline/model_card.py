"""What a page or another program must know of a model, as plain data."""

from keyout.model.file import model_hash
from keyout.pipeline.predictor import Predictor
from keyout.stored_names import by_stored_name
from keyout.tasks.contract import Figures, merged


def describe(predictor: Predictor) -> Figures:
    """Names, thresholds and measured errors. docs/field.md explains the keys."""
    model, specs = predictor.model, [encoder.spec for encoder in predictor.model.encoders]
    card = {
        "keyout": model.version,
        "model_hash": model_hash(model),
        "encoders": [{"backbone": spec.backbone, "size": spec.size} for spec in specs],
        "crops": model.crops,
        "finder": model.finder and {"size": model.finder.size, "credit": model.finder.credit},
        "context": [by_stored_name(column) for column in model.context],
        "questions": [],
        "flags": [],
        "numbers": [],
        "details": model.taxon.details if model.taxon else {},
        "caveats": predictor.caveats(),
    }
    return merged([card, *(task.describe(model.estimate) for task in predictor.tasks)])
