"""Train a photo identifier that answers as deep as the evidence allows, at a stated error rate.

model = keyout.train("photos/")
model.save("fish.keyout")
answers = keyout.load("fish.keyout").identify("new-photos/")
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from keyout.errors import KeyoutError

# These libraries report usage unless told not to before they are first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# NumPy and SciPy each bring an OpenBLAS, whose idle threads would spin on the cores that the other
# is working on. Sending them to sleep at once nearly halves the time of a fit.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")

if TYPE_CHECKING:
    from keyout.api.audit import audit
    from keyout.api.cache import cache
    from keyout.api.calibrate import calibrate
    from keyout.api.compare import compare
    from keyout.api.count import count
    from keyout.api.demo import demo
    from keyout.api.evaluate import evaluate
    from keyout.api.explain import explain
    from keyout.api.export import export
    from keyout.api.fetch import fetch
    from keyout.api.identify import identify
    from keyout.api.label import label
    from keyout.api.load import load
    from keyout.api.serve import serve
    from keyout.api.split import split
    from keyout.api.suggest import suggest
    from keyout.api.train import train

__all__ = [
    "KeyoutError",
    "audit",
    "cache",
    "calibrate",
    "compare",
    "count",
    "demo",
    "evaluate",
    "explain",
    "export",
    "fetch",
    "identify",
    "label",
    "load",
    "serve",
    "split",
    "suggest",
    "train",
]


def __getattr__(name: str) -> Any:
    """Import each function when it is first used, so that a command pays only for its own."""
    if name not in __all__:
        raise AttributeError(f"module 'keyout' has no attribute {name!r}")
    return getattr(import_module(f"keyout.api.{name}"), name)


def __dir__() -> list[str]:
    return __all__
