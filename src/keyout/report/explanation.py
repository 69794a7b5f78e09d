"""The page that `explain` writes for single photos."""

from collections.abc import Sequence
from pathlib import PureWindowsPath

from keyout.explaining.explanation import Explanation
from keyout.files import Output, free_name
from keyout.model.bundle import ModelBundle
from keyout.outputs.sorting import safe_name
from keyout.report.page import write_page
from keyout.report.pictures import encoded, inline, overlay, thumbnail, with_boxes


def write_explanations(
    explanations: Sequence[Explanation], model: ModelBundle, warnings: list[str], page: Output
) -> None:
    """Write the page, and each map as a PNG in the folder beside it.

    The maps of an earlier page of this name are deleted, but for any that the user has changed.
    """
    folder = page.path.with_name(f"{page.path.stem}-maps")
    page.writer.remove_own(list(folder.glob("*.png")))
    sections = []
    for number, own in enumerate(explanations, start=1):
        eclip = {f"Grad-ECLIP: {text}": heat for text, heat in own.eclip_maps.items()}
        pictures = {
            caption: overlay(own.photo, heat)
            for caption, heat in (own.maps | own.text_maps | eclip).items()
        }
        for place, (caption, picture) in enumerate(pictures.items(), start=1):
            name = (
                f"{number}-{place} {safe_name(PureWindowsPath(own.image).stem)[:20]} "
                f"{safe_name(caption)[:30]}"
            )
            with page.writer.claim(free_name(folder / f"{name.strip()}.png")).open() as stream:
                stream.write(encoded(picture, "PNG"))
        sections.append((own, {caption: inline(picture) for caption, picture in pictures.items()}))
    write_page(
        "explanation.html",
        page,
        title=page.path.stem,
        figures={"warnings": warnings},
        model=model,
        sections=sections,
        inline=inline,
        with_boxes=with_boxes,
        thumbnail=thumbnail,
    )
