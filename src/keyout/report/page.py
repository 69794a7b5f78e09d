"""Fill a template and write it. Every value is escaped, so users' text stays text."""

from typing import Any

from jinja2 import Environment, PackageLoader

from keyout.files import Output
from keyout.report.words import percent


def write_page(template: str, page: Output, **values: Any) -> None:
    """Render one of `templates/` to `page`."""
    environment = Environment(
        loader=PackageLoader("keyout.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"percent": percent, "number": "{:,}".format}
    text = environment.get_template(template).render(values)
    with page.open() as stream:
        stream.write(text.encode())
