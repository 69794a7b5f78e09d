"""The page that `explain` writes for a whole set."""

import numpy as np

from keyout.explaining.overview import Overview
from keyout.files import Output
from keyout.report.page import write_page
from keyout.report.pictures import inline, thumbnail


def write_overview(found: Overview, page: Output) -> None:
    """Write the page."""
    photos = zip(
        found.dataset.sources,
        found.dataset.images,
        found.labels,
        found.guesses,
        strict=True,
    )
    points = [
        {"label": label, "name": image, "guess": guess, "picture": thumbnail(source, 112)}
        for source, image, label, guess in photos
    ]
    points += [{"label": label, "name": text} for label, text in found.texts]
    views = {
        caption: ((xy - xy.min(axis=0)) / (np.ptp(xy, axis=0) + 1e-9))
        .astype(float)
        .round(4)
        .tolist()
        for caption, xy in found.views.items()
    }
    write_page(
        "overview.html",
        page,
        title=page.path.stem,
        figures={"warnings": []},
        found=found,
        inline=inline,
        plot={"points": points, "views": list(views.items())},
        scripts=["scatter.js"],
    )
