"""`keyout.demo`"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from keyout.api.train import report_path, train
from keyout.files import StrPath
from keyout.media.drawings import draw_clutter, draw_specimen, species_list, write_specimens
from keyout.progress import say

_EACH = 20
_NEVER_SEEN = ("Fictipiscis flava", "Nugapinna rubra")


def demo(output: StrPath | None = None, *, overwrite: bool = False) -> pl.DataFrame:
    """Draw invented animals, train on most of their species, and identify new drawings.

    Args:
        output: Where to keep the model, with its report beside it. By default nothing is kept.
        overwrite: Replace files that this function did not write, or that have been changed.

    Returns:
        The answers, after a first column `shown` that says what each drawing really is.
    """
    every = species_list()
    known = [species for species in every if species.name not in _NEVER_SEEN]
    say(f"Drawing {_EACH} specimens each of {len(known)} invented species. None is a real animal.")
    with tempfile.TemporaryDirectory() as folder:
        write_specimens(Path(folder, "drawings"), known, _EACH)
        model = train(Path(folder, "drawings"), output=output, overwrite=overwrite, find=False)
    if output:
        say(f"Wrote {output} and {report_path(output)}.")
    rng = np.random.default_rng(1)
    shown = {species.name: draw_specimen(species, rng) for species in known[::4]}
    for species in every:
        if species not in known:
            shown[f"{species.name} (never seen)"] = draw_specimen(species, rng)
    shown["no animal at all"] = draw_clutter(rng)
    answers = pl.concat([model.identify(drawing) for drawing in shown.values()])
    return answers.drop("image").insert_column(0, pl.Series("shown", list(shown)))
