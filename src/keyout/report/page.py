"""Fill a template and write it. Every value is escaped, so users' text stays text."""

from typing import Any

from jinja2 import Environment, PackageLoader

from keyout.files import StrPath, replacing
from keyout.report.words import percent


def write_page(template: str, path: StrPath, **values: Any) -> None:
    """Render one of `templates/` to `path`."""
    environment = Environment(
        loader=PackageLoader("keyout.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"percent": percent, "number": "{:,}".format}
    page = environment.get_template(template).render(values)
    with replacing(path) as stream:
        stream.write(page.encode())
