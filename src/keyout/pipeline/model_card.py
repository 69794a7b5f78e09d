"""What a page or another program must know of a model, as plain data."""

import polars as pl

from keyout.inputs.dataset import Dataset
from keyout.inputs.sample import Sample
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
        "checklist": _checklist(predictor),
    }
    return merged([card, *(task.describe(model.estimate) for task in predictor.tasks)])


def _checklist(predictor: Predictor) -> Figures | None:
    """The file, and how many names it rules out for a photo that states no region."""
    path, region = predictor.options.checklist, predictor.options.region
    if not path:
        return None
    cells = pl.DataFrame({region: [""]} if region else {})
    allowed = predictor.checklist(Dataset([Sample(b"", "", "a page")], cells=cells)).allowed
    return {"name": path.name, "region": region, "ruled_out": int((~allowed[0]).sum())}
