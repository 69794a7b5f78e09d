"""Fill a template and write it. Every value is escaped, so users' text stays text."""

import base64
import io
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader

from keyout.assess.classes import Confusion, class_figures, confusions
from keyout.assess.findings import Assessed
from keyout.data.dataset import Dataset
from keyout.data.photos import Photo, UnreadablePhoto, within
from keyout.files import StrPath, replacing
from keyout.report.plots import reliability
from keyout.report.words import percent

_PAIRS = 8
_THUMBNAIL = 280


@dataclass(frozen=True)
class Section:
    """What every report shows of one question."""

    assessed: Assessed
    classes: list[dict[str, Any]]
    pairs: list[tuple[Confusion, list[str]]]
    reliability: str

    @classmethod
    def of(cls, assessed: Assessed, dataset: Dataset) -> "Section":
        taxonomy, scored = assessed.question.taxonomy, assessed.scored
        pairs = [
            (pair, [_thumbnail(dataset, row) for row in pair.rows])
            for pair in confusions(taxonomy, scored, _PAIRS)
        ]
        return cls(assessed, class_figures(taxonomy, scored), pairs, reliability(assessed))

    @property
    def ranks(self) -> tuple[str, ...]:
        return self.assessed.question.taxonomy.ranks


def write_page(template: str, path: StrPath, **values: Any) -> None:
    """Render one of `templates/` to `path`."""
    environment = Environment(
        loader=PackageLoader("keyout.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"percent": percent, "number": "{:,}".format}
    page = environment.get_template(template).render(values)
    with replacing(path) as stream:
        stream.write(page.encode())


def _thumbnail(dataset: Dataset, row: int | None) -> str:
    """A small copy with no EXIF in it, so a shared report gives away no place."""
    if row is None:
        return ""
    try:
        image = Photo(dataset.sources[row]).pixels(within(_THUMBNAIL))
    except UnreadablePhoto:  # it has gone since it was embedded
        return ""
    image.info.clear()
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(stream.getvalue()).decode()
