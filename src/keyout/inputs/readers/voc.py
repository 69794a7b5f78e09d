"""Pascal VOC's folders: `Annotations`, `JPEGImages` and `ImageSets`."""

from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

from keyout.errors import malformed
from keyout.inputs.boxes import box_cells
from keyout.inputs.dataset import Dataset
from keyout.inputs.readers.packages import Package
from keyout.inputs.readers.roles import ColumnRoles
from keyout.inputs.readers.tables import from_sheet, locator_for
from keyout.inputs.tables.sheets import Sheet
from keyout.options import InputOptions

FOLDER = "Annotations"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def annotation_files(package: Package) -> list[str]:
    """The XML file of each photo; none if this is no such folder."""
    return [name for name in package.names(FOLDER) if name.lower().endswith(".xml")]


def read_voc(package: Package, input_options: InputOptions) -> Dataset:
    """With `--crop`, a row for each object. Without, each class is a flag if any photo has two.

    A class of which a photo has only objects marked as difficult is left blank, as in VOC's own
    evaluation.
    """
    splits: dict[str, str] = {}
    for split in ("test", "val", "train"):
        if package.has(name := f"ImageSets/Main/{split}.txt"):
            splits |= dict.fromkeys(package.read(name).decode(errors="replace").split(), split)
    photos = []
    for name in annotation_files(package):
        with malformed(f"{package.path}/{name}", "a Pascal VOC annotation"):
            root, stem = ElementTree.fromstring(package.read(name)), PurePosixPath(name).stem
            file = (root.findtext("filename") or stem).strip()
            file += "" if PurePosixPath(file).suffix else ".jpg"
            photo = {"image": file if input_options.photos else f"JPEGImages/{file}"}
            photos.append(
                (photo | ({"split": splits.get(stem, "")} if splits else {}), _objects(root))
            )
    classes = sorted({own["label"] for _, objects in photos for own in objects})
    if input_options.crop or all(
        len({own["label"] for own in objects}) < 2 for _, objects in photos
    ):
        records = [photo | own for photo, objects in photos for own in objects or [{"label": ""}]]
        roles = ColumnRoles("image", {"label": "label"}, annotations=True)
    else:
        records = [
            {name: _flag(name, objects) for name in classes} | photo for photo, objects in photos
        ]
        roles = ColumnRoles("image", traits=tuple(classes))
    locator = locator_for(
        package.path, input_options, None if input_options.photos else package.photo
    )
    return from_sheet(Sheet.of_records(str(package.path), records), roles, input_options, locator)


def _objects(root: ElementTree.Element) -> list[dict[str, Any]]:
    size = [float(root.findtext(f"size/{side}") or 0) for side in ("width", "height")]
    objects = []
    for own in root.iterfind("object"):
        record: dict[str, Any] = {"label": (own.findtext("name") or "").strip()}
        record["difficult"] = (own.findtext("difficult") or "0").strip()
        if own.find("bndbox") is not None:
            left, top, right, bottom = (float(own.findtext(f"bndbox/{n}") or 0) for n in _CORNERS)
            record |= box_cells(
                (left - 1, top - 1, right - left + 1, bottom - top + 1), *size
            )  # from 1
        objects.append(record)
    return objects


def _flag(name: str, objects: list[dict[str, Any]]) -> str:
    marks = {own["difficult"] for own in objects if own["label"] == name}
    return "0" if not marks else "" if marks == {"1"} else "1"
