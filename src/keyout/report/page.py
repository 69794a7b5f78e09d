"""Fill a template and write it. Every value is escaped, so users' text stays text."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader

from keyout.files import Output
from keyout.report.words import counted, percent, plural, rounded, singular


def write_page(template: str, page: Output, scripts: Sequence[str] = (), **values: Any) -> None:
    """Render one of `templates/` to `page`, with `scripts` from there besides the one that sorts.

    The page allows its own scripts by their hashes, so no other can run.
    """
    environment = Environment(
        loader=PackageLoader("keyout.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        own.__name__: own for own in (counted, percent, plural, rounded, singular)
    }
    environment.filters["number"] = "{:,}".format
    folder = files("keyout.report") / "templates"
    sources = [(folder / name).read_text("utf-8") for name in ("sort.js", *scripts)]
    hashed = {_hash(source): source for source in sources}
    text = environment.get_template(template).render(values, scripts=hashed)
    with page.open() as stream:
        stream.write(text.encode())


def _hash(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
