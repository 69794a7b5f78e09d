"""COCO-style JSON: the iNaturalist challenges, and COCO Camera Traps."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import polars as pl

from keyout.errors import KeyoutError, malformed
from keyout.inputs.boxes import box_cells
from keyout.inputs.dataset import Dataset
from keyout.inputs.readers.roles import ColumnRoles
from keyout.inputs.readers.tables import from_sheet, locator_for
from keyout.inputs.tables.sheets import Sheet, counted
from keyout.inputs.taxa.latin import is_binomial
from keyout.inputs.taxa.names import MAIN_RANKS, is_outside, mostly_binomials
from keyout.options import InputOptions


def read_coco(document: Any, path: Path, input_options: InputOptions) -> Dataset:
    """One row an annotation. A sequence is an observation, and a location an occasion."""
    with malformed(path, "COCO-style or a detector's JSON"):
        if not document["images"]:
            raise ValueError("it lists no images")
        images = {str(image["id"]) for image in document["images"]}
        if len(images) < len(document["images"]):
            raise ValueError("several of its images have one id")
        annotated = (str(own["image_id"]) for own in document.get("annotations", ()))
        orphans = [image for image in annotated if image not in images]
        notes = counted(path, "annotations of images that it does not list are left out", orphans)
        cells = Sheet.of_records(str(path), _records(document, path)).cells
    ranks = {rank: rank for rank in MAIN_RANKS[:-1] if rank in cells.columns}
    cells = cells.with_columns(_capitalised(cells[rank]) for rank in ranks)
    if "name" in cells.columns:
        latin = _latin_names(cells["name"].unique().to_list())
        cells = cells.with_columns(pl.col("name").replace(latin))
        ranks["species" if ranks or latin else "label"] = "name"
    sheet = Sheet.of(str(path), cells, 1, notes)
    roles = ColumnRoles(
        "file_name", ranks, sheet.find(["seq_id"]), sheet.find(["location"]), annotations=True
    )
    return from_sheet(sheet, roles, input_options, locator_for(path, input_options))


def _capitalised(taxa: pl.Series) -> pl.Series:
    return taxa.replace(
        {n: n.capitalize() for n in taxa.unique() if n.islower() and not is_outside(n)}
    )


def _latin_names(names: list[str]) -> dict[str, str]:
    """The format asks for `panthera_onca`. Latin names get their usual spelling."""
    proper = {name: name[:1].upper() + name[1:].replace("_", " ") for name in names}
    if not mostly_binomials(proper.values()):
        return {}
    genera = {own.split()[0] for own in proper.values() if is_binomial(own)}
    return {name: own for name, own in proper.items() if own.partition(" ")[0] in genera}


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
            if annotation.get("bbox"):
                box = box_cells(annotation["bbox"], image.get("width"), image.get("height"))
            rest = {name: v for name, v in annotation.items() if name not in ("id", "image_id")}
            records.append(category | rest | photo | box)
    return records
