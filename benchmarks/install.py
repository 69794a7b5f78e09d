"""From a fresh clone to the demo's answers, beside an earlier commit: the time and the size.

    python -m benchmarks.install COMMIT

Every cache starts empty, so each run downloads its packages and its backbone.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import show
from keyout.encoders.cache import size_of

ROOT = Path(__file__).parents[1]
CACHES = "KEYOUT_CACHE", "KEYOUT_STATE", "HF_HOME", "HF_HUB_CACHE", "PIP_CACHE_DIR"


def measure(commit: str) -> list[object]:
    """One row of the table."""
    with tempfile.TemporaryDirectory() as home:
        clone = Path(home, "keyout")
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=clone, check=True)
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        variables |= {name: str(Path(home, name)) for name in CACHES}
        demo = [sys.executable, "start.py", "demo"]
        start = time.perf_counter()
        subprocess.run(demo, cwd=clone, env=variables, stdout=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - start
        return [commit, f"{seconds:.0f} s", f"{size_of(clone / '.venv') / 1e6:,.0f} MB"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("commit", help="the commit to compare HEAD with")
    commits = parser.parse_args().commit, "HEAD"
    show(("commit", "to the demo's answers", "installed"), map(measure, commits))
