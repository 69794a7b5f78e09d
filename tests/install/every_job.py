"""Run by a plain install's Python: every job that must need no extra."""

import json
import sys
from pathlib import Path

import polars as pl

import keyout

folder = Path(sys.argv[1])
labels, new = folder / "labels.csv", folder / "new.csv"
options = {"size": 56, "folds": 3}
traits = ["hue", "red", "length"]
model = keyout.train(labels, output="squares.keyout", traits=traits, context="depth", **options)
answers = keyout.identify("squares.keyout", new)
keyout.calibrate(model, new)
keyout.audit(labels)
(explanation,) = keyout.explain(model, folder / pl.read_csv(new)["image"][0], output="why.html")
found = {
    "columns": answers.columns,
    "accuracy": keyout.evaluate(model, new)["accuracy"]["species"],
    "maps": len(explanation.maps),
    "compared": len(keyout.compare(labels, **options)),
    "exported": keyout.export(model, "export")["checked"],
}
print(json.dumps(found))
