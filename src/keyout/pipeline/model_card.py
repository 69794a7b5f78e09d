"""What a page or another program must know of a model, as plain data."""

from dataclasses import asdict
from typing import Any

import numpy as np

from keyout.api.model import Model
from keyout.options import PredictOptions


def describe(model: Model, predict_options: PredictOptions) -> dict[str, Any]:
    """Names, thresholds and measured errors. docs/field.md explains the keys."""
    manifest, engine = model.parts.manifest, model.engine
    parameters, questions = engine.parameters(predict_options), []
    for question, promise, own in zip(
        manifest.questions, engine.promises(predict_options), parameters, strict=True
    ):
        taxonomy, measured = question.taxonomy, manifest.estimate.get("ranks", {})
        # The errors were measured under the stored promise, and say nothing of another.
        errors = {
            r: measured.get(r, {}).get("error")
            for r in taxonomy.ranks
            if promise == question.promise
        }
        questions.append(
            {
                "ranks": taxonomy.ranks,
                "is_trait": taxonomy.is_trait,
                "names": taxonomy.names,
                "outside": [taxonomy.names[-1][tip] for tip in np.flatnonzero(taxonomy.outside)],
                "promise": None
                if question.caveat or promise.threshold is not None
                else asdict(promise),
                "measured_error": errors,
                "dials": {name: values.tolist() for name, values in vars(own).items()},
            }
        )
    return {
        "keyout": manifest.keyout,
        "model_hash": model.parts.key,
        "encoders": [{"backbone": spec.backbone, "size": spec.size} for spec in manifest.encoders],
        "crops": manifest.crops,
        "context": [asdict(column) for column in manifest.context],
        "questions": questions,
        "flags": [{"name": flag.name, "threshold": flag.threshold} for flag in manifest.flags],
        "numbers": [asdict(number) for number in manifest.numbers],
        "details": manifest.details,
        "caveats": model.caveats(predict_options, parameters),
    }
