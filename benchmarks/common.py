"""What the benchmarks share: their command line, their data, and how they print."""

import argparse
import logging
import os
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psutil

from keyout.arrays import Floats
from keyout.encoders.cache import cache_folder
from keyout.encoders.encoder import Encoder
from keyout.media.drawings import probe_photos

RESULTS = Path(__file__).parent / "results"
KEYOUT = [sys.executable, "-m", "keyout"]
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_MEASURE = (
    "import resource, subprocess, sys;"
    "done = subprocess.run(sys.argv[1:], capture_output=True, text=True);"
    "done.returncode and sys.exit(done.stderr);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def timed(command: list[object], cache: Path | None = None) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, "-c", _MEASURE, *map(str, command)],
        env=os.environ | {"KEYOUT_CACHE": str(cache or cache_folder())},
    )
    return time.perf_counter() - start, int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def milliseconds(encoders: Sequence[Encoder]) -> Floats:
    """For a photo on one core. They take turns, so that a busy moment slows all alike."""
    photos, times = [probe_photos(own.spec.size)[0] for own in encoders], []
    for encoder, photo in 40 * list(zip(encoders, photos, strict=True)):
        start = time.perf_counter()
        encoder(photo)
        times.append(time.perf_counter() - start)
    return 1000 * np.median(np.reshape(times, (-1, len(encoders))), axis=0)


def empty_cache(home: Path) -> Path:
    """A new cache in `home`, with no embeddings but with the backbones compiled already."""
    (cache_folder() / "encoders").mkdir(parents=True, exist_ok=True)
    (home / "cache").mkdir(parents=True)
    (home / "cache/encoders").symlink_to(cache_folder().absolute() / "encoders")
    return home / "cache"


@contextmanager
def serving(model: Path) -> Iterator[tuple[psutil.Process, httpx.Client]]:
    """`keyout serve`, and a client of it."""
    command = [*KEYOUT, "serve", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            with httpx.Client(base_url=process.stderr.readline().split()[1], timeout=60) as client:
                yield psutil.Process(process.pid), client
        finally:
            process.kill()


def run(*parts: Callable[[Path], None], optional: Sequence[Callable[[Path], None]] = ()) -> None:
    """Run the parts that the command line names, or else all but the optional ones."""
    by_name = {part.__name__: part for part in (*parts, *optional)}
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, help="the folder that holds the photo sets")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(by_name)}")
    arguments = parser.parse_args()
    logging.getLogger("keyout").setLevel(logging.WARNING)
    for part in [by_name[name] for name in arguments.parts] or parts:
        print(f"\n## {(part.__doc__ or '').splitlines()[0]}\n", flush=True)
        part(arguments.data)


def table(data: Path, name: str) -> pl.DataFrame:
    """A label table, with paths that work from anywhere."""
    path = data.absolute() / name
    frame = pl.read_csv(path, infer_schema=False)
    return frame.with_columns(image=f"{path.parent}/" + pl.col("image"))


def zipped(path: Path, under: str = "") -> pl.DataFrame:
    """The photos in a zip of class folders, as a frame of their bytes and labels."""
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if n.startswith(under) and not n.endswith("/")]
        labels = [name.split("/")[-2] for name in names]
        return pl.DataFrame({"image": [archive.read(name) for name in names], "label": labels})


def show(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured. Floats are shares."""
    print("| " + " | ".join(header) + " |\n" + "| --- " * len(header) + "|", flush=True)
    for row in rows:
        cells = (f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
