"""Long runs: killed and carried on, and their memory. Needs Unix.

The network is a tiny one, which makes the run short and leaves nothing to hide a growth behind.
"""

import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

import keyout
from benchmarks.common import KEYOUT, run, show, timed
from tests import tiny

FEW, MANY = 2000, 20_000


def resume(_: Path) -> None:
    """`identify`, unbroken and killed three times"""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        backbone = tiny.save_vit(home / "vit")
        keyout.train(tiny.squares(home / "train", 120), backbone=backbone).save(home / "m.keyout")

        def command(count: int, output: str) -> list[object]:
            return [*KEYOUT, "identify", home / "m.keyout", home / str(count), "-o", home / output]

        found = {}
        for count in (FEW, MANY):
            tiny.squares(home / str(count), count, seed=count)
            found[count] = timed(command(count, "unbroken.csv"), home / f"cache-{count}")
        show(
            ("photos", "time", "peak memory"),
            ((f"{n:,}", f"{s:.1f} s", f"{mb:.0f} MB") for n, (s, mb) in found.items()),
        )

        environment = os.environ | {"KEYOUT_CACHE": str(home / "cache")}
        for share in np.random.default_rng(0).uniform(0.15, 0.33, 3):
            with suppress(subprocess.TimeoutExpired):  # which kills it
                subprocess.run(
                    command(MANY, "broken.csv"), env=environment, timeout=share * found[MANY][0]
                )
            pages = len(list(home.glob(".broken.csv.partial/*.parquet")))
            print(
                f"Killed with {pages} pages on disk; output there: {(home / 'broken.csv').exists()}"
            )
        timed(command(MANY, "broken.csv"), home / "cache")
        print(
            "Same bytes:",
            (home / "broken.csv").read_bytes() == (home / "unbroken.csv").read_bytes(),
        )


if __name__ == "__main__":
    run(resume)
