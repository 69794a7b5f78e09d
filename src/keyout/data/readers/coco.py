"""COCO-style JSON: the iNaturalist challenges, and COCO Camera Traps."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from keyout.data.boxes import box_cells
from keyout.data.dataset import Dataset
from keyout.data.names import MAIN_RANKS
from keyout.data.readers.roles import Roles
from keyout.data.readers.tables import finder_for, from_sheet
from keyout.data.sheets import Sheet
from keyout.errors import KeyoutError, malformed
from keyout.options import Layout


def read_coco(document: dict[str, Any], path: Path, layout: Layout) -> Dataset:
    """One row an annotation. A sequence is an observation, and a location an occasion."""
    with malformed(path, "COCO-style JSON"):
        sheet = Sheet.of_records(str(path), _records(document, path))
    cells = sheet.cells
    ranks = {rank: rank for rank in MAIN_RANKS[:-1] if rank in cells.columns}
    if "name" in cells.columns:
        ranks["species" if ranks else "label"] = "name"
    roles = Roles(
        "file_name", ranks, sheet.find(["seq_id"]), sheet.find(["location"]), annotations=True
    )
    return from_sheet(sheet, roles, layout, finder_for(path, layout))


def _records(document: dict[str, Any], path: Path) -> list[dict[str, Any]]:
    categories = {str(own["id"]): own for own in document.get("categories", ())}
    licences = {
        own["id"]: own.get("url") or own.get("name") for own in document.get("licenses", ())
    }
    annotations = defaultdict(list)
    for annotation in document.get("annotations", ()):
        annotations[str(annotation["image_id"])].append(annotation)
    records = []
    for image in document["images"]:
        photo = image | {"file_name": image["file_name"].strip()}
        if (licence := image.get("license")) in licences:
            photo["license"] = licences[licence]
        for annotation in annotations.get(str(image["id"]), [{}]):
            category = categories.get(str(annotation.get("category_id")), {})
            if "category_id" in annotation and not category:
                raise KeyoutError(
                    f"{path}: {image['file_name']} has the category {annotation['category_id']}, "
                    "which the file does not list. Add it to the categories."
                )
            box = {}
            if annotation.get("bbox") and image.get("width") and image.get("height"):
                box = box_cells(annotation["bbox"], image["width"], image["height"])
            rest = {name: v for name, v in annotation.items() if name not in ("id", "image_id")}
            records.append(category | rest | photo | box)
    return records
